"""`cf.declarations` as the start of a source that another library compiles."""

import numpy as np
import pytest

import cuferry as cf
from cuferry.compile import discovery
from cuferry.compile.compiler import Job


@cf.struct
class Track:
    hits: cf.Vec[cf.f32]
    z: cf.c64 = 0
    parent: cf.Ptr["Track"] = None


KERNEL = """
extern "C" __global__ void scale(Track* tracks, float k) {
    for (float& hit : tracks[threadIdx.x].hits) hit *= k + tracks[threadIdx.x].z.imag();
}
"""


@pytest.mark.parametrize("standard", ["c++11", "c++14", "c++17", "c++20"])
def test_nvrtc_needs_no_include_path(standard, tmp_path):
    """CuPy's default standard has changed from one version to the next."""
    text = cf.declarations(Track) + cf.declarations(cf.Vec[cf.i32]) + KERNEL
    flags = "-arch=sm_90", f"-std={standard}"
    output = Job(discovery.nvrtc(), text, "ptx", flags, folder=str(tmp_path)).run().value
    assert b".entry scale(" in output.data
    assert not output.log


def test_a_module_takes_it_too():
    tracks = cf.to_device([Track([1, 2], 1j)])
    cf.Module(cf.declarations(Track) + KERNEL).scale(tracks, 2, grid=1, block=1)
    assert tracks.to_host()[0].hits.tolist() == [3, 6]


@pytest.mark.gpu
def test_a_cupy_raw_kernel():
    cupy = pytest.importorskip("cupy")
    tracks = cf.to_device([Track([1, 2]), Track([3], 1j)])
    kernel = cupy.RawKernel(cf.declarations(Track) + KERNEL, "scale")
    kernel((1,), (2,), (np.uint64(tracks.ptr), np.float32(2)))
    cupy.cuda.Device().synchronize()
    assert [track.hits.tolist() for track in tracks.to_host()] == [[2, 4], [9]]
