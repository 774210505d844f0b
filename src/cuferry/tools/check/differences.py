"""Compare a struct as two compilers have it."""

from __future__ import annotations

import functools
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from cuferry.compile.includes import is_installed
from cuferry.reflect.translate import MEMBER_POINTER
from cuferry.types.enumerators import clash
from cuferry.types.tree import (
    Array,
    Columns,
    Enum,
    Growable,
    Matrix,
    Member,
    Opaque,
    Pointer,
    Scalar,
    Span,
    Struct,
    Type,
    Vector,
    children,
)

Kind = Literal["member", "type", "offset", "size", "align", "vtable"]


class Pair(NamedTuple):
    host: Struct
    device: Struct


@dataclass(frozen=True)
class Step:
    """A member of both structs of a pair, or of one. `indirect` is set if it points to what comes next."""

    pair: Pair
    name: str
    indirect: bool = False

    @property
    def members(self) -> tuple[Member | None, Member | None]:
        return self.pair.host.member(self.name), self.pair.device.member(self.name)

    @property
    def member(self) -> Member:
        ours, theirs = self.members
        found = ours or theirs
        assert found is not None
        return found


@dataclass(frozen=True)
class Difference:
    """It lies in `pair`, which the steps `through` lead to: in its member `name`, or else in the whole."""

    kind: Kind
    pair: Pair
    name: str | None = None
    through: tuple[Step, ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.through, Step(self.pair, self.name)) if self.name else self.through


class Leaves(NamedTuple):
    """What is left of two types without the arrays, pointers and views that both have."""

    host: Type
    device: Type
    indirect: bool


def leaves(host: Type, device: Type) -> Leaves:
    indirect = False
    while _same_container(host, device):
        indirect |= not isinstance(host, Array)
        (host,), (device,) = children(host), children(device)
    return Leaves(host, device, indirect)


def as_struct(type: Type) -> Struct:
    """A vector type as its components, and any other as a struct of one member."""
    return type if isinstance(type, Struct) else _wrapped(type, type.align, str(type))


@functools.cache
def _wrapped(type: Type, align: int, name: str) -> Struct:
    """Arrays are equal whatever their alignment and name, so those are part of the key."""
    members: tuple[Member, ...] = (Member("value", type, 0),)
    if isinstance(type, Vector):
        members = tuple(Member("xyzw"[at], type.element, at * type.element.size) for at in range(type.count))
    return Struct(name, members, type.size, align)


