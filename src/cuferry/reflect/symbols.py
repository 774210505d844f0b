"""The kernels and variables that a cubin, PTX text or host object file holds."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..compile.compiler import Job
from ..types.kinds.scalar import F32, F64
from ..types.tree import Opaque, Pointer, Type
from .libraries import NAMESPACES
from .mangling import demangle

COUNTER = "cuferry_mark_cooperative"
"""The kernel that checked mode adds to a module for a GPU."""
PROGRAM_COUNTER = "_ZN7cuferry6detail16mark_cooperativeEi"
"""The same in a C++ program."""

_STO_CUDA_ENTRY = 0x10
_WITH_BYTES, _PARAMETER, _LARGE_PARAMETER = 0x04, 0x17, 0x45
_ADDRESS = "cuferry_address_"
_DEVICE_DATA = (".nv.global", ".nv.constant3")
_LIBRARY_SCOPES = ("cuferry", *(f"{name}::" for name in NAMESPACES))
_COMPILER_NAMES = ("$", "__", ".", "DW.ref", "guard variable", "vtable", "typeinfo", "VTT", "_Z")
_SHIM_VARIABLES = ("threadIdx", "blockIdx", "blockDim", "gridDim")

_PTX_ENTRY = re.compile(r"^(?:\.\w+\s+)*\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?", re.MULTILINE)
_PTX_VARIABLE = re.compile(
    r"^(?:\.visible |\.weak )?\.(?:global|const) (?:\.attribute\(\S*\) )?\.align \d+ "
    r"\.[a-z]+(\d+) ([\w$]+)(?:\[(\d+)\])?",
    re.MULTILINE,
)
_PTX_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PTX_PARAMETER = re.compile(
    r"\.param\s+(?:\.align\s+(?P<align>\d+)\s+)?\.(?P<kind>[a-z])(?P<bits>\d+)(?P<pointer>\s*\.ptr)?"
    r"[^,\[]*(?:\[(?P<count>\d+)\])?"
)


@dataclass
class Symbols:
    """`variables` has the sizes of those at namespace scope; `statics` are the ones inside functions.

    `instances` has the kernel that each of a compile's expressions stands for. Only a GPU's code has
    `parameters`, which are mostly known by size alone. Only a host object has `internal`, its variables with
    internal linkage, and `dynamic_shared`.
    """

    kernels: list[str] = field(default_factory=list)
    parameters: dict[str, list[Type]] = field(default_factory=dict)
    variables: dict[str, int] = field(default_factory=dict)
    statics: dict[str, int] = field(default_factory=dict)
    instances: dict[str, str] = field(default_factory=dict)
    internal: list[str] = field(default_factory=list)
    dynamic_shared: list[str] = field(default_factory=list)

    def add_kernel(self, symbol: str, parameters: list[Type]) -> None:
        if symbol not in (COUNTER, PROGRAM_COUNTER):
            self.kernels.append(symbol)
            self.parameters[symbol] = parameters

    def add_data(self, symbol: str, size: int) -> None:
        name = demangle(symbol).qualified
        if name.startswith(_LIBRARY_SCOPES + _COMPILER_NAMES) or name in _SHIM_VARIABLES:
            return
        if symbol.startswith("_ZZ"):
            self.statics[symbol] = size
        else:
            self.variables[symbol] = size


@dataclass(frozen=True)
class Code:
    """What `job` compiled to. With `debug`, the image is a host object that describes its types."""

    job: Job
    image: bytes
    symbols: Symbols
    debug: bool = False


def in_cubin(image: bytes) -> Symbols:
    elf = _elf(image)
    table = elf.get_section_by_name(".symtab")
    # pyelftools splits `st_other` into fields that leave NVIDIA's bit out.
    others = table.data()[5 :: table["sh_entsize"]]
    found = Symbols()
    for symbol, other in zip(table.iter_symbols(), others, strict=True):
        kind = symbol["st_info"]["type"]
        if kind == "STT_FUNC" and other & _STO_CUDA_ENTRY:
            found.add_kernel(symbol.name, _cubin_parameters(elf, symbol.name))
        elif kind not in ("STT_FUNC", "STT_SECTION") and _section(elf, symbol).startswith(_DEVICE_DATA):
            found.add_data(symbol.name, symbol["st_size"])
    return found


def in_ptx(text: str) -> Symbols:
    text = _PTX_COMMENT.sub("", text)
    found = Symbols()
    for symbol, listed in dict(_PTX_ENTRY.findall(text)).items():
        found.add_kernel(symbol, _ptx_parameters(listed))
    for bits, symbol, count in _PTX_VARIABLE.findall(text):
        found.add_data(symbol, int(bits) // 8 * int(count or 1))
    return found


def in_host_object(image: bytes) -> Symbols:
    """For an object compiled with CUFERRY_CPU_LIST_KERNELS and -ffunction-sections."""
    elf = _elf(image)
    symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
    listed = {
        symbols[relocation["r_info_sym"]]["st_shndx"]
        for section in elf.iter_sections()
        if section.name == ".rela__patchable_function_entries"
        for relocation in section.iter_relocations()
    }
    found = Symbols()
    for symbol in symbols:
        kind = symbol["st_info"]["type"]
        if kind == "STT_FUNC" and symbol["st_shndx"] in listed:
            found.kernels.append(symbol.name)
        elif kind == "STT_TLS" and symbol["st_shndx"] == "SHN_UNDEF":
            if not demangle(symbol.name).qualified.startswith(_LIBRARY_SCOPES):
                found.dynamic_shared.append(symbol.name)
        elif kind == "STT_OBJECT" and re.match(r"\.bss|\.data(?!\.rel\.ro)", _section(elf, symbol)):
            found.add_data(symbol.name, symbol["st_size"])
            if symbol["st_info"]["bind"] == "STB_LOCAL" and symbol.name in found.variables:
                found.internal.append(symbol.name)
    return found


def strings(image: bytes, marker: str) -> dict[str, str]:
    """The text of each constant `char` array in a host object whose symbol holds `marker`."""
    elf = _elf(image)
    return {
        each.name: elf.get_section(each["st_shndx"]).data()[each["st_value"] :].partition(b"\0")[0].decode()
        for each in elf.get_section_by_name(".symtab").iter_symbols()
        if marker in each.name and each["st_info"]["type"] == "STT_OBJECT"
    }


def addresses(expressions: Sequence[str], qualifier: str = "") -> str:
    """Source text that takes the address of each kernel, which instantiates it."""
    return "".join(
        f"{qualifier} void* {_ADDRESS}{index} = (void*)({expression});\n"
        for index, expression in enumerate(expressions)
    )


def addressed(image: bytes, expressions: Sequence[str]) -> dict[str, str]:
    """The function that each expression stands for, in a cubin or object compiled with their `addresses`."""
    if not expressions:
        return {}
    elf = _elf(image)
    symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
    # A relocation may name the section, and each function has its own.
    functions = {
        symbol["st_shndx"]: symbol.name
        for symbol in reversed(symbols)
        if symbol["st_info"]["type"] == "STT_FUNC" and not symbol.name.startswith("$")
    }
    targets = {
        (section["sh_info"], relocation["r_offset"]): symbols[relocation["r_info_sym"]]["st_shndx"]
        for section in elf.iter_sections()
        if section.name.startswith((".rela.data", ".rela.nv.global", ".rel.nv.global"))
        for relocation in section.iter_relocations()
    }
    places = {symbol.name: (symbol["st_shndx"], symbol["st_value"]) for symbol in symbols}
    return {
        expression: functions.get(targets.get(places[f"{_ADDRESS}{index}"]), "")
        for index, expression in enumerate(expressions)
    }


def _unknown(size: int, align: int = 0) -> Opaque:
    return Opaque(f"{size} bytes", size, align or min(size & -size, 8))


def _ptx_parameters(listed: str) -> list[Type]:
    types: list[Type] = []
    for match in _PTX_PARAMETER.finditer(listed):
        size = int(match["bits"]) // 8 * int(match["count"] or 1)
        if match["pointer"]:
            types.append(Pointer(Opaque("void", 0, 1)))
        elif match["kind"] == "f" and not match["count"] and size > 2:
            types.append(F32 if size == 4 else F64)
        else:
            types.append(_unknown(size, int(match["align"] or 0)))
    return types


def _cubin_parameters(elf: Any, symbol: str) -> list[Type]:
    """From the kernel's attributes: records of a format, a tag and a length, then that many bytes."""
    records, at = elf.get_section_by_name(f".nv.info.{symbol}").data(), 0
    sizes = {}
    while at < len(records):
        form, tag, length = struct.unpack_from("<BBH", records, at)
        if tag in (_PARAMETER, _LARGE_PARAMETER):
            ordinal, word = struct.unpack_from("<4xH2xI", records, at + 4)
            sizes[ordinal] = word >> 18 if tag == _PARAMETER else word & 0xFFFF
        at += 4 + (length if form == _WITH_BYTES else 0)
    return [_unknown(size) for _, size in sorted(sizes.items())]


def _elf(image: bytes) -> Any:
    from elftools.elf.elffile import ELFFile

    return ELFFile(io.BytesIO(image))


def _section(elf: Any, symbol: Any) -> str:
    index = symbol["st_shndx"]
    return str(elf.get_section(index).name) if isinstance(index, int) else ""
