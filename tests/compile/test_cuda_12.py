"""What differs with CUDA 12's wheels, bindings and NVRTC."""

import pytest
from cuda import pathfinder

from cuferry.backends import cuda
from cuferry.compile import discovery, nvrtc
from cuferry.errors import ToolchainError
from cuferry.kernels.building.build import build
from cuferry.kernels.building.source import make_source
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


def test_no_switch_reaches_nvrtc_twice(monkeypatch, tmp_path):
    """NVRTC 12.8 refuses that."""
    library, given = nvrtc._library(), []
    compile = library.nvrtcCompileProgram
    monkeypatch.setattr(library, "nvrtcCompileProgram", lambda *all: given.append(all[2]) or compile(*all))
    monkeypatch.setenv("CUFERRY_CACHE_DIR", str(tmp_path))
    text = "__global__ void k(int* p) { [](auto x) { *x = 1; }(p); }"
    options = ["--disable-warnings", "--device-as-default-execution-space"]
    build(make_source(text, [], options, "nvrtc"), "sm_90")
    assert len(given) > 1
    for words in given:
        assert words.count(b"-w") == words.count(b"-default-device") == 1
        assert not {word.decode() for word in words} & set(options)


def test_an_old_nvrtc_gives_way_to_nvcc(monkeypatch):
    real = discovery.Tool.version.fget
    version = property(lambda tool: "12.6" if tool.kind == "nvrtc" else real(tool))
    monkeypatch.setattr(discovery.Tool, "version", version)
    assert build(make_source("", [], [], "auto"), "sm_90").compiler == "nvcc"
    with pytest.raises(ToolchainError, match=r"is 12\.6\. Run `pip install"):
        build(make_source("", [], [], "nvrtc"), "sm_90")


@pytest.mark.parametrize("text", ["Failed to dlopen libcuda.so.1", 'Function "cuInit" not found'])
def test_old_bindings_with_no_driver(text, monkeypatch):
    class Bindings:
        def cuInit(self, flags):
            raise RuntimeError(text)

    monkeypatch.setattr(cuda, "_driver", Bindings)
    assert cuda.why_absent() == "no CUDA driver is installed"
