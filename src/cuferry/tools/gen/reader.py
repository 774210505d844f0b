"""Read the structs that some types reach."""

from __future__ import annotations

import re
import shlex
from collections import deque
from collections.abc import Collection, Mapping

from cuferry.errors import ArgumentError
from cuferry.reflect.clang import AccessSpecifier, Cursor, CursorKind, Type, TypeKind

from ..findings import Finding, Level, shown
from . import cpp_types, declarations
from .choices import Choice, Choices
from .cpp_types import anchored, bare_name, name_of, template_name
from .members import CannotCopy, TypeReader, takes_count
from .records import Field, Group, Record

_COUNT_WORD = re.compile(r"^(number(of)?|num|n)|(count|size|length|len)$")


class Reader:
    """`marked` names the structs that the source already calls CUFERRY_PLAIN, and `aliases` maps the name
    of a struct to the one that the user gave it.
    """

    def __init__(self, choices: Choices, marked: Collection[str], aliases: Mapping[str, str]) -> None:
        self.records: dict[str, Record] = {}
        self.findings: list[Finding] = []
        self.uninstantiated: list[str] = []
        self.uses_eigen = False
        self._choices, self._marked, self._aliases = choices, marked, aliases
        self._pending: deque[tuple[Record, Type]] = deque()
        self._unnamed: dict[str, str] = {}

    def read(self, name: str, type: Type) -> None:
        types = TypeReader(Record(name, 0, 1), self._reach)
        try:
            types.read(type, "container")
        except CannotCopy as problem:
            raise ArgumentError(f"--type {name} cannot be copied: {problem.reason}.") from None
        self.uses_eigen |= types.uses_eigen
        while self._pending:
            self._struct(*self._pending.popleft())

    def _reach(self, type: Type) -> str:
        name = self._unnamed.get(bare_name(type), bare_name(type))
        if cpp_types.is_unnamed(name):
            raise CannotCopy("unsupported-type", "its type has no name", "Name the type, or pass --skip {}.")
        if name not in self.records:
            self.records[name] = Record(name, type.get_size(), type.get_align())
            if type.get_size() < 0:
                self.uninstantiated.append(name)
            else:
                self._pending.append((self.records[name], type))
        return name

    def _choice(self, record: Record, member: str = "") -> Choice | None:
        return self._choices.find({record.name, self._aliases.get(record.name, record.name)}, member)

    def _report(self, at: Cursor, rule: str, message: str, fix: str, level: Level = "error") -> None:
        file = shown(at.location.file.name) if at.location.file else ""
        self.findings.append(Finding(file, at.location.line, rule, message, fix, level))

    def _struct(self, record: Record, type: Type) -> None:
        cursor = type.get_declaration()
        vouched = self._choice(record) is not None
        if method := cpp_types.virtual_method(type):
            message = (
                f"{record.name} has a vtable, which is the host's, because `{method.spelling}` is virtual."
            )
            fix = (
                "Move its data into a struct with no virtual functions, or --skip the members that reach it."
            )
            self._report(method, "vtable", message, fix)
            return
        if vouched and declarations.owns_memory(type):
            raise ArgumentError(
                f"--plain {record.name}: it has a container or a destructor, so it is not plain."
            )
        if vouched or declarations.is_library_value(type) or record.name in self._marked:
            record.sealed = True
            return

        record.union = cursor.kind == CursorKind.UNION_DECL
        record.aligned = declarations.has_alignas(cursor)
        record.declared_parts = len(declarations.parts_of(type))
        for base in type.get_bases():
            self._base(record, base)
        record.parts = self._members(record, type, type, 0, record.union)
        inherits = any(declarations.has_data(base.type.get_canonical()) for base in type.get_bases())
        record.bindable &= not (inherits or record.skipped or record.union) and bool(record.parts)
        record.needs_view |= bool(record.skipped)
        _note_special_methods(record, type)

    def _base(self, record: Record, base: Cursor) -> None:
        type = base.type.get_canonical()
        short = type.get_declaration().spelling
        choice = self._choice(record, short)
        if base.is_virtual_base():
            message = f"{record.name} has a vtable, which is the host's, because its base {short} is virtual."
            self._report(base, "vtable", message, "Inherit without `virtual`.")
        elif (choice and choice.action == "skip") or template_name(type) == "std::enable_shared_from_this":
            record.skipped.append(short)
        elif not declarations.has_data(type) and cpp_types.virtual_method(type) is None:
            record.needs_view |= declarations.forbids_copies(type)
        else:
            try:
                if base.access_specifier != AccessSpecifier.PUBLIC:
                    raise CannotCopy(
                        "private-member", "it is not public", "Make it public, or pass --skip {}."
                    )
                self._read_type(record, type)
                record.bases.append(bare_name(type))
            except CannotCopy as problem:
                self._refuse_part(record, base, short, f"{record.name}'s base {name_of(type)}", problem)

    def _members(
        self, record: Record, whole: Type, type: Type, start: int, shared: bool
    ) -> list[Field | Group]:
        """The members of `type`: `whole`, or an anonymous part of it. In a union they are `shared`."""
        parts: list[Field | Group] = []
        for cursor in type.get_fields():
            member = cursor.type.get_canonical()
            offset = start + cursor.get_field_offsetof() // 8
            if declarations.is_anonymous(cursor) and cursor.access_specifier == AccessSpecifier.PUBLIC:
                union = member.get_declaration().kind == CursorKind.UNION_DECL
                inner = self._members(record, whole, member, offset, shared or union)
                parts += [Group("union" if union else "struct", inner)] if inner else []
                record.bindable = False
            elif cursor.spelling:
                name = (
                    next(iter(declarations.member_names(member)), "")
                    if declarations.is_anonymous(cursor)
                    else cursor.spelling
                )
                choice = self._choice(record, name)
                if choice and choice.action == "skip":
                    record.skipped.append(name)
                    continue
                try:
                    parts.append(self._field(record, whole, cursor, offset, choice, shared))
                except CannotCopy as problem:
                    self._refuse_part(record, cursor, name, f"{record.name}.{name}", problem)
        return parts

    def _field(
        self, record: Record, whole: Type, cursor: Cursor, offset: int, choice: Choice | None, shared: bool
    ) -> Field:
        type = cursor.type.get_canonical()
        element = cpp_types.without_extents(type)
        if cursor.access_specifier != AccessSpecifier.PUBLIC:
            vouch = f"Pass --plain {shlex.quote(record.name)} to copy the whole struct as bytes"
            first = vouch if cpp_types.only_numbers(whole) else "Make it public"
            raise CannotCopy("private-member", "it is private", f"{first}, or pass --skip {{}}.")

        field = Field(cursor.spelling, offset, name_of(type), bare_name(element), cpp_types.extents(type))
        declared = f"decltype({anchored(record.name)}::{field.name})"
        if cpp_types.is_unnamed(field.type) or declarations.is_hidden_enum(element):
            self._unnamed.setdefault(
                field.element, f"std::remove_cv_t<std::remove_all_extents_t<{declared}>>"
            )
            field.type, field.element = declared, self._unnamed[field.element]
        field.is_number = cpp_types.is_number(element)
        field.bits = cursor.get_bitfield_width() if cursor.is_bitfield() else None
        field.align = (
            min(record.align, offset & -offset or record.align) if declarations.has_alignas(cursor) else None
        )

        if choice and choice.action == "opaque":
            if declarations.owns_memory(type) or type.kind in (
                TypeKind.LVALUEREFERENCE,
                TypeKind.RVALUEREFERENCE,
            ):
                reason = f"the bytes of a {field.type} are of no use to a kernel"
                raise CannotCopy("unsupported-type", reason, "Pass --skip {} in place of --opaque.")
            field.opaque = not field.bits
            return field
        if shared and not cpp_types.only_numbers(type):
            fix = "Take it out of the union, or pass --opaque {} to copy its bytes as they are."
            raise CannotCopy("union", "it is in a union, so it may not hold a value", fix)
        if choice:
            if not takes_count(type):
                raise ArgumentError(f"--count {choice}: {field.name} is {field.type}, which takes no count.")
            field.count = choice.expression(self._integers_of(record, whole))
        self._read_type(record, type, counted=choice is not None)
        if not choice and type.kind == TypeKind.POINTER:
            self._note_likely_array(record, whole, cursor)
        return field

    def _note_likely_array(self, record: Record, whole: Type, pointer: Cursor) -> None:
        """A pointer to a struct is followed to one object, which would quietly cut an array short."""
        name, target = pointer.spelling, bare_name(pointer.type.get_canonical().get_pointee())
        own = {_squeezed(name), _squeezed(name).removesuffix("s")}
        plural = name.rstrip("_").endswith(("s", "data", "array", "list"))
        for count in sorted(self._integers_of(record, whole)):
            about = _COUNT_WORD.sub("", _squeezed(count), 1)
            if about != _squeezed(count) and (about in own or (not about and plural)):
                path = f"{record.name}.{name}"
                message = f"{path} is followed to one {target}, but `{count}` looks like its length."
                fix = f"Pass --count {shlex.quote(path)}={count}, or =1 if there is only one."
                self._report(pointer, "likely-array", message, fix, "note")
                return

    def _read_type(self, record: Record, type: Type, *, counted: bool = False) -> None:
        types = TypeReader(record, self._reach)
        types.read(type, counted=counted)
        self.uses_eigen |= types.uses_eigen

    def _integers_of(self, record: Record, type: Type) -> set[str]:
        """The members, inherited ones too, that a count can name."""
        found: set[str] = set()
        for part in declarations.parts_of(type):
            member = part.type.get_canonical()
            is_base = part.kind == CursorKind.CXX_BASE_SPECIFIER
            choice = self._choice(record, member.get_declaration().spelling if is_base else part.spelling)
            if part.access_specifier != AccessSpecifier.PUBLIC or (choice and choice.action == "skip"):
                continue
            if is_base or declarations.is_anonymous(part):
                found |= self._integers_of(Record(bare_name(member), 0, 1) if is_base else record, member)
            elif member.kind in cpp_types.INTEGERS:
                found.add(part.spelling)
        return found

    def _refuse_part(self, record: Record, at: Cursor, name: str, what: str, problem: CannotCopy) -> None:
        flag = shlex.quote(f"{record.name}.{name}")
        self._report(
            at, problem.rule, f"{what} cannot be copied: {problem.reason}.", problem.fix.replace("{}", flag)
        )


def _squeezed(name: str) -> str:
    return name.lower().removeprefix("m_").replace("_", "")


def _note_special_methods(record: Record, type: Type) -> None:
    """A kernel's parameter is copied and destroyed on the host, where an owner would free device memory."""
    copies = any(m.is_copy_constructor() and not m.is_default_method() for m in type.get_methods())
    manages = (copies or declarations.has_destructor(type)) and not cpp_types.only_numbers(type)
    record.needs_view |= manages or declarations.forbids_copies(type)
    record.has_destructor = not declarations.is_trivially_destructible(type)
    record.memberwise |= record.has_destructor
