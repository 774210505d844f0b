"""Read the structs that some types reach."""

from __future__ import annotations

import shlex
from collections import deque
from collections.abc import Collection, Mapping

from ..errors import ArgumentError
from ..toolchain.clang import AccessSpecifier, Cursor, CursorKind, Type, TypeKind
from . import library
from .choices import Choice, Choices
from .library import anchored, bare_name, name_of, template_name
from .members import CannotCopy, TypeReader, takes_count
from .records import Field, Group, Record, Refusal


class Reader:
    """`marked` names the structs that the source already calls CUFERRY_PLAIN, and `aliases` maps the name
    of a struct to the one that the user gave it.
    """

    def __init__(self, choices: Choices, marked: Collection[str], aliases: Mapping[str, str]) -> None:
        self.records: dict[str, Record] = {}
        self.refusals: list[Refusal] = []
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
        if library.is_unnamed(name):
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

    def _refuse(self, at: Cursor, rule: str, message: str, fix: str) -> None:
        file = at.location.file
        self.refusals.append(Refusal(file.name if file else "", at.location.line, rule, message, fix))

    def _struct(self, record: Record, type: Type) -> None:
        cursor = type.get_declaration()
        vouched = self._choice(record) is not None
        if method := library.virtual_method(type):
            message = (
                f"{record.name} has a vtable, which is the host's, because `{method.spelling}` is virtual."
            )
            fix = (
                "Move its data into a struct with no virtual functions, or --skip the members that reach it."
            )
            self._refuse(method, "vtable", message, fix)
            return
        if vouched and _owns_memory(type):
            raise ArgumentError(
                f"--plain {record.name}: it has a container or a destructor, so it is not plain."
            )
        in_library = cursor.location.is_in_system_header or template_name(type).startswith("thrust::")
        hides = any(part.access_specifier != AccessSpecifier.PUBLIC for part in _parts(type))
        closed = in_library and hides and library.only_numbers(type) and not _owns_memory(type)
        if vouched or closed or record.name in self._marked:
            record.sealed = True
            return

        record.union = cursor.kind == CursorKind.UNION_DECL
        record.aligned = _has_alignas(cursor)
        record.declared_parts = len(_parts(type))
        for base in type.get_bases():
            self._base(record, base)
        record.parts = self._members(record, type, type, 0, record.union)
        inherits = any(_has_data(base.type.get_canonical()) for base in type.get_bases())
        record.bindable &= not (inherits or record.skipped or record.union) and bool(record.parts)
        record.needs_view |= bool(record.skipped)
        _note_special_methods(record, type)

    def _base(self, record: Record, base: Cursor) -> None:
        type = base.type.get_canonical()
        short = type.get_declaration().spelling
        choice = self._choice(record, short)
        if base.is_virtual_base():
            message = f"{record.name} has a vtable, which is the host's, because its base {short} is virtual."
            self._refuse(base, "vtable", message, "Inherit without `virtual`.")
        elif (choice and choice.action == "skip") or template_name(type) == "std::enable_shared_from_this":
            record.skipped.append(short)
        elif not _has_data(type) and library.virtual_method(type) is None:
            record.needs_view |= _forbids_copies(type)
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
            if _is_anonymous(cursor) and cursor.access_specifier == AccessSpecifier.PUBLIC:
                union = member.get_declaration().kind == CursorKind.UNION_DECL
                inner = self._members(record, whole, member, offset, shared or union)
                parts += [Group("union" if union else "struct", inner)] if inner else []
                record.bindable = False
            elif cursor.spelling:
                name = next(iter(_names(member)), "") if _is_anonymous(cursor) else cursor.spelling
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
        element = library.without_extents(type)
        if cursor.access_specifier != AccessSpecifier.PUBLIC:
            vouch = f"Pass --plain {shlex.quote(record.name)} to copy the whole struct as bytes"
            first = vouch if library.only_numbers(whole) else "Make it public"
            raise CannotCopy("private-member", "it is private", f"{first}, or pass --skip {{}}.")

        field = Field(cursor.spelling, offset, name_of(type), bare_name(element), library.extents(type))
        declared = f"decltype({anchored(record.name)}::{field.name})"
        if library.is_unnamed(field.type) or _is_hidden_enum(element):
            self._unnamed.setdefault(
                field.element, f"std::remove_cv_t<std::remove_all_extents_t<{declared}>>"
            )
            field.type, field.element = declared, self._unnamed[field.element]
        field.is_number = library.is_number(element)
        field.bits = cursor.get_bitfield_width() if cursor.is_bitfield() else None
        field.align = min(record.align, offset & -offset or record.align) if _has_alignas(cursor) else None

        if choice and choice.action == "opaque":
            if _owns_memory(type) or type.kind in (TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE):
                reason = f"the bytes of a {field.type} are of no use to a kernel"
                raise CannotCopy("unsupported-type", reason, "Pass --skip {} in place of --opaque.")
            field.opaque = not field.bits
            return field
        if shared and not library.only_numbers(type):
            fix = "Take it out of the union, or pass --opaque {} to copy its bytes as they are."
            raise CannotCopy("union", "it is in a union, so it may not hold a value", fix)
        if choice:
            if not takes_count(type):
                raise ArgumentError(f"--count {choice}: {field.name} is {field.type}, which takes no count.")
            field.count = choice.expression(self._integers_of(record, whole))
        self._read_type(record, type, counted=choice is not None)
        return field

    def _read_type(self, record: Record, type: Type, *, counted: bool = False) -> None:
        types = TypeReader(record, self._reach)
        types.read(type, counted=counted)
        self.uses_eigen |= types.uses_eigen

    def _integers_of(self, record: Record, type: Type) -> set[str]:
        """The members, inherited ones too, that a count can name."""
        found: set[str] = set()
        for part in _parts(type):
            member = part.type.get_canonical()
            is_base = part.kind == CursorKind.CXX_BASE_SPECIFIER
            choice = self._choice(record, member.get_declaration().spelling if is_base else part.spelling)
            if part.access_specifier != AccessSpecifier.PUBLIC or (choice and choice.action == "skip"):
                continue
            if is_base or _is_anonymous(part):
                found |= self._integers_of(Record(bare_name(member), 0, 1) if is_base else record, member)
            elif member.kind in library.INTEGERS:
                found.add(part.spelling)
        return found

    def _refuse_part(self, record: Record, at: Cursor, name: str, what: str, problem: CannotCopy) -> None:
        flag = shlex.quote(f"{record.name}.{name}")
        self._refuse(
            at, problem.rule, f"{what} cannot be copied: {problem.reason}.", problem.fix.replace("{}", flag)
        )


