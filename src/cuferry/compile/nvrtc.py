"""Compile with NVRTC, in this process."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import ToolchainError
from .process import failure

INSTALL_WHEELS = (
    'To install it, run `pip install ".[cu13]"` in a clone of cuferry, '
    'or `pip install "cuda-toolkit[{},cccl,cudart]==13.*"`.'
)
INSTALL = INSTALL_WHEELS.format("nvrtc") + ' With a driver for CUDA 12, run `pip install ".[cu12]"` instead.'
# Those that cuferry adds, by their other names. Before 12.9, NVRTC refuses one that comes twice.
_SWITCHES = {"--disable-warnings": "-w", "--device-as-default-execution-space": "-default-device"}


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
    texts, options = list(headers.values()), _once(options)
    (program,) = _call("nvrtcCreateProgram", source, os.fsencode(name), len(texts), texts, list(headers))
    try:
        for expression in expressions:
            _call("nvrtcAddNameExpression", program, expression.encode())
        (status,) = _library().nvrtcCompileProgram(program, len(options), list(map(os.fsencode, options)))
        log = _output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        if status:
            raise failure("NVRTC", name, log.strip() or status.name)
        lowered = {
            expression: _call("nvrtcGetLoweredName", program, expression.encode())[0].decode()
            for expression in expressions
        }
        return _output(program, "PTX").rstrip(b"\0") if ptx else _output(program, "CUBIN"), log, lowered
    finally:
        _call("nvrtcDestroyProgram", program)


def _once(options: Sequence[str]) -> list[str]:
    words, switches = [_SWITCHES.get(word, word) for word in options], _SWITCHES.values()
    return [word for at, word in enumerate(words) if word not in switches or word not in words[:at]]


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
        raise ToolchainError(f"NVRTC could not be loaded: {error}\n{INSTALL}") from None
    if status:
        raise ToolchainError(f"{function} failed with {status.name}.")
    return list(results)
