"""A command never writes over one of its own inputs."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cuferry.compile import includes
from cuferry.compile.flags import header_search, read_options
from cuferry.errors import ArgumentError, ToolchainError


def inputs(files: Sequence[str], flags: Sequence[str], folder: Path) -> Iterator[str | Path]:
    """What compiling `files` may read: also response files, and the headers of source that is broken."""
    yield from files
    opened: list[Path] = []
    search: list[str] = []
    forced: list[str] = []
    with suppress(ToolchainError):
        read_options(flags, folder, nvcc=True, opened=opened)
        search, forced = header_search(flags, folder)
    yield from opened
    start = [*map(os.path.abspath, files), *forced], str(folder)
    yield from includes.reach([start], search, lambda file: not includes.is_installed(file)).files


def refuse_inputs(output: str | Path, read: Iterable[str | Path], reader: object) -> None:
    """Files are compared, not their names, so a link of either kind hides nothing."""
    for file in read if os.path.isfile(output) else ():
        if os.path.exists(file) and os.path.samefile(file, output):
            raise ArgumentError(f"{output} is one of the files that {reader} reads. Write to another.")
