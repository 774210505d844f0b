"""The kernels and variables that a cubin, PTX text or host object file holds."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, field
from typing import Any

from .mangling import demangle

_STO_CUDA_ENTRY = 0x10
_DEVICE_DATA = (".nv.global", ".nv.constant3")
_LIBRARY_SCOPES = ("cuferry", "std::", "cuda::", "Eigen::", "thrust::", "cub::", "cooperative_groups::")
_COMPILER_NAMES = ("$", "__", ".", "DW.ref", "guard variable", "vtable", "typeinfo", "VTT", "_Z")
_SHIM_VARIABLES = ("threadIdx", "blockIdx", "blockDim", "gridDim")

_PTX_ENTRY = re.compile(r"^(?:\.\w+\s+)*\.entry\s+([\w$]+)", re.MULTILINE)
_PTX_VARIABLE = re.compile(
    r"^(?:\.visible |\.weak )?\.(?:global|const) (?:\.attribute\(\S*\) )?\.align \d+ "
    r"\.[a-z]+(\d+) ([\w$]+)(?:\[(\d+)\])?",
    re.MULTILINE,
)


@dataclass
class Symbols:
    """`variables` has the sizes of those at namespace scope; `statics` are the ones inside functions."""

    kernels: list[str] = field(default_factory=list)
    variables: dict[str, int] = field(default_factory=dict)
    statics: list[str] = field(default_factory=list)
    dynamic_shared: list[str] = field(default_factory=list)

    def add_data(self, symbol: str, size: int) -> None:
        name = demangle(symbol).qualified.removeprefix("void ")
        if name.startswith(_LIBRARY_SCOPES + _COMPILER_NAMES) or name in _SHIM_VARIABLES:
            return
        if symbol.startswith("_ZZ"):
            self.statics.append(name)
        else:
            self.variables[symbol] = size


def in_cubin(image: bytes) -> Symbols:
    elf = _elf(image)
    table = elf.get_section_by_name(".symtab")
    # pyelftools splits `st_other` into fields that leave NVIDIA's bit out.
    others = table.data()[5 :: table["sh_entsize"]]
    found = Symbols()
    for symbol, other in zip(table.iter_symbols(), others, strict=True):
        kind = symbol["st_info"]["type"]
        if kind == "STT_FUNC" and other & _STO_CUDA_ENTRY:
            found.kernels.append(symbol.name)
        elif kind not in ("STT_FUNC", "STT_SECTION") and _section(elf, symbol).startswith(_DEVICE_DATA):
            found.add_data(symbol.name, symbol["st_size"])
    return found


def in_ptx(text: str) -> Symbols:
    found = Symbols(kernels=list(dict.fromkeys(_PTX_ENTRY.findall(text))))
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
    return found


def has_debug_information(image: bytes) -> bool:
    return _elf(image).get_section_by_name(".debug_info") is not None


def _elf(image: bytes) -> Any:
    from elftools.elf.elffile import ELFFile

    return ELFFile(io.BytesIO(image))


def _section(elf: Any, symbol: Any) -> str:
    index = symbol["st_shndx"]
    return str(elf.get_section(index).name) if isinstance(index, int) else ""
