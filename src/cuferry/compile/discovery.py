"""Find compilers and include folders. On a warm cache nothing here starts a process or loads a library."""

from __future__ import annotations

import functools
import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..errors import ToolchainError
from . import nvrtc as nvrtc_library
from . import process
from .cache import Built, cached
from .launchers import unwrap

INSTALL_NVCC = nvrtc_library.INSTALL_WHEELS.format("nvcc") + (
    " With a driver for CUDA 12, install a CUDA 12 toolkit instead: CUDA 12's wheels have no nvcc."
)
INSTALL_HOST = "Install one, for example with `apt-get install g++`, or set CXX."
INSTALL_EIGEN = "Install Eigen with `pip install cmeel-eigen` or `apt-get install libeigen3-dev`."

ToolKind = Literal["host", "nvcc", "nvrtc"]


@dataclass(frozen=True)
class Tool:
    """A compiler, and why this one was taken. `command` is empty for NVRTC, which is a library."""

    kind: ToolKind
    path: Path
    why: str
    command: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "NVRTC" if self.kind == "nvrtc" else self.path.name

    @property
    def identity(self) -> tuple[object, ...]:
        """A cache key that changes when the compiler is replaced."""
        real = os.path.realpath(self.path)
        status = os.stat(real)
        return self.command, real, status.st_size, status.st_mtime_ns

    @property
    def version(self) -> str:
        """Such as "12.2.0"."""
        if self.kind == "nvrtc":
            return cached(("version", self.identity), lambda: Built(nvrtc_library.version()))
        match = re.search(r"(?:, V|version |\) )(\d+\.\d+[\d.]*)", self._banner())
        return match[1] if match else "unknown"

    @property
    def architectures(self) -> list[int]:
        """The compute capabilities that an nvcc or NVRTC compiles for, such as 90, oldest first."""

        def ask() -> Built[list[int]]:
            if self.kind == "nvrtc":
                return Built(sorted(nvrtc_library.architectures()))
            listed = process.run([*self.command, "--list-gpu-code"]).stdout
            return Built(sorted({int(number) for number in re.findall(r"sm_(\d+)", listed)}))

        return cached(("architectures", self.identity), ask)

    @property
    def is_clang(self) -> bool:
        return self.kind == "host" and "clang" in self._banner().partition("\n")[0]

    def _banner(self) -> str:
        def ask() -> Built[str]:
            finished = process.run([*self.command, "--version"])
            if finished.status:
                raise ToolchainError(f"`{self.path} --version` failed. {finished.stderr.strip()}")
            return Built(finished.stdout)

        return cached(("banner", self.identity), ask)

    def __str__(self) -> str:
        return f"{self.path} ({self.why})"


@dataclass(frozen=True)
class Folder:
    """An include folder, and why this one was taken."""

    path: Path
    why: str

    def __str__(self) -> str:
        return f"{self.path} ({self.why})"


def named_compiler(kind: ToolKind, command: str, why: str) -> Tool:
    """The compiler that the user named: a path, a name on the PATH, or words such as `ccache g++`."""
    try:
        words = [command] if shutil.which(command) else shlex.split(command)
    except ValueError:
        words = []
    words, _ = unwrap(words, Path.cwd())
    found = shutil.which(words[0]) if words else None
    if found is None:
        install = INSTALL_NVCC if kind == "nvcc" else INSTALL_HOST
        raise ToolchainError(f"The compiler {command!r} ({why}) was not found. {install}")
    path = os.path.abspath(found)
    return Tool(kind, Path(path), why, (path, *words[1:]))


def host_compiler() -> Tool:
    """$CXX, else the first of g++, clang++ and c++ on the PATH."""
    if chosen := os.environ.get("CXX", "").strip():
        return named_compiler("host", chosen, "from $CXX")
    for name in ("g++", "clang++", "c++"):
        if shutil.which(name):
            return named_compiler("host", name, "on the PATH")
    raise ToolchainError(f"No C++ compiler was found: g++ and clang++ are not on the PATH. {INSTALL_HOST}")


def nvcc() -> Tool:
    """The nvcc on the PATH, else that of a wheel, a conda environment or $CUDA_HOME."""
    if shutil.which("nvcc"):
        return named_compiler("nvcc", "nvcc", "on the PATH")
    from cuda import pathfinder

    if path := pathfinder.find_nvidia_binary_utility("nvcc"):
        return named_compiler("nvcc", path, _origin(path))
    raise ToolchainError(f"nvcc was not found on the PATH, in a wheel or in $CUDA_HOME. {INSTALL_NVCC}")


