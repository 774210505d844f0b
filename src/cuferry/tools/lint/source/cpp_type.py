"""C++ types, with typedefs resolved."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from cuferry.reflect.clang import Cursor, CursorKind, Type, TypeKind
from cuferry.reflect.libraries import NAMESPACES

_ARRAYS = {TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY, TypeKind.VARIABLEARRAY}
_FLOATS = {TypeKind.FLOAT, TypeKind.DOUBLE, TypeKind.LONGDOUBLE}
_TOP_LEVEL = {CursorKind.TRANSLATION_UNIT, CursorKind.LINKAGE_SPEC}


class CppType:
    def __init__(self, written: Type) -> None:
        self._type = written.get_canonical()
        kind = self._type.kind
        self.is_void: bool = kind == TypeKind.VOID
        self.is_bool: bool = kind == TypeKind.BOOL
        self.is_enum: bool = kind == TypeKind.ENUM
        self.is_record: bool = kind == TypeKind.RECORD
        self.is_pointer: bool = kind in (TypeKind.POINTER, TypeKind.NULLPTR)
        self.is_reference: bool = kind in (TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE)
        self.is_function: bool = kind == TypeKind.FUNCTIONPROTO
        self.is_member_pointer: bool = kind == TypeKind.MEMBERPOINTER
        self.is_array: bool = kind in _ARRAYS
        self.is_float: bool = kind in _FLOATS
        self.is_integer: bool = self.is_enum or TypeKind.BOOL.value <= kind.value <= TypeKind.INT128.value

    def __str__(self) -> str:
        name = re.sub(r"^const |\b(__cxx11|__1|THRUST_\w+_NS)::|(?<=\*)(const|__restrict)", "", self.spelling)
        return name.replace("std::basic_string<char>", "std::string").replace(" *", "*")

    @cached_property
    def spelling(self) -> str:
        return str(self._type.spelling)

    @cached_property
    def size(self) -> int:
        """Bytes, or 0 where the type is incomplete."""
        return 0 if self.is_void else max(int(self._type.get_size()), 0)

    @cached_property
    def alignment(self) -> int:
        return 1 if self.is_void else max(int(self._type.get_align()), 1)

    @property
    def is_const(self) -> bool:
        return bool(self._type.is_const_qualified())

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.is_float

    @cached_property
    def target(self) -> CppType | None:
        """What a pointer or reference refers to, or the element of an array."""
        if self.is_array:
            return CppType(self._type.get_array_element_type())
        if self._type.kind == TypeKind.POINTER or self.is_reference:
            return CppType(self._type.get_pointee())
        return None

    @property
    def innermost(self) -> CppType:
        """The element of an array of any rank, or else the type itself."""
        return self.target.innermost if self.is_array and self.target else self

    @cached_property
    def declaration(self) -> Cursor:
        return self._type.get_declaration()

    @cached_property
    def library_name(self) -> str:
        """Such as `std::vector` for a class of a known library; empty for any other type."""
        library = library_of(self.declaration) if self.is_record else ""
        return f"{library}::{self.declaration.spelling}" if library else ""

    @property
    def is_lambda(self) -> bool:
        return self.is_record and self.declaration.spelling.startswith("(lambda")

    def type_argument(self, index: int) -> CppType | None:
        if index >= self._type.get_num_template_arguments():
            return None
        argument = self._type.get_template_argument_type(index)
        return None if argument.kind == TypeKind.INVALID else CppType(argument)

    def number_argument(self, index: int) -> int:
        return int(self.declaration.get_template_argument_value(index))

    @cached_property
    def fields(self) -> list[Cursor]:
        return list(self._type.get_fields()) if self.is_record else []

    @cached_property
    def methods(self) -> list[Cursor]:
        return list(self._type.get_methods()) if self.is_record else []

    @cached_property
    def bases(self) -> list[CppType]:
        return [CppType(base.type) for base in self._type.get_bases()] if self.is_record else []

    @cached_property
    def members(self) -> list[tuple[str, CppType]]:
        """What an object holds by value. Bases have no name."""
        fields = [(field.spelling, CppType(field.type).innermost) for field in self.fields]
        return [("", base) for base in self.bases] + fields

    def parts(self) -> Iterator[CppType]:
        """This type, and all that it holds by value at any depth."""
        yield self.innermost
        for _, member in self.innermost.members:
            yield from member.parts()

    def has_method(self, name: str) -> bool:
        return any(m.spelling == name for m in self.methods) or any(b.has_method(name) for b in self.bases)


def library_of(declaration: Cursor) -> str:
    """The outermost namespace of a declaration, if it is that of a known library."""
    outermost = declaration
    while (parent := outermost.semantic_parent) is not None and parent.kind not in _TOP_LEVEL:
        outermost = parent
    name: str = outermost.spelling
    return name if outermost.kind == CursorKind.NAMESPACE and name in NAMESPACES else ""
