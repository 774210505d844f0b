"""What a file was seen to do. The rules read nothing else."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from cuferry.tools.lint.flow.memory import Block, Place, Pointer, Space, Value
from cuferry.tools.lint.flow.polynomials import ZERO, Factor, Number
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.tree import Node


@dataclass(frozen=True)
class Size:
    """An argument that should be a number of bytes, or of rows."""

    node: Node
    number: Number

    def __str__(self) -> str:
        return f"`{self.node.text}`"


@dataclass(frozen=True)
class Side:
    """The source or destination of a transfer. `claimed` is where the call says that it is."""

    node: Node
    pointer: Pointer
    role: str
    claimed: Space = Space.UNKNOWN
    pitch: Size | None = None
    by_symbol: bool = False

    def __str__(self) -> str:
        return f"`{self.text}`"

    @property
    def text(self) -> str:
        return self.node.uncast.text

    @property
    def block(self) -> Block:
        return self.pointer.block

    @property
    def element(self) -> CppType | None:
        return self.pointer.element.innermost if self.pointer.element else None


@dataclass(eq=False)
class Event:
    node: Node
    calls: tuple[Node, ...]
    """The calls and launches that led here, outermost first."""


@dataclass(eq=False)
class Sized(Event):
    """A call that takes a byte count. With a `height`, `size` is the width of a row."""

    sides: tuple[Side, ...]
    size: Size
    height: Size | None

    @property
    def elements(self) -> list[CppType]:
        """The element types that say how the bytes should be counted: not `void` or `char`."""
        typed = [side.element for side in self.sides if not side.pointer.as_bytes]
        return [element for element in typed if element and element.size > 1]


@dataclass(eq=False)
class Allocation(Sized):
    flags: Size | None = None


@dataclass(eq=False)
class Transfer(Sized):
    """A copy, with the destination first, or a memset, which has one side."""

    carried: frozenset[Space] = frozenset()
    """Where the pointers inside the source are known to lead."""
    value: Size | None = None
    """What a memset writes."""

    @property
    def crosses(self) -> bool:
        """Whether the bytes may go from the host to the device, or back."""
        claims = {side.claimed for side in self.sides}
        if claims == {Space.UNKNOWN}:
            return {side.block.space for side in self.sides} >= {Space.HOST, Space.DEVICE}
        return len(claims) == 2

    def other(self, side: Side) -> Side | None:
        return next((other for other in self.sides if other is not side), None)


@dataclass(eq=False)
class Free(Event):
    side: Side


@dataclass(eq=False)
class SymbolUse(Event):
    """The argument that names a device variable, where the overload takes the variable itself."""

    symbol: Node


@dataclass(eq=False)
class Configuration:
    grid: list[Number]
    block: list[Number]
    shared: Size
    memory: Block = field(default_factory=Block)
    """What `extern __shared__` names."""
    thread: Factor = field(default_factory=Factor)
    """threadIdx.x."""

    def indices(self) -> dict[str, Number]:
        sides = {f"blockDim.{axis}": side for axis, side in zip("xyz", self.block, strict=False)}
        return {"threadIdx.x": Number.of(self.thread), **sides}


@dataclass(eq=False)
class Launch(Event):
    arguments: list[tuple[Node, CppType]]
    """Each with the type of its parameter."""
    comparisons: set[tuple[Number, Number]] = field(default_factory=set)
    """The kernel's indices, each with a limit that it is compared with."""
    configuration: Configuration | None = None
    kernel: Node | None = None
    addresses: list[Value | None] | None = None
    """The array of arguments of cudaLaunchKernel and its kin, as far as the kernel reads it."""
    captured: dict[Block, CppType] = field(default_factory=dict)
    """The objects that a device lambda reaches through the `this` that it captured, each with its class."""

    @property
    def bounds(self) -> set[Number]:
        return {limit for _, limit in self.comparisons}


@dataclass(eq=False)
class VirtualCall(Event):
    """One in a kernel, on an object that the host made at `construction`."""

    launch: Launch
    construction: Node


@dataclass(eq=False)
class EarlyRead(Event):
    """`node` names a member without a value, in the initialiser of `member`."""

    member: Node


@dataclass(eq=False)
class Access(Event):
    """A read or write. `launch` is None on the host."""

    place: Place
    launch: Launch | None


@dataclass(eq=False)
class UncheckedUse(Event):
    """`node` is an allocation whose result nothing had looked at when `use` needed the memory."""

    use: Node


E = TypeVar("E", bound=Event)


@dataclass
class Trace:
    events: list[Event] = field(default_factory=list)
    counts: set[tuple[Number, frozenset[Hashable]]] = field(default_factory=set)
    compared: set[Number] = field(default_factory=set)
    """What the code tests for equality."""
    stored: dict[Node, list[Value | None]] = field(default_factory=lambda: defaultdict(list))
    """All that was put in each member and global variable. None is something unknown."""
    called: set[Node] = field(default_factory=set)
    """The functions that have a caller."""
    asks_about_pageable_access: bool = False
    tests_addresses: bool = False
    """The code turns a pointer into a number, and so may choose its way by the alignment."""

    def of(self, kind: type[E]) -> Iterator[E]:
        return (event for event in self.events if isinstance(event, kind))

    def note_count(self, number: Number) -> None:
        if not number.mentions_bytes and number.constant not in (0, 1):
            self.counts.add(_as_written(number))

    def is_count(self, number: Number) -> bool:
        """Whether the code uses this very number as a number of elements."""
        if number.mentions_bytes:
            return False
        if (factor := number.lone_factor) and any(value.mentions_bytes for value in self.held(factor)):
            return False
        if _as_written(number) in self.counts:
            return True
        if len(number.terms) != 1:
            return False
        ((product, coefficient),) = number.terms.items()
        counted = (f.is_count or (f.home and self._holds_count(f.home)) for f in product)
        return coefficient == 1 and bool(product) and all(counted)

    def is_extent(self, number: Number) -> bool:
        """Whether the number is a count, or one factor of a count, as `w` is of `w * h`."""
        if number.mentions_bytes or number.constant in (0, 1):
            return False
        if number.constant is not None:
            return any(number.literals and number.literals <= literals for _, literals in self.counts)
        is_name = number.lone_factor is not None
        return self.is_count(number) or (is_name and any(count.divided(number) for count, _ in self.counts))

    def source(self, block: Block) -> Block:
        """The block, or one that stands for it, if its member or global only ever gets one kind of memory."""
        values = [value for value in self.stored.get(block.home, ()) if value != ZERO] if block.home else []
        blocks = [value.block for value in values if isinstance(value, Pointer)]
        agree = len(blocks) == len(values) and len({other.space for other in blocks}) == 1
        return blocks[0] if agree and block.space is Space.UNKNOWN else block

    def held(self, factor: Factor) -> list[Number]:
        """All that the member or global behind a factor is given apart from 0, if all of that is known."""
        values = [value for value in self.stored.get(factor.home, ()) if value != ZERO] if factor.home else []
        numbers = [value for value in values if isinstance(value, Number)]
        return numbers if len(numbers) == len(values) else []

    def _holds_count(self, home: Node) -> bool:
        given = [value for value in self.stored.get(home, ()) if isinstance(value, Number)]
        if any(value.mentions_bytes for value in given):
            return False
        read = (number.lone_factor for number, _ in self.counts)
        return any(_as_written(v) in self.counts for v in given) or any(f and f.home is home for f in read)


def _as_written(number: Number) -> tuple[Number, frozenset[Hashable]]:
    return number, frozenset() if number.constant is None else number.literals
