"""Blocks of memory, pointers into them, and what is known to be stored there."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum

from cuferry.tools.lint.flow.polynomials import ZERO, Number, unknown
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.tree import Node


class Space(Enum):
    UNKNOWN = "unknown"
    HOST = "host"
    DEVICE = "device"
    SYMBOL = "a __device__ or __constant__ variable"
    SHARED = "managed or pinned, which both sides can reach"


@dataclass(frozen=True)
class Rows:
    """The shape of a pitched allocation. `width` and `pitch` are in bytes."""

    width: Number
    height: Number
    pitch: Number


@dataclass(eq=False)
class Block:
    """One variable or allocation, or whatever an unknown pointer points to."""

    space: Space = Space.UNKNOWN
    origin: Node | None = None
    """The declaration or the call that made it."""
    rows: Rows | None = None
    home: Node | None = None
    """The member or global variable that an unknown pointer was read from."""
    method: Node | None = None
    """The method that was run on its own, with this as its object."""
    is_static: bool = False
    has_bare_size: bool = False
    """It was allocated with no `sizeof`, so a kernel may show that the size counts elements."""
    is_empty: bool = False
    """It is the data of a container that was never given a length."""
    is_row: bool = False
    """It is the data of one container in an array of them."""
    is_vtable: bool = False

    @property
    def provenance(self) -> str:
        """Where it came from, in brackets, to follow a noun."""
        if self.origin is None:
            return ""
        name, line = self.origin.name, self.origin.whereabouts
        if not self.origin.is_expression:
            return f" (`{name}`, declared on {line})"
        return f" (from `{self.origin.text if name in ('', 'data', 'operator[]') else name}` on {line})"


@dataclass(eq=False)
class Stream(Block):
    """A stream whose making was seen. A blocking one takes turns with the default stream."""

    is_blocking: bool = True
    stands_for_all: bool = False
    """It was read from a member or a global, and may be any stream that its origin made."""


Step = Node | str | Number
"""A member, a hidden part of a container, or an offset in bytes into an array."""
Path = tuple[Step, ...]
VTABLE = "vtable"
"""The hidden part of an object that the host constructed with `new`. It leads to that expression."""


@dataclass(frozen=True)
class Place:
    """Where an object is. `room` is the size of the array or variable that `offset` counts from."""

    block: Block
    path: Path = ()
    room: Number | None = field(default=None, compare=False)

    @property
    def in_array(self) -> bool:
        return bool(self.path) and isinstance(self.path[-1], Number)

    @property
    def offset(self) -> Number:
        last = self.path[-1] if self.path else None
        return last if isinstance(last, Number) else ZERO

    @property
    def home(self) -> Node | None:
        """The member or global variable that this is."""
        if self.path:
            return self.path[-1] if isinstance(self.path[-1], Node) else None
        return self.block.origin if self.block.is_static else None

    def member(self, step: Node | str, room: Number | None = None) -> Place:
        return Place(self.block, (*self.path, step), room)

    def moved(self, distance: Number) -> Place:
        if self.in_array:
            return Place(self.block, (*self.path[:-1], self.offset + distance), self.room)
        return self if distance == ZERO else Place(self.block, (*self.path, distance), self.room)

    def first_element(self) -> Place:
        return self if self.in_array else Place(self.block, (*self.path, ZERO), self.room)


@dataclass(frozen=True)
class Pointer:
    """`element` outlives a cast to `void*` or `char*`; the latter sets `as_bytes`."""

    place: Place
    element: CppType | None = field(default=None, compare=False)
    as_bytes: bool = field(default=False, compare=False)

    @staticmethod
    def into(block: Block, element: CppType | None = None, room: Number | None = None) -> Pointer:
        return Pointer(Place(block, (ZERO,), room)).cast(element)

    @property
    def block(self) -> Block:
        return self.place.block

    def cast(self, element: CppType | None) -> Pointer:
        if element is None or element.is_void:
            return self
        if element.size == 1 and self.element and self.element.size > 1:
            return Pointer(self.place, self.element, as_bytes=True)
        return Pointer(self.place, element)

    def blurred(self) -> Pointer:
        """Some pointer to the same kind of memory."""
        return replace(self, place=Place(Block(self.block.space, self.block.origin), (ZERO,)))


Value = Number | Pointer
"""A null or uninitialised pointer is ZERO."""


def either(a: Value, b: Value) -> Value | None:
    """What is true of a value that may be `a` or `b`; None if nothing is."""
    if a == b:
        return a
    if isinstance(a, Number) and isinstance(b, Number):
        return unknown(a, b)
    if isinstance(a, Number) or isinstance(b, Number):
        return b if a == ZERO else a if b == ZERO else None
    if str(a.element) != str(b.element):
        a = Pointer(a.place)
    if a.block is b.block:
        return replace(a, place=Place(a.block, (unknown(a.place.offset, b.place.offset),)))
    return a.blurred() if a.block.space is b.block.space else None


class Store:
    """The values known at one point of a function. Copies share a block's cells until one writes."""

    def __init__(self, blocks: dict[Block, dict[Path, Value]] | None = None) -> None:
        self._blocks = blocks or {}

    def copy(self) -> Store:
        return Store(dict(self._blocks))

    def read(self, place: Place) -> Value | None:
        return self._blocks.get(place.block, {}).get(place.path)

    def read_like(self, place: Place) -> Pointer | None:
        """What `rows[j]` must be like, given what was stored in `rows[i]`."""
        cells = self._blocks.get(place.block, {})
        similar = [v for path, v in cells.items() if isinstance(v, Pointer) and _may_alias(path, place.path)]
        if len({pointer.block.space for pointer in similar}) != 1:
            return None
        like = similar[0].blurred()
        if vtable := self.read(similar[0].place.member(VTABLE)):
            self.remember(like.place.member(VTABLE), vtable)
        return like

    def remember(self, place: Place, value: Value) -> None:
        self._blocks[place.block] = {**self._blocks.get(place.block, {}), place.path: value}

    def write(self, place: Place, value: Value) -> None:
        self.reinterpret(place)
        cells = {}
        for path, old in self._blocks.get(place.block, {}).items():
            if not _may_alias(path, place.path):
                cells[path] = old
            elif isinstance(old, Pointer):
                cells[path] = either(old, value) or Pointer.into(Block())
        self._blocks[place.block] = {**cells, place.path: value}

    def inside(self, place: Place) -> Iterator[tuple[Path, Value]]:
        """The cells of the object at `place`, by their paths from there."""
        depth = len(place.path)
        for path, value in self._blocks.get(place.block, {}).items():
            if path[:depth] == place.path:
                yield path[depth:], value

    def assign(self, target: Place, source: Place) -> None:
        cells = list(self.inside(source))
        self.forget(target)
        copied = {target.path + path: value for path, value in cells}
        self._blocks[target.block] = {**self._blocks.get(target.block, {}), **copied}

    def forget(self, place: Place) -> None:
        if cells := self._blocks.get(place.block):
            depth = len(place.path)
            self._blocks[place.block] = {
                p: v for p, v in cells.items() if not _may_alias(p[:depth], place.path)
            }

    def obscure(self, place: Place) -> None:
        """Forget an object's values, but not that its pointers have been set."""
        pointers = [path for path, value in self.inside(place) if isinstance(value, Pointer)]
        self.forget(place)
        for path in pointers:
            self.remember(Place(place.block, place.path + path), Pointer.into(Block()))

    def obscure_member(self, member: Node) -> None:
        """The member was set in an object of unknown origin, which may be any that is known."""
        for block, cells in list(self._blocks.items()):
            for path in cells if block.space is not Space.UNKNOWN else ():
                if path[-1:] == (member,):
                    self.obscure(Place(block, path))

    def reinterpret(self, place: Place) -> None:
        """A number or a pointer goes to an offset. If structs are there, it may land on any member."""
        if not place.in_array:
            return
        whole = whole_array(place)
        if any(isinstance(step, Node) for path, _ in self.inside(whole) for step in path[:2]):
            self.obscure(whole)

    def drop(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._blocks.pop(block, None)

    def drop_where(self, test: Callable[[Block], bool]) -> None:
        self.drop(list(filter(test, self._blocks)))

    def reachable(self, start: Iterable[Place]) -> set[Block]:
        """The blocks that pointers stored at these places lead to, at any depth."""
        found: set[Block] = set()
        pending = list(start)
        while pending:
            for _, value in self.inside(pending.pop()):
                if isinstance(value, Pointer) and value.block not in found:
                    found.add(value.block)
                    pending.append(Place(value.block))
        return found

    def joined(self, other: Store) -> Store:
        """What holds whichever of the two paths was taken."""
        blocks = {}
        for block, cells in self._blocks.items():
            theirs = other._blocks.get(block)
            if theirs is cells:
                blocks[block] = cells
            elif theirs:
                pairs = (
                    (path, either(value, theirs[path])) for path, value in cells.items() if path in theirs
                )
                blocks[block] = {path: value for path, value in pairs if value is not None}
        return Store(blocks)

    def adopt_pointers(self, other: Store) -> None:
        """Take the pointers that `other` has in array elements and allocations, where none is known here."""
        for block, cells in other._blocks.items():
            if cells is not self._blocks.get(block):
                for path, value in cells.items():
                    place = Place(block, path)
                    indexed = any(isinstance(step, Number) and step.constant is None for step in path)
                    allocated = path[-1:] == ("data",) or bool(block.origin and block.origin.is_expression)
                    if (indexed or allocated) and isinstance(value, Pointer) and self.read(place) is None:
                        self.remember(place, value)


def join(stores: Iterable[Store | None]) -> Store | None:
    """None stands for a point that cannot be reached."""
    result = None
    for store in stores:
        if store is not None:
            result = store if result is None else result.joined(store)
    return result


def whole_array(place: Place) -> Place:
    return Place(place.block, place.path[:-1]) if place.in_array else place


def _may_alias(a: Path, b: Path) -> bool:
    return len(a) == len(b) and all(itertools.starmap(_may_equal, zip(a, b, strict=True)))


def _may_equal(a: Step, b: Step) -> bool:
    if isinstance(a, Number) and isinstance(b, Number):
        return a.constant is None or b.constant is None or a.constant == b.constant
    return a == b
