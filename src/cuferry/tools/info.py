"""Show the back end, driver, compilers and headers that cuferry finds, and why it takes them."""

import argparse
import platform
import sys
from collections.abc import Callable, Iterator

from cuferry.compile import discovery
from cuferry.errors import Error, ToolchainError
from cuferry.tools.findings import Status
from cuferry.tools.report import printable, styled, version


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--include-dir", action="store_true", help="print only the folder for -I")
    parser.add_argument("--cmake-dir", action="store_true", help="print only the folder for -Dcuferry_DIR")


def run(args: argparse.Namespace) -> Status:
    include = discovery.include_dir()
    cmake = include.with_name("cmake")
    if args.include_dir or args.cmake_dir:
        print(*[include] * args.include_dir, *[cmake] * args.cmake_dir, sep="\n")
        return Status.CLEAN
    rows = [
        ("cuferry", version()),
        ("Python", f"{platform.python_version()}, {sys.executable}"),
        *_backend(),
        *((name, _or_why_not(find)) for name, find in _TOOLS.items()),
        ("include dir", str(include)),
        ("CMake dir", str(cmake)),
    ]
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        print(f"{styled(name.ljust(width), 'bold')}  {printable(value)}")
    return Status.CLEAN


def _backend() -> Iterator[tuple[str, str]]:
    """This command is how people find out what is broken, so a failure is one more row."""
    try:
        from cuferry.backends import selection

        yield from selection.describe()
    except (Error, ImportError) as error:
        yield "back end", f"unavailable: {error}"


def _or_why_not(find: Callable[[], str]) -> str:
    try:
        return find()
    except (Error, OSError) as error:
        return f"unavailable: {error}"


def _compiler(find: Callable[[], discovery.Tool]) -> Callable[[], str]:
    def describe() -> str:
        tool = find()
        return f"{tool.version}, {tool}"

    return describe


def _eigen() -> str:
    if folder := discovery.eigen_include():
        return str(folder)
    raise ToolchainError(f"Eigen was not found. {discovery.INSTALL_EIGEN}")


def _libclang() -> str:
    from cuferry.reflect import clang

    return clang.version()


_TOOLS = {
    "host compiler": _compiler(discovery.host_compiler),
    "nvcc": _compiler(discovery.nvcc),
    "NVRTC": _compiler(discovery.nvrtc),
    "Eigen": _eigen,
    "libclang": _libclang,
}
