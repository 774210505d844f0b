"""The program in a cubin or PTX file. Without the source, types are what the linker's names give."""

from __future__ import annotations

import re
import struct
import warnings

from cuferry.errors import ArgumentError
from cuferry.reflect import symbols
from cuferry.reflect.mangling import demangle, parse_type
from cuferry.reflect.program import Global, Parameter, Program, Signature
from cuferry.types.kinds.scalar import U8
from cuferry.types.tree import Array, Opaque, Type

_ELF, _FATBIN = b"\x7fELF", b"\x50\xed\x55\xba"
_EM_CUDA = 190
_PROGRAM_REPORT = b"7cuferry6detail10own_reportE"


def read_program(image: bytes, origin: str) -> Program:
    """`origin` names the file in messages."""
    if image.startswith(_ELF) and int.from_bytes(image[18:20], "little") == _EM_CUDA:
        found = _cubin_symbols(image, origin)
    elif not image.startswith((_ELF, _FATBIN)) and re.search(rb"^\s*\.version\s+\d", image, re.MULTILINE):
        found = symbols.in_ptx(image.decode(errors="replace"))
    else:
        raise ArgumentError(
            f"Module.load: {origin} is neither a cubin nor PTX. Build one with `nvcc -cubin` or `nvcc -ptx`, "
            "or for source use cf.Module(path)."
        )
    if _PROGRAM_REPORT in image:
        warnings.warn(
            f"Module.load: {origin} was built with -DCUFERRY_CHECKED alone, so a bad access will end its "
            "thread unreported. Build it with -DCUFERRY_MODULE too.",
            stacklevel=4,
        )
    kernels = {demangle(symbol): _signature(symbol, types) for symbol, types in found.parameters.items()}
    variables = {
        demangle(symbol).qualified: Global(symbol, Array(U8, (size,)))
        for symbol, size in found.variables.items()
    }
    return Program(image, "", kernels, variables)


def _cubin_symbols(image: bytes, origin: str) -> symbols.Symbols:
    from elftools.common.exceptions import ELFError

    try:
        return symbols.in_cubin(image)
    except (ELFError, AttributeError, ValueError, struct.error) as error:
        raise ArgumentError(f"Module.load: {origin} is a damaged cubin ({error}). Build it again.") from None


def _signature(symbol: str, compiled: list[Type]) -> Signature:
    """The mangled name's types where they have the compiled sizes, and else the compiled ones."""
    name = demangle(symbol)
    types = compiled
    if name.parameters is not None and len(name.parameters) == len(compiled):
        types = [_refined(text, type) for text, type in zip(name.parameters, compiled, strict=True)]
    return Signature(name.qualified, symbol, tuple(Parameter("", type) for type in types))


def _refined(text: str, compiled: Type) -> Type:
    named = parse_type(text)
    if isinstance(named, Opaque):
        return Opaque(named.name, compiled.size, compiled.align) if isinstance(compiled, Opaque) else compiled
    return named if named.size == compiled.size else compiled