def _parts(type: Type) -> list[Cursor]:
    return [
        *type.get_bases(),
        *(field for field in type.get_fields() if field.spelling or _is_anonymous(field)),
    ]


def _names(type: Type) -> list[str]:
    return [field.spelling for field in type.get_fields() if field.spelling]


def _is_anonymous(field: Cursor) -> bool:
    type = field.type.get_canonical()
    return bool(type.kind == TypeKind.RECORD and type.get_declaration().is_anonymous_record_decl())


def _is_hidden_enum(type: Type) -> bool:
    hidden = (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED)
    return bool(type.kind == TypeKind.ENUM and type.get_declaration().access_specifier in hidden)


def _has_data(type: Type) -> bool:
    return any(True for _ in type.get_fields()) or any(
        _has_data(base.type.get_canonical()) for base in type.get_bases()
    )


def _has_alignas(cursor: Cursor) -> bool:
    return any(child.kind == CursorKind.ALIGNED_ATTR for child in cursor.get_children())


def _has_destructor(type: Type) -> bool:
    return any(
        method.kind == CursorKind.DESTRUCTOR
        and (not method.is_default_method() or method.access_specifier != AccessSpecifier.PUBLIC)
        for method in type.get_methods()
    )


def _forbids_copies(type: Type) -> bool:
    methods = list(type.get_methods())
    copies = [method for method in methods if method.is_copy_constructor()]
    if not copies:
        return any(m.is_move_constructor() or m.is_move_assignment_operator_method() for m in methods)
    return all(m.is_deleted_method() or m.access_specifier == AccessSpecifier.PRIVATE for m in copies)


def _owns_memory(type: Type) -> bool:
    type = library.without_extents(type)
    if type.kind != TypeKind.RECORD:
        return False
    return _has_destructor(type) or any(_owns_memory(part.type.get_canonical()) for part in _parts(type))


def _note_special_methods(record: Record, type: Type) -> None:
    """A kernel's parameter is copied and destroyed on the host, where an owner would free device memory."""
    copies = any(m.is_copy_constructor() and not m.is_default_method() for m in type.get_methods())
    manages = (copies or _has_destructor(type)) and not library.only_numbers(type)
    record.needs_view |= manages or _forbids_copies(type)
    record.memberwise |= _has_destructor(type)
