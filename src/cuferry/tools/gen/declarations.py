"""Questions about a struct's declaration."""

from __future__ import annotations

from cuferry.reflect.clang import AccessSpecifier, Cursor, CursorKind, Type, TypeKind

from . import cpp_types


def parts_of(type: Type) -> list[Cursor]:
    return [
        *type.get_bases(),
        *(field for field in type.get_fields() if field.spelling or is_anonymous(field)),
    ]


def member_names(type: Type) -> list[str]:
    return [field.spelling for field in type.get_fields() if field.spelling]


def is_anonymous(field: Cursor) -> bool:
    type = field.type.get_canonical()
    return bool(type.kind == TypeKind.RECORD and type.get_declaration().is_anonymous_record_decl())


def is_hidden_enum(type: Type) -> bool:
    hidden = (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED)
    return bool(type.kind == TypeKind.ENUM and type.get_declaration().access_specifier in hidden)


def enumerators(type: Type) -> dict[str, int]:
    """Those of the user's enum, where a header can name them. Any other type has none."""
    if type.kind != TypeKind.ENUM:
        return {}
    name, enum = cpp_types.bare_name(type), type.get_declaration()
    if cpp_types.is_unnamed(name) or is_hidden_enum(type) or enum.location.is_in_system_header:
        return {}
    listed = (each for each in enum.get_children() if each.kind == CursorKind.ENUM_CONSTANT_DECL)
    return {f"{name}::{each.spelling}": each.enum_value for each in listed}


def has_data(type: Type) -> bool:
    return any(True for _ in type.get_fields()) or any(
        has_data(base.type.get_canonical()) for base in type.get_bases()
    )


def has_alignas(cursor: Cursor) -> bool:
    return any(child.kind == CursorKind.ALIGNED_ATTR for child in cursor.get_children())


def _destructors(type: Type) -> list[Cursor]:
    return [method for method in type.get_methods() if method.kind == CursorKind.DESTRUCTOR]


def has_destructor(type: Type) -> bool:
    return any(not method.is_default_method() for method in _destructors(type))


def is_trivially_destructible(type: Type) -> bool:
    public = all(method.access_specifier == AccessSpecifier.PUBLIC for method in _destructors(type))
    return public and not owns_memory(type)


def forbids_copies(type: Type) -> bool:
    methods = list(type.get_methods())
    copies = [method for method in methods if method.is_copy_constructor()]
    if not copies:
        return any(m.is_move_constructor() or m.is_move_assignment_operator_method() for m in methods)
    return all(m.is_deleted_method() or m.access_specifier == AccessSpecifier.PRIVATE for m in copies)


def owns_memory(type: Type) -> bool:
    type = cpp_types.without_extents(type)
    if type.kind != TypeKind.RECORD:
        return False
    return has_destructor(type) or any(owns_memory(part.type.get_canonical()) for part in parts_of(type))


def is_library_value(type: Type) -> bool:
    """Whether a library keeps numbers in private members or unions, which its users cannot change."""
    installed = type.get_declaration().location.is_in_system_header
    hides = any(
        part.access_specifier != AccessSpecifier.PUBLIC or is_anonymous(part) for part in parts_of(type)
    )
    return bool(installed) and hides and cpp_types.only_numbers(type) and not owns_memory(type)
