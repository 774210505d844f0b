"""One module on several GPUs, which stand-ins for the driver's loader make testable anywhere."""

from functools import partial

import pytest

import cuferry as cf
from cuferry.kernels.building.build import build
from cuferry.kernels.building.source import make_source
from cuferry.kernels.programs import Programs
from cuferry.reflect import symbols


class Gpu:
    name = "cuda"

    def __init__(self, arch):
        self.arch, self.loaded = arch, []

    def load(self, image):
        self.loaded.append(image)
        return self

    def function(self, symbol):
        return symbols.in_cubin(self.loaded[-1]).kernels.index(symbol)


def programs_of(text, compiler):
    return Programs(partial(build, make_source(text, [], (), compiler)), "sm_90")


@pytest.mark.parametrize("compiler", ["nvrtc", pytest.param("nvcc", marks=pytest.mark.thorough)])
def test_each_device_loads_once_a_build_for_its_architecture(compiler):
    """nvcc gives a kernel in an unnamed namespace another symbol in each build."""
    programs = programs_of("namespace { __global__ void k(int*) {} }", compiler)
    first, twin, older = Gpu("sm_90"), Gpu("sm_90"), Gpu("sm_80")
    for gpu in (first, twin, older) * 2:
        assert programs.library_for(gpu).function("k(int*)") == 0
    assert first.loaded == twin.loaded == [programs.first.image]
    assert len(older.loaded) == 1
    assert older.loaded != first.loaded


def test_a_struct_that_differs_on_another_architecture_is_refused():
    text = "struct Tile { char pad[__CUDA_ARCH__]; };\n__global__ void k(Tile*) {}"
    older = Gpu("sm_80")
    with pytest.raises(cf.ArgumentError, match=r"(?s)differs when built for sm_80\..*Tile\.pad"):
        programs_of(text, "nvrtc").library_for(older).function("k(Tile*)")
    assert not older.loaded
