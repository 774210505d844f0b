"""Compile with NVRTC, in this process."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from ..errors import CompileError, ToolchainError
from .discovery import INSTALL_NVRTC

_INCLUDE = re.compile(
    rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include\b[ \t]*(?:["<]([^">\r\n]+)[">])?', re.MULTILINE
)


def version() -> str:
    major, minor = _call("nvrtcVersion")
    return f"{major}.{minor}"


def architectures() -> list[int]:
    """The compute capabilities that this NVRTC compiles for, such as 90."""
    return list(_call("nvrtcGetSupportedArchs")[0])


def compile_program(
    source: bytes,
    name: str,
    options: Sequence[str],
    expressions: Sequence[str],
    headers: Mapping[bytes, bytes],
    *,
    ptx: bool,
) -> tuple[bytes, str, dict[str, str]]:
    """The cubin or PTX, the log, and the linkage name of each name expression."""
    texts = list(headers.values())
    (program,) = _call("nvrtcCreateProgram", source, os.fsencode(name), len(texts), texts, list(headers))
    try:
        for expression in expressions:
            _call("nvrtcAddNameExpression", program, expression.encode())
        (status,) = _library().nvrtcCompileProgram(program, len(options), list(map(os.fsencode, options)))
        log = _output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        if status:
            raise CompileError(f"NVRTC could not compile {name}:\n{log.strip() or status.name}")
        lowered = {
            expression: _call("nvrtcGetLoweredName", program, expression.encode())[0].decode()
            for expression in expressions
        }
        return _output(program, "PTX").rstrip(b"\0") if ptx else _output(program, "CUBIN"), log, lowered
    finally:
        _call("nvrtcDestroyProgram", program)


class Includes:
    """Every file that `source` might include. `files` is None if a macro names one.

    NVRTC does not say what it read, so this takes every #include, whatever condition it is under.
    Files in the folders `leaves` come with the compiler and are not followed.
    """

    def __init__(self, source: bytes, folder: str, search: Sequence[str], leaves: Sequence[str]) -> None:
        self.marked: dict[str, bytes] = {}
        """The text, less its byte order mark, of each file that has one. NVRTC rejects the mark."""
        self.meanings: dict[bytes, str] = {}
        """The file that each spelling in an #include finds first."""
        found: dict[str, None] = {}
        complete = True
        pending = [(source, folder)]
        prefixes = tuple(f"{leaf}/" for leaf in leaves)
        while pending:
            text, here = pending.pop()
            spellings = _INCLUDE.findall(text)
            complete &= all(spellings)
            for spelling, root in product(filter(None, spellings), (here, *search)):
                path = os.path.normpath(os.path.join(root, os.fsdecode(spelling)))
                if not os.path.isfile(path):
                    continue
                self.meanings.setdefault(spelling, path)
                if path not in found and not path.startswith(prefixes):
                    content = Path(path).read_bytes()
                    pending.append((content, os.path.dirname(path)))
                    if content.startswith(codecs.BOM_UTF8):
                        self.marked[path] = content.removeprefix(codecs.BOM_UTF8)
                found[path] = None
        self.files = list(found) if complete else None

    def headers(self) -> dict[bytes, bytes]:
        """Stand-ins for the `marked` files. All spellings lead to one text, so `#pragma once` holds."""
        aliases = {
            spelling: b'#include "%s"\n' % os.fsencode(path)
            for spelling, path in self.meanings.items()
            if path in self.marked
        }
        return aliases | {os.fsencode(path): text for path, text in self.marked.items()}


def _output(program: Any, what: str) -> bytes:
    (size,) = _call(f"nvrtcGet{what}Size", program)
    buffer = bytearray(size)
    if size:
        _call(f"nvrtcGet{what}", program, buffer)
    return bytes(buffer)


def _library() -> Any:
    from cuda.bindings import nvrtc

    return nvrtc


def _call(function: str, *arguments: object) -> list[Any]:
    from cuda.pathfinder import DynamicLibNotFoundError

    try:
        status, *results = getattr(_library(), function)(*arguments)
    except (DynamicLibNotFoundError, RuntimeError) as error:
        raise ToolchainError(f"NVRTC could not be loaded: {error}\n{INSTALL_NVRTC}") from None
    if status:
        raise ToolchainError(f"{function} failed with {status.name}.")
    return list(results)
