"""C++ definitions of structs and enums, laid out as the model says."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import TypeGuard

from ..errors import DeclarationError
from .column_rows import can_be_columns, specialisation
from .hierarchy_text import base_struct, hierarchy
from .kinds.scalar import U8
from .spelling import allowed_name, check_name
from .tree import Array, Enum, Label, Member, Opaque, Poly, Struct, Type, reachable, round_up

PADDING_PREFIX = "cuferry_padding_"
ENUM_SCOPE_PREFIX = "cuferry_enum_"


def declarations(types: Sequence[Type]) -> str:
    """C++ text that defines every struct and enum that `types` reach."""
    found = list(reachable(*types))
    headers = sorted({header for type in found if (header := type.header())})
    enums = _once_each([(type, _enum(type)) for type in found if _is_named_enum(type)])
    polys = [type for type in found if isinstance(type, Poly)]
    defined = {type.name for type in found if isinstance(type, Struct)}
    found += (base_struct(poly) for poly in polys if poly.name not in defined)
    ordered = _held_first(found)
    structs = _once_each([(struct, _struct(struct)) for struct in ordered], taken=enums)

    parts = ["".join(f"#include <{header}>\n" for header in ["cuferry/kernel.h", *headers])]
    parts += enums.values()
    names = dict.fromkeys(type.name for type in found if isinstance(type, Struct))
    parts.append("".join(_scoped(name, f"struct {_bare(name)};\n") for name in names))
    parts += structs.values()
    # NVRTC's `offsetof` uses `&`, whose lookup needs the elements of a `span<optional<T>>` to be complete.
    parts += _once_each([(struct, _layout_checks(struct)) for struct in ordered]).values()
    parts += _once_each([(poly, hierarchy(poly)) for poly in polys]).values()
    parts += {struct.name: specialisation(struct) for struct in ordered if can_be_columns(struct)}.values()
    return "\n".join(part for part in parts if part)


def obstacle(type: Struct | Enum) -> str | None:
    """Why a type that came from C++ source cannot be written out again."""
    if not all(part.isidentifier() for part in type.name.split("::")):
        return "its name is not a plain one"
    if isinstance(type, Struct) and (type.union or type.polymorphic):
        return "it is a union" if type.union else "it has virtual functions"
    if isinstance(type, Struct) and any(member.bits for member in type.members):
        return "it has bit-fields"
    return None


def _once_each(
    definitions: Sequence[tuple[Struct | Enum | Poly, str]], taken: Container[str] = ()
) -> dict[str, str]:
    texts: dict[str, str] = {}
    for type, text in definitions:
        if type.name in taken or texts.setdefault(type.name, text) != text:
            raise DeclarationError(f"Two different types are both named {type.name}. Rename one of them.")
    return texts


def _held_first(types: Sequence[Type]) -> list[Struct]:
    """The structs, each after those that it holds by value."""
    seen: set[Type] = set()
    done: list[Struct] = []

    def visit(type: Type) -> None:
        if type not in seen:
            seen.add(type)
            for each in type.held():
                visit(each)
            if isinstance(type, Struct):
                done.append(type)

    for type in types:
        visit(type)
    return done


def _bare(name: str) -> str:
    return name.rpartition("::")[2]


def _scoped(name: str, text: str) -> str:
    for scope in reversed(name.split("::")[:-1]):
        text = f"namespace {scope} {{\n{text}}}\n"
    return text


def _check(type: Struct | Enum) -> None:
    if (isinstance(type, Struct) and type.origin != "source") or "::" not in type.name:
        check_name(type.name.partition("<")[0], f"The type {type.name}")
    if reason := obstacle(type):
        raise DeclarationError(
            f"{type.name} cannot be declared from Python: {reason}. Define it in the source."
        )


def _is_named_enum(type: Type) -> TypeGuard[Enum]:
    return isinstance(type, Enum) and not (isinstance(type, Label) and type.is_literal)


def _enum(enum: Enum) -> str:
    """One of integers is unscoped, so that it converts, and has a namespace, so that no names clash."""
    _check(enum)
    name = _bare(enum.name)
    if isinstance(enum, Label):
        lines = [f"    {allowed_name(label, f'{enum}.{label}')} = {value},\n" for label, value in enum.values]
        return _scoped(enum.name, f"enum class {name} : int {{\n{''.join(lines)}}};\n")
    lines = [f"namespace {ENUM_SCOPE_PREFIX}{name} {{", f"enum {name} : {enum.base.declare()} {{"]
    for label, value in enum.values:
        # Neither 2**63 nor its negative is a signed literal.
        literal = f"{value}ULL" if value >= 2**63 else f"{value + 1} - 1" if value == -(2**63) else value
        lines.append(f"    {allowed_name(label, f'{enum}.{label}')} = {literal},")
    lines += ["};", "}", f"using {ENUM_SCOPE_PREFIX}{name}::{name};", ""]
    return _scoped(enum.name, "\n".join(lines))


def _struct(struct: Struct) -> str:
    _check(struct)
    name = _bare(struct.name)
    members = [_declarable(struct, member) for member in struct.members]
    members.sort(key=lambda member: member.offset)
    natural = max((member.type.align for member in members), default=1)
    packed = natural > struct.align or any(member.offset % member.type.align for member in members)
    aligned = f"alignas({struct.align}) " if struct.align > (1 if packed else natural) else ""

    lines = [f"struct {aligned}{name} {{", *_member_lines(struct, members, packed), "};"]
    if packed:
        lines = ["#pragma pack(push, 1)", *lines, "#pragma pack(pop)"]
    return _scoped(struct.name, "\n".join(lines) + "\n")


def _layout_checks(struct: Struct) -> str:
    name = _bare(struct.name)
    members = sorted(struct.members, key=lambda member: member.offset)
    facts = [f"sizeof({name}) == {struct.size}", f"alignof({name}) == {struct.align}"]
    facts += [f"CUFERRY_OFFSET_OF({name}, {member.name}) == {member.offset}" for member in members]
    lines = [f'static_assert({fact}, "{name} is laid out differently in Python");' for fact in facts]
    return _scoped(struct.name, "\n".join(lines) + "\n")


def _declarable(struct: Struct, member: Member) -> Member:
    check_name(member.name, f"{struct.name}.{member.name}")
    type = member.type
    if isinstance(type, Opaque):
        return Member(member.name, Array(U8, (type.size,)), member.offset)
    return member


def _member_lines(struct: Struct, members: Sequence[Member], packed: bool) -> Iterator[str]:
    hidden = {member.name for member in members}
    end = 0
    for member in members:
        if member.offset < end:
            raise DeclarationError(
                f"{struct.name}.{member.name} overlaps the member before it, which a C++ struct cannot do."
            )
        align = 1 if packed else member.type.align
        if member.offset > round_up(end, align):
            yield f"    unsigned char {PADDING_PREFIX}{end}[{member.offset - end}];"
        raised = isinstance(member.type, Array) and align > member.type.element.align
        prefix = f"alignas({align}) " if raised else ""
        yield f"    {prefix}{member.type.declare(member.name, hidden=hidden)};"
        end = member.offset + member.type.size
    if struct.size > round_up(max(end, 1), struct.align):
        yield f"    unsigned char {PADDING_PREFIX}{end}[{struct.size - end}];"
