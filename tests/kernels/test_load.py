"""`Module.load`. Reading a file needs no GPU; launching from it does."""

import pickle
import warnings

import numpy as np
import pytest

import cuferry as cf
from cuferry.backends import selection
from cuferry.compile import discovery
from cuferry.compile.compiler import Job
from cuferry.kernels.building.precompiled import read_program
from cuferry.types.kinds.scalar import F32, F64, I32
from cuferry.types.tree import Opaque, Pointer, Span

SOURCE = """
#include <cuferry/views.h>
struct Body { double mass; char tag; };
enum Mode { fast, exact };
__constant__ float gain = 2;
namespace ns {
template <class T>
__global__ void scale(T* x, const T* __restrict__ y, T k, int n) { *x = *y * k * gain + n; }
template __global__ void scale<float>(float*, const float*, float, int);
}
__global__ void bodies(cuferry::span<Body> all, Body one, Mode mode) { all[0].mass += one.mass + mode; }
extern "C" __global__ void in_c(double* x, double k, int n) { *x = k + n; }
extern "C" __global__ void nothing() {}
"""


def compiled(target, arch="sm_90"):
    flags = f"-arch={arch}", f"-I{discovery.include_dir()}"
    return Job(discovery.nvrtc(), SOURCE, target, flags).output().data


@pytest.mark.parametrize("target", ["cubin", "ptx"])
def test_types_come_from_mangled_names(target):
    program = read_program(compiled(target), "file")
    types = {k.name: [parameter.type for parameter in k.parameters] for k in program.kernels.values()}
    assert types["ns::scale<float>"] == [Pointer(F32), Pointer(F32, const=True), F32, I32]
    assert types["bodies"] == [Span(Opaque("Body", 0, 1)), Opaque("Body", 16, 8), Opaque("Mode", 4, 4)]
    assert [type.size for type in types["in_c"]] == [8, 8, 4]
    assert (types["in_c"][1] == F64) == (target == "ptx")
    assert types["nothing"] == []
    assert program.variables["gain"].type.size == 4


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["cubin", "ptx"])
def test_checks_that_nobody_would_hear_are_warned_of(target):
    def kernels(*more):
        flags = "-arch=sm_90", "-std=c++17", f"-I{discovery.include_dir()}", "-DCUFERRY_CHECKED", *more
        program = read_program(Job(discovery.nvcc(), SOURCE, target, flags).output().data, "file")
        return {kernel.name for kernel in program.kernels.values()}

    with pytest.warns(UserWarning, match="Build it with -DCUFERRY_MODULE too"):
        assert kernels() == {"ns::scale<float>", "bodies", "in_c", "nothing"}
    with warnings.catch_warnings(action="error"):
        assert kernels("-DCUFERRY_MODULE") == {"ns::scale<float>", "bodies", "in_c", "nothing"}


@pytest.mark.parametrize("content", [b"", b"__global__ void k() {}", b"\x50\xed\x55\xba .version 1"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "k.bin").write_bytes(content)
    with pytest.raises(cf.ArgumentError, match=r"k\.bin is neither a cubin nor PTX"):
        cf.Module.load(tmp_path / "k.bin")


def test_missing_and_truncated_files(tmp_path):
    with pytest.raises(cf.ArgumentError, match="cannot read"):
        cf.Module.load(tmp_path / "k.cubin")
    cubin = compiled("cubin")
    for size in (30, 64, len(cubin) // 2):
        (tmp_path / "k.cubin").write_bytes(cubin[:size])
        with pytest.raises(cf.ArgumentError, match="damaged cubin"):
            cf.Module.load(tmp_path / "k.cubin")


@pytest.mark.skipif(cf.backend() != "cpu", reason="about the CPU back end")
@pytest.mark.parametrize("target", ["cubin", "ptx"])
def test_the_cpu_back_end_refuses(tmp_path, target):
    (tmp_path / "k").write_bytes(compiled(target))
    with pytest.raises(cf.DeviceError, match="CPU back end cannot run"):
        cf.Module.load(tmp_path / "k")


@pytest.mark.gpu
@pytest.mark.parametrize("target", ["cubin", "ptx"])
def test_launches(tmp_path, target):
    (tmp_path / "k").write_bytes(compiled(target, selection.current().arch))
    module = pickle.loads(pickle.dumps(cf.Module.load(str(tmp_path / "k"))))
    x, y = cf.zeros(cf.f32, 1), cf.to_device(np.float32([3]))
    module["ns::scale<float>"](x, y, 2.5, 1, threads=1)
    assert x.to_host()[0] == 16

    module.globals["gain"] = np.float32([4]).view(np.uint8)
    module["scale<float>"](x, y, 2.5, 1, threads=1)
    assert x.to_host()[0] == 31

    wide = cf.zeros(cf.f64, 1)
    module.in_c(wide, np.float64(0.5), np.int32(2), threads=1)
    assert wide.to_host()[0] == 2.5

    body = np.dtype([("mass", "f8"), ("tag", "i1")], align=True)
    bodies = cf.to_device(np.array([(1, 0)], body))
    module.bodies(bodies, np.array([(2, 0)], body)[0], np.int32(1), grid=1, block=1)
    assert bodies.to_host()["mass"][0] == 4

    for wrong in [(wide, y, 2.5, 1), (x, y, 2.5)]:
        with pytest.raises(cf.ArgumentError):
            module["ns::scale<float>"](*wrong, threads=1)
    with pytest.raises(cf.ArgumentError):
        module.in_c(wide, np.float64(0.5), np.int64(2**40), threads=1)
    with pytest.raises(cf.UnknownNameError):
        module["ns::scale<double>"]