class Comparison:
    """Remembers each pair, as many structs may hold the same one."""

    def __init__(self) -> None:
        self._own: dict[Pair, Difference | None] = {}
        self._inner: dict[Pair, list[tuple[Step, Pair]]] = {}

    def first(self, root: Pair) -> Difference | None:
        """The first difference in the bytes of `root`, else in the nearest struct that it points to."""
        for pair, through in self.reached(root):
            if (not through or through[-1].indirect) and (found := self.own(pair)):
                return replace(found, through=(*through, *found.through))
        return None

    def reached(self, root: Pair) -> Iterator[tuple[Pair, tuple[Step, ...]]]:
        """The pairs that `root` holds or points to, nearest first, with the way to each."""
        seen = {(root, True)}
        pending: deque[tuple[Pair, tuple[Step, ...]]] = deque([(root, ())])
        while pending:
            pair, through = pending.popleft()
            yield pair, through
            for step, inner in self.inner(pair):
                if (inner, step.indirect) not in seen:
                    seen.add((inner, step.indirect))
                    pending.append((inner, (*through, step)))

    def inner(self, pair: Pair) -> list[tuple[Step, Pair]]:
        if pair not in self._inner:
            found = []
            for ours, theirs in shared_members(pair):
                ends = leaves(ours.type, theirs.type)
                if structs := self.as_structs(ends):
                    found.append((Step(pair, ours.name, ends.indirect), structs))
            self._inner[pair] = found
        return self._inner[pair]

    def own(self, pair: Pair) -> Difference | None:
        """The first difference in the bytes of the struct itself."""
        if pair not in self._own:
            self._own[pair] = self._compare(pair)
        return self._own[pair]

    def as_structs(self, ends: Leaves) -> Pair | None:
        """One of CUDA's vector types counts as a struct where the other side has its own."""
        if {type(ends.host), type(ends.device)} in ({Struct}, {Struct, Vector}):
            return Pair(as_struct(ends.host), as_struct(ends.device))
        return None

    def differs_in_type(self, ours: Member, theirs: Member) -> bool:
        """Whether two members' types differ in a way that no pair of structs accounts for."""
        ends = leaves(ours.type, theirs.type)
        if (ours.bits and ours.bits[1]) != (theirs.bits and theirs.bits[1]):
            return True
        return self.as_structs(ends) is None and not _same_leaf(ends)

    def _compare(self, pair: Pair) -> Difference | None:
        host, device = pair
        if host.polymorphic != device.polymorphic:
            return Difference("vtable", pair)
        found = [(member.offset, Difference("member", pair, member.name)) for member in lone_members(pair)]
        held = {step.name: (step, inner) for step, inner in self.inner(pair) if not step.indirect}
        for ours, theirs in shared_members(pair):
            at = min(ours.offset, theirs.offset)
            if self.differs_in_type(ours, theirs):
                found.append((at, Difference("type", pair, ours.name)))
            elif (ours.offset, ours.bits) != (theirs.offset, theirs.bits):
                found.append((at, Difference("offset", pair, ours.name)))
            elif ours.name in held:
                step, inner = held[ours.name]
                # An inner struct's alignment matters here only if it moves something.
                if (inside := self.own(inner)) and inside.kind != "align":
                    found.append((at, replace(inside, through=(step, *inside.through))))
        if found:
            return min(found, key=lambda entry: entry[0])[1]
        if host.size != device.size:
            return Difference("size", pair)
        return Difference("align", pair) if host.align != device.align else None


def shared_members(pair: Pair) -> list[tuple[Member, Member]]:
    theirs = {member.name: member for member in pair.device.members}
    return [(ours, theirs[ours.name]) for ours in pair.host.members if ours.name in theirs]


def lone_members(pair: Pair) -> list[Member]:
    """The members that only one side has, less a library's other names for the same bytes, as glm has."""
    shared = [ours for ours, _ in shared_members(pair)]
    names = {member.name for member in shared}
    lone = [member for struct in pair for member in struct.members if member.name not in names]
    if is_installed(pair.host.file or "") or pair.host.name.startswith("glm::"):
        starts = {member.offset for member in shared}
        return [member for member in lone if member.offset not in starts]
    return lone


def _same_container(host: Type, device: Type) -> bool:
    if isinstance(host, Array) and isinstance(device, Array):
        return (host.shape, host.order) == (device.shape, device.order)
    return type(host) is type(device) and isinstance(host, Pointer | Span | Matrix | Columns | Growable)


def _same_leaf(ends: Leaves) -> bool:
    host, device = ends.host, ends.device
    if ends.indirect and any(isinstance(end, Opaque) and not end.size for end in (host, device)):
        return True  # Nothing can be read through a pointer to void, or to an undefined struct.
    if host.size != device.size:
        return False
    match host, device:
        case Enum(), Enum():
            return clash(host, device) is None
        case Vector(), Vector():
            return host.element == device.element
        case (Scalar(kind="complex"), Vector(element=part, count=2)) | (
            Vector(element=part, count=2),
            Scalar(kind="complex"),
        ):
            return part.kind == "float"
        case Opaque(), Opaque():
            return _unscoped(host.name) == _unscoped(device.name)
        case Opaque(name=name), Scalar():
            return name == MEMBER_POINTER  # nvcc describes it as a number.
    return host == device


def _unscoped(name: str) -> str:
    """nvcc moves what is in an anonymous namespace to another scope."""
    return re.sub(r"\w+::", "", name)
