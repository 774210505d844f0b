"""Read declarations from the debug information of an object file or cubin.

g++ and clang++ keep namespaces and base classes. nvcc and NVRTC describe the C program that their front end
makes: no namespaces, a base as a member named `__b_...`, and no members for a struct that is only pointed to.
"""

from __future__ import annotations

import io
import os
import re
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from ..errors import ToolchainError
from .libraries import is_library
from .mangling import demangle

Die: TypeAlias = Any
Place: TypeAlias = tuple[str | None, int | None]

RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
_FOREIGN_NAMESPACES = ("std", "__gnu_cxx", "__cxxabiv1")
_PLUS_CONSTANT = 0x23  # DW_OP_plus_uconst
_ABSOLUTE_64 = (1, 257)  # R_X86_64_64 and R_AARCH64_ABS64


@dataclass(frozen=True)
class Field:
    """A data member. `name` is unique in the struct; `own_name` is its name in the last of `bases`."""

    name: str
    own_name: str
    die: Die
    offset: int
    bits: tuple[int, int] | None = None
    bases: tuple[str, ...] = ()

    def moved(self, by: int) -> Field:
        bits = self.bits and (self.bits[0] + 8 * by, self.bits[1])
        return replace(self, offset=self.offset + by, bits=bits)


@dataclass(frozen=True)
class Body:
    """A struct's members, with those of its bases and of anonymous structs and unions in line."""

    fields: tuple[Field, ...]
    polymorphic: bool


def value(die: Die, attribute: str, default: Any = None) -> Any:
    found = die.attributes.get(f"DW_AT_{attribute}")
    return default if found is None else found.value


def name(die: Die) -> str:
    """The name without its scopes. CUDA 12 mangles that of a struct in a namespace or from a template."""
    written = _written_name(die)
    return demangle(written).unqualified if die.tag in RECORDS and written.startswith("_Z") else written


def _written_name(die: Die) -> str:
    return str(value(die, "name", b"").decode(errors="replace"))


def linked(die: Die, attribute: str = "type") -> Die | None:
    """The entry that an attribute refers to. A missing type is `void`."""
    key = f"DW_AT_{attribute}"
    return die.get_DIE_from_attribute(key) if key in die.attributes else None


def aliases(die: Die | None) -> Iterator[Die]:
    """The typedefs and qualifiers around a type, outermost first."""
    while die is not None and die.tag in _ALIASES:
        yield die
        die = linked(die)


def bare(die: Die | None) -> Die | None:
    """A type without its typedefs and qualifiers."""
    around = list(aliases(die))
    return linked(around[-1]) if around else die


def is_hollow(die: Die) -> bool:
    """Whether a struct is described by its name alone."""
    return die.tag in RECORDS and not value(die, "byte_size") and not die.has_children


def shape(array: Die) -> tuple[int, ...]:
    """An array's extents. That of a flexible array member is 0."""
    ranges = [child for child in array.iter_children() if child.tag == "DW_TAG_subrange_type"]
    counts = [value(each, "count", value(each, "upper_bound", -1) + 1) for each in ranges]
    return tuple(max(signed(count, 64), 0) for count in counts) or (0,)


def qualified_name(die: Die) -> str:
    own = _written_name(die)
    if own.startswith("_Z"):
        return demangle(own).qualified
    if own.startswith("_GLOBAL__N_"):
        own = ""  # nvcc's host pass names each anonymous namespace.
    parent = (linked(die, "specification") or die).get_parent()
    scope = "" if parent is None or parent.tag == "DW_TAG_compile_unit" else qualified_name(parent)
    return "::".join(part for part in (scope, own) if part)


