"""Compile with NVRTC, in this process."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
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
    source: bytes, name: str, options: Sequence[str], expressions: Sequence[str], *, ptx: bool
) -> tuple[bytes, str, dict[str, str]]:
    """The cubin or PTX, the log, and the linkage name of each name expression."""
    (program,) = _call("nvrtcCreateProgram", source, os.fsencode(name), 0, [], [])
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


def included_files(
    source: bytes, folder: str, search: Sequence[str], leaves: Sequence[str]
) -> list[str] | None:
    """Every file that `source` might include, or None if a macro names one.

    NVRTC does not say what it read, so this takes every #include, whatever condition it is under.
    Files in the folders `leaves` come with the compiler and are not followed.
    """
    found: dict[str, None] = {}
    pending = [(source, folder)]
    prefixes = tuple(f"{leaf}/" for leaf in leaves)
    while pending:
        text, here = pending.pop()
        for match in _INCLUDE.finditer(text):
            if match[1] is None:
                return None
            for root in (here, *search):
                path = os.path.normpath(os.path.join(root, os.fsdecode(match[1])))
                if path not in found and os.path.isfile(path):
                    found[path] = None
                    if not path.startswith(prefixes):
                        with open(path, "rb") as file:
                            pending.append((file.read(), os.path.dirname(path)))
    return list(found)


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