@functools.cache
def nvrtc() -> Tool:
    """The NVRTC library that `cuda.bindings` loads."""

    def load() -> Built[str]:
        from cuda import pathfinder

        try:
            return Built(str(pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path))
        except (pathfinder.DynamicLibNotFoundError, RuntimeError):
            raise ToolchainError(f"The NVRTC library was not found. {nvrtc_library.INSTALL}") from None

    # Installing or removing a wheel changes the time of its site-packages.
    sites = [(path, os.stat(path).st_mtime_ns) for path in _site_packages()]
    settings = [
        os.environ.get(name) for name in ("LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")
    ]
    path = cached(("nvrtc", sites, settings), load)
    if not os.path.exists(path):
        path = load().value
    return Tool("nvrtc", Path(path), _origin(path))


def cuda_includes(tool: Tool | None = None) -> tuple[Path, ...]:
    """CUDA's include folders, CCCL's too, that go with `tool`: an nvcc or NVRTC. Empty if there are none."""
    if tool is not None and tool.kind == "nvcc":
        return cached(("includes", tool.identity), lambda: Built(_nvcc_includes(tool)))
    folders = _includes_beside(tool)
    # The wheels that PyTorch installs have the runtime's headers, but not those that these include.
    if not any((folder / "crt" / "host_defines.h").exists() for folder in folders):
        with suppress(ToolchainError):
            return tuple(dict.fromkeys((*folders, *cuda_includes(nvcc()))))
    return folders


def _includes_beside(tool: Tool | None) -> tuple[Path, ...]:
    roots = [parent / "include" for parent in tool.path.parents[1:2]] if tool else []
    root = next((root for root in roots if (root / "vector_types.h").exists()), None)
    if root is not None and (root / "cccl").is_dir():
        return root, root / "cccl"
    from cuda import pathfinder

    found = [root or pathfinder.find_nvidia_header_directory("cudart")]
    # CUDA 12 has a folder for each wheel, and the runtime's headers include those of nvcc's.
    found += map(pathfinder.find_nvidia_header_directory, ("cccl", "nvcc"))
    return tuple(dict.fromkeys(Path(path) for path in found if path))


def _nvcc_includes(tool: Tool) -> tuple[Path, ...]:
    """nvcc may be a wrapper script, so only it knows where its toolkit is."""
    plan = process.run([*tool.command, "--dryrun", "-E", "-x", "cu", os.devnull]).stderr
    words = shlex.split(" ".join(re.findall(r"^#\$ (?:SYSTEM_)?INCLUDES=(.*)$", plan, re.MULTILINE)))
    folders = [Path(word.removeprefix("-I")).resolve() for word in words if word != "-isystem"]
    return tuple(dict.fromkeys(folder for folder in folders if folder.is_dir()))


def eigen_include() -> Folder | None:
    """$EIGEN3_INCLUDE_DIR, else the system's Eigen, else that of the cmeel-eigen wheel."""
    if chosen := os.environ.get("EIGEN3_INCLUDE_DIR"):
        if not Path(chosen, "Eigen", "Core").exists():
            raise ToolchainError(f"EIGEN3_INCLUDE_DIR is {chosen}, which does not hold Eigen/Core.")
        return Folder(Path(chosen).absolute(), "from $EIGEN3_INCLUDE_DIR")
    prefixes = [(prefix, "installed on the system") for prefix in ("/usr/local", "/usr")]
    prefixes.append((sys.prefix, "in this Python environment"))
    prefixes += [(f"{site}/cmeel.prefix", "from the cmeel-eigen wheel") for site in _site_packages()]
    for prefix, why in prefixes:
        if Path(prefix, "include/eigen3/Eigen/Core").exists():
            return Folder(Path(prefix, "include/eigen3"), why)
    return None


def include_dir() -> Path:
    """The folder that holds <cuferry/...>."""
    return Path(__file__).resolve().parent.parent / "include"


def _site_packages() -> list[str]:
    return [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)]


def _origin(path: str) -> str:
    return "from a wheel" if "-packages/" in path else "from a CUDA toolkit"