class DebugInfo:
    """The entries of one compile. Relative file names start from `folder`."""

    def __init__(self, image: bytes, folder: str) -> None:
        from elftools.elf.elffile import ELFFile

        self._folder = folder
        self._elf = ELFFile(io.BytesIO(image))
        self._on_device = self._elf["e_machine"] == "EM_CUDA"
        if not self._on_device:
            self._elf = ELFFile(io.BytesIO(self._relocated(image)))
        self._dwarf = self._elf.get_dwarf_info(relocate_dwarf_sections=False)
        self._unit = next(self._dwarf.iter_CUs(), None) if self._dwarf.has_debug_info else None
        self._bodies: dict[int, Body] = {}

    def place(self, die: Die) -> Place:
        return self._files.get(value(die, "decl_file")), value(die, "decl_line")

    def body(self, die: Die) -> Body:
        if die.offset not in self._bodies:
            self._bodies[die.offset] = self._read_body(die)
        return self._bodies[die.offset]

    def declarations(self) -> Iterator[Die]:
        """The named structs and the typedefs at namespace scope, and those nested in them."""
        pending = [die for die in reversed(self._top_level) if die.tag in (*RECORDS, "DW_TAG_typedef")]
        while pending:
            die = pending.pop()
            if name(die):
                yield die
            if die.tag in RECORDS and name(die) and self._is_own(die):
                pending += reversed([child for child in die.iter_children() if child.tag in RECORDS])

    def function(self, symbol: str) -> Die:
        """The definition of a function. The symbol may come from another compile of the same source."""
        found = self._functions.get(symbol) or self._functions_by_source_name.get(str(demangle(symbol)))
        if found is None:
            raise ToolchainError(f"The compiler's debug information does not describe {demangle(symbol)}.")
        return found

    def parameters(self, function: Die) -> list[Die]:
        found = []
        for child in function.iter_children():
            if child.tag == "DW_TAG_GNU_formal_parameter_pack":
                found += self.parameters(child)
            elif child.tag == "DW_TAG_formal_parameter":
                found.append(linked(child, "abstract_origin") or child)
        return found

    def local_variables(self, scope: Die) -> Iterator[Die]:
        for child in scope.iter_children():
            if child.tag == "DW_TAG_lexical_block":
                yield from self.local_variables(child)
            elif child.tag == "DW_TAG_variable":
                yield child

    def _is_own(self, die: Die) -> bool:
        file = self.place(die)[0] or ""
        return not file.startswith(("/usr/include/", "/usr/lib/")) and not is_library(file)

    @cached_property
    def _top_level(self) -> list[Die]:
        def within(scope: Die) -> Iterator[Die]:
            for die in scope.iter_children():
                if die.tag != "DW_TAG_namespace":
                    yield die
                elif name(die) not in _FOREIGN_NAMESPACES:
                    yield from within(die)

        return list(within(self._unit.get_top_DIE())) if self._unit else []

    @cached_property
    def _functions(self) -> dict[str, Die]:
        defined = [
            die
            for die in self._top_level
            if die.tag == "DW_TAG_subprogram" and "DW_AT_low_pc" in die.attributes
        ]
        if self._on_device:
            return {value(die, "MIPS_linkage_name", b"").decode() or name(die): die for die in defined}
        # g++ gives a static function no linkage name, so functions are found by address.
        at = {value(die, "low_pc"): die for die in defined}
        return {
            symbol.name: at[_address(symbol)]
            for symbol in self._symbols
            if symbol["st_info"]["type"] == "STT_FUNC" and _address(symbol) in at
        }

    @cached_property
    def _functions_by_source_name(self) -> dict[str, Die]:
        return {str(demangle(symbol)): die for symbol, die in self._functions.items()}

    @cached_property
    def _symbols(self) -> list[Any]:
        return list(self._elf.get_section_by_name(".symtab").iter_symbols())

    @cached_property
    def _files(self) -> dict[int, str]:
        program = self._dwarf.line_program_for_CU(self._unit)
        if program is None:
            return {}
        first = 0 if program["version"] >= 5 else 1
        folders = [b""] * first + list(program["include_directory"])
        paths = (
            os.fsdecode(os.path.join(folders[file.dir_index], file.name)) for file in program["file_entry"]
        )
        return {
            number: os.path.normpath(os.path.join(self._folder, path))
            for number, path in enumerate(paths, first)
        }

    def _relocated(self, image: bytes) -> bytes:
        """pyelftools takes seconds to relocate what Eigen brings in; the few kinds here are all absolute."""
        patched = bytearray(image)
        addresses = [_address(symbol) for symbol in self._symbols]
        for section in self._elf.iter_sections("SHT_RELA"):
            if section.name in (".rela.debug_info", ".rela.debug_line"):
                start = self._elf.get_section(section["sh_info"])["sh_offset"]
                for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", section.data()):
                    width = 8 if kind in _ABSOLUTE_64 else 4
                    target = (addresses[symbol] + addend) % (1 << 8 * width)
                    patched[start + offset : start + offset + width] = target.to_bytes(width, "little")
        return bytes(patched)

    def _read_body(self, die: Die) -> Body:
        fields: list[Field] = []
        polymorphic = False
        for child in die.iter_children():
            if child.tag not in ("DW_TAG_member", "DW_TAG_inheritance") or value(child, "declaration"):
                continue
            own, type, offset = name(child), bare(linked(child)), _offset(child)
            if offset is None or own.startswith(("_vptr", "__vptr", "__v_")):
                polymorphic = True  # Also for a virtual base, whose members have no fixed offset.
            elif child.tag == "DW_TAG_inheritance" or (self._on_device and own.startswith("__b_")):
                base = _mangled_type(own.removeprefix("__b_")) if own else qualified_name(type)
                body = self.body(type)
                polymorphic |= body.polymorphic
                fields += [replace(field.moved(offset), bases=(base, *field.bases)) for field in body.fields]
            elif not own and type is not None and type.tag in RECORDS:
                fields += [field.moved(offset) for field in self.body(type).fields]
            elif own and not own.startswith("__nv_no_debug_dummy"):
                bits = _bits(child, offset)
                fields.append(Field(own, own, child, bits[0] // 8 if bits else offset, bits))
        return Body(_with_unique_names(fields), polymorphic)


def _address(symbol: Any) -> int:
    """Every section of an object file starts at 0; this sets them apart, above what an offset can reach."""
    section = symbol["st_shndx"]
    return int(symbol["st_value"]) + (section << 32 if isinstance(section, int) else 0)


def _offset(member: Die) -> int | None:
    location = value(member, "data_member_location", 0)
    if isinstance(location, int):
        return location
    if location[0] != _PLUS_CONSTANT:
        return None
    return sum((byte & 0x7F) << 7 * at for at, byte in enumerate(location[1:]))


def _bits(member: Die, offset: int) -> tuple[int, int] | None:
    width = value(member, "bit_size")
    if width is None:
        return None
    from_top = member.attributes.get("DW_AT_bit_offset")
    if from_top is None:
        return value(member, "data_bit_offset", 8 * offset), width
    # It is negative for a packed field that runs past its unit, but not every compiler marks it as signed.
    form_bits = 8 * int(from_top.form[-1]) if from_top.form[-1].isdigit() else 64
    return 8 * (offset + value(member, "byte_size")) - signed(from_top.value, form_bits) - width, width


def signed(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def _mangled_type(mangled: str) -> str:
    return demangle(f"_ZTS{mangled}").qualified.removeprefix("typeinfo name for ")


def _with_unique_names(fields: list[Field]) -> tuple[Field, ...]:
    """An inherited member that shares its name with another is called `Base::name`."""
    for spell in (lambda base: re.sub(r"<.*>", "", base).rpartition("::")[2], None):
        uses = Counter(field.name for field in fields)
        for at, field in enumerate(fields):
            if field.bases and uses[field.name] > 1:
                scope = spell(field.bases[0]) if spell else f"base{at}"
                fields[at] = replace(field, name=f"{scope}::{field.name}")
    return tuple(fields)
