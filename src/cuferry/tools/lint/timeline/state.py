"""What is certain at one point of a function, and the mistakes that follow from it."""

from __future__ import annotations

from dataclasses import dataclass, field

from cuferry.tools.lint.flow.events import Event
from cuferry.tools.lint.flow.memory import Block, Path, Place, Pointer, Store, Stream, Value
from cuferry.tools.lint.flow.polynomials import ZERO, Number
from cuferry.tools.lint.source.tree import Node


@dataclass(eq=False)
class Mistake(Event):
    """`what` quotes the memory, and `cause` is the earlier code that makes this wrong."""

    rule: str
    what: str
    cause: Node
    subject: object
    """One subject is reported once."""
    detail: str = ""
    is_note: bool = False


DEFAULT_STREAM = Stream()


def are_unordered(a: Stream | None, b: Stream | None) -> bool:
    """None is a stream of unknown origin, which may be any other."""
    if a is None or b is None or a is b:
        return False
    if a.origin is b.origin and (a.stands_for_all or b.stands_for_all):
        return False
    return not (DEFAULT_STREAM in (a, b) and a.is_blocking and b.is_blocking)


@dataclass(frozen=True)
class Work:
    """A read or write by a kernel or a copy. Without a `size`, only its first byte is certain."""

    place: Place
    size: Number | None
    writes: bool
    stream: Stream | None = None
    by_kernel: bool = False
    in_every_element: bool = False
    is_conditional: bool = field(default=False, compare=False)
    """A branch started it, so a later condition may rule it out."""
    may_be_done: bool = field(default=False, compare=False)
    node: Node | None = field(default=None, compare=False)
    time: int = field(default=0, compare=False)

    def covers(self, place: Place) -> bool:
        start = self.place.first_element()
        if place.block is not start.block:
            return False
        *outer, _ = start.path
        for depth, (mine, theirs) in enumerate(zip(outer, place.path, strict=False)):
            if mine != theirs and not (depth == 0 and self.in_every_element):
                return False
        if len(place.path) < len(outer):
            return bool(place.path)
        step = place.path[len(outer)] if len(place.path) > len(outer) else ZERO
        distance = (step if isinstance(step, Number) else ZERO) - start.offset
        if distance == ZERO or (self.in_every_element and not outer):
            return True
        if self.size is None:
            return False
        if start.offset == ZERO and self.size == start.room:
            return True
        at, left = distance.constant, (self.size - distance).constant
        return left is not None and left > 0 and (at is None or at > 0)

    def conflicts(self, other: Work) -> bool:
        return (self.writes or other.writes) and (self.covers(other.place) or other.covers(self.place))


class State(Store):
    """A store that forgets whatever two paths disagree on."""

    def __init__(self, blocks: dict[Block, dict[Path, Value]] | None = None) -> None:
        super().__init__(blocks)
        self.freed: dict[Block, Node] = {}
        self.in_flight: tuple[Work, ...] = ()

    def copy(self) -> State:
        state = State(dict(self._blocks))
        state.freed, state.in_flight = dict(self.freed), self.in_flight
        return state

    def read_like(self, place: Place) -> None:
        return None

    def write(self, place: Place, value: Value) -> None:
        self.reinterpret(place)
        self.forget(place)
        self.remember(place, value)

    def joined(self, other: Store) -> State:
        assert isinstance(other, State)
        state = State()
        for block, cells in self._blocks.items():
            theirs = other._blocks.get(block, {})
            if agreed := cells if cells is theirs else {p: v for p, v in cells.items() if theirs.get(p) == v}:
                state._blocks[block] = agreed
        state.freed = {block: node for block, node in self.freed.items() if block in other.freed}
        state.in_flight = tuple(work for work in self.in_flight if work in other.in_flight)
        return state

    def forget_numbers_changed_since(self, before: State) -> None:
        for block, cells in self._blocks.items():
            if (old := before._blocks.get(block, {})) is not cells:
                self._blocks[block] = {
                    p: v for p, v in cells.items() if isinstance(v, Pointer) or old.get(p) == v
                }

    def forget_library_parts(self, place: Place) -> None:
        """The containers inside an object are copied deeply or emptied, whatever its raw pointers do."""
        for path, _ in list(self.inside(place)):
            if any(isinstance(step, str) for step in path):
                self.forget(Place(place.block, place.path + path))
