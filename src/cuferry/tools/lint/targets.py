"""Which files to check, and with which flags."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cuferry.compile.compile_commands import Command, Database
from cuferry.errors import ArgumentError

_CUDA = (".cu", ".cuh")
_SOURCES = (".cpp", ".cc", ".cxx", ".c++", ".C")
_HEADERS = (".cuh", ".h", ".hpp", ".hh", ".hxx", ".inl")
_KERNEL_SYNTAX = re.compile(rb"__global__|<<<[^<]")
_RUNTIME_CALL = re.compile(rb"cuda(Mem|Malloc|HostAlloc)")


@dataclass(frozen=True)
class Target:
    path: str
    is_cuda: bool
    commands: tuple[Command, ...] = ()
    extra_flags: tuple[str, ...] = ()
    is_optional: bool = False
    """It was found in a folder, and need not compile on its own if another file includes it."""

    @property
    def is_header(self) -> bool:
        return self.path.endswith(_HEADERS)

    def readings(self) -> Iterator[tuple[tuple[str, ...], bool]]:
        """Each set of flags that the file is read with, and whether it is then CUDA."""
        for command in self.commands:
            is_own = command.file == Path(self.path).resolve()
            yield (*command.host_flags, *self.extra_flags), command.is_cuda if is_own else self.is_cuda
        if not self.commands:
            yield self.extra_flags, self.is_cuda


def find_targets(paths: Sequence[str], build: str | None = None, flags: Sequence[str] = ()) -> list[Target]:
    """The named files, and the files under the named folders that use CUDA. With no paths, the build's."""
    database = Database(build) if build is not None else None
    found: dict[str, Target] = {}

    def add(path: str, is_optional: bool = False) -> None:
        if (real := os.path.realpath(path)) not in found:
            found[real] = _target(path, database, tuple(flags), is_optional)

    for path in paths:
        if os.path.isdir(path):
            for file in _walk(path):
                add(file, is_optional=True)
        else:
            add(path)
    if database and not paths:
        for command in database.commands:
            if command.is_cuda or _uses_cuda(str(command.file)):
                add(str(command.file))
    if not found:
        raise ArgumentError(f"No CUDA source was found in {', '.join(paths) or build}.")
    return list(found.values())


def _target(path: str, database: Database | None, flags: tuple[str, ...], is_optional: bool) -> Target:
    is_cuda = not path.endswith(_SOURCES) or bool(_KERNEL_SYNTAX.search(_read(path)))
    if database is None:
        return Target(path, is_cuda, (), flags, is_optional)
    if own := database.own(path):
        return Target(path, is_cuda, tuple(own), flags)
    commands = database.reading(path) or database.nearest(path, cuda=is_cuda)
    return Target(path, is_cuda, tuple(commands or database.nearest(path, cuda=False)), flags, is_optional)


def _walk(folder: str) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not _is_foreign(Path(parent, name)))
        paths = (os.path.join(parent, name) for name in sorted(files))
        yield from filter(_uses_cuda, paths)


def _is_foreign(folder: Path) -> bool:
    """Hidden folders, CMake's own probes and Python environments hold no source of the project."""
    return folder.name.startswith(".") or folder.name == "CMakeFiles" or (folder / "pyvenv.cfg").exists()


def _uses_cuda(path: str) -> bool:
    if not path.endswith((*_SOURCES, *_HEADERS)) or path.endswith(_CUDA):
        return path.endswith(_CUDA)
    text = _read(path)
    return bool(_RUNTIME_CALL.search(text) or _KERNEL_SYNTAX.search(text))


def _read(path: str) -> bytes:
    """A file that cannot be read passes for CUDA, so that it is reported and not skipped."""
    try:
        return Path(path).read_bytes() if os.path.isfile(path) else b""
    except OSError:
        return b"__global__"
