"""What the `cu12` extra gives a machine with no toolkit."""

import pytest
from cuda import pathfinder

from cuferry.backends import cuda
from cuferry.compile import discovery
from cuferry.errors import ToolchainError
from cuferry.reflect import clang


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """The installed headers, laid out as CUDA 12's wheels have theirs."""
    installed = discovery.cuda_includes(discovery.nvcc())
    folders = {name: tmp_path / name / "include" for name in ("cudart", "nvcc")}
    for folder in folders.values():
        folder.mkdir(parents=True)
    for entry in installed[0].iterdir():
        (folders["nvcc" if entry.name == "crt" else "cudart"] / entry.name).symlink_to(entry)
    (tmp_path / "nvcc/bin").mkdir()
    (tmp_path / "nvcc/nvvm/libdevice").mkdir(parents=True)
    (tmp_path / "nvcc/nvvm/libdevice/libdevice.10.bc").touch()

    def no_nvcc():
        raise ToolchainError("no nvcc")

    monkeypatch.setattr(discovery, "nvcc", no_nvcc)
    monkeypatch.setattr(pathfinder, "find_nvidia_header_directory", (folders | {"cccl": installed[-1]}).get)
    monkeypatch.setattr(clang, "_toolkit", clang._toolkit.__wrapped__)


def test_cuda_source_is_read(wheels):
    source = "__global__ void k(float4* p) { p->x = 1; }\nvoid go(float4* p) { k<<<1, 1>>>(p); }"
    assert clang.parse("k.cu", text=source).errors == []


@pytest.mark.parametrize("text", ["Failed to dlopen libcuda.so.1", 'Function "cuInit" not found'])
def test_old_bindings_with_no_driver(text, monkeypatch):
    class Bindings:
        def cuInit(self, flags):
            raise RuntimeError(text)

    monkeypatch.setattr(cuda, "_driver", Bindings)
    assert cuda.why_absent() == "no CUDA driver is installed"
