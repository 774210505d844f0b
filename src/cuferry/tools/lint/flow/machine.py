"""The state of one symbolic run: its variables, memory and call stack."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from cuferry.tools.lint.flow.events import Access, Event, Launch, Trace, UncheckedUse
from cuferry.tools.lint.flow.memory import Block, Place, Pointer, Space, Store, Value, whole_array
from cuferry.tools.lint.flow.polynomials import ZERO, Arithmetic, Factor, Number, size_of, unknown
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.device_pass import device_pass
from cuferry.tools.lint.source.tree import Kind, Node

Result = Value | Place
"""What an expression gives. An lvalue, and any object of a class, is a Place."""

_NAMES_BYTES = re.compile(r"bytes|byte_?(size|count|len)", re.IGNORECASE)


@dataclass
class Frame:
    function: Node
    call: Node | None = None
    this: Pointer | None = None
    variables: dict[Node, Place] = field(default_factory=dict)
    returns: list[tuple[Store, Result | None]] = field(default_factory=list)
    in_doubt: bool = False
    """The code runs only in some mode, which may rule out the arguments of this call."""


class Machine(ABC):
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.store = Store()
        self.reachable = True
        self.frames: list[Frame] = []
        self.launch: Launch | None = None
        self.arithmetic = Arithmetic()
        self.statuses: dict[Factor, Block] = {}
        self.unchecked: dict[Block, Node] = {}
        """Allocations whose status nothing has read, and the call whose result it was."""
        self.limits: dict[Number, Number] = {}
        """Indices, and what they were compared with."""
        self.indices: dict[str, Number] = {}
        """threadIdx.x and its kin."""
        self.kernels: dict[Block, Node] = {}
        """What pointers to functions, and handles, stand for."""
        self._statics: dict[Node, Place] = {}

    @abstractmethod
    def evaluate(self, node: Node) -> Result: ...

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def calls(self) -> tuple[Node, ...]:
        return tuple(frame.call for frame in self.frames if frame.call)

    def emit(self, event: Event) -> None:
        if self.reachable and not any(frame.in_doubt for frame in self.frames[1:]):
            self.trace.events.append(event)

    def value(self, node: Node) -> Value:
        return self.load(self.evaluate(node), node)

    def number(self, node: Node) -> Number:
        value = self.value(node)
        return value if isinstance(value, Number) else unknown()

    def pointer(self, node: Node) -> Pointer:
        value = self.value(node)
        return value if isinstance(value, Pointer) else Pointer.into(Block(), node.uncast.type.target)

    def place(self, node: Node) -> Place:
        return self.materialize(self.evaluate(node))

    def materialize(self, result: Result) -> Place:
        if isinstance(result, Place):
            return result
        place = self.temporary()
        self.store.remember(place, result)
        return place

    def temporary(self, origin: Node | None = None, room: Number | None = None) -> Place:
        return Place(Block(Space.UNKNOWN if self.launch else Space.HOST, origin), (), room)

    def anything(self, kind: CppType, name: str = "", home: Node | None = None) -> Value:
        """A value about which only its type is known."""
        if kind.is_pointer or kind.is_array:
            return Pointer.into(Block(home=home), kind.target)
        return Number.of(Factor(in_bytes=bool(_NAMES_BYTES.search(name)), home=home))

    def handle(self, kernel: Node | None) -> Pointer:
        pointer = Pointer.into(Block())
        if kernel:
            self.kernels[pointer.block] = kernel
        return pointer

    def load(self, result: Result, node: Node) -> Value:
        """The value of an expression that gave `result`."""
        if not isinstance(result, Place):
            return result
        node = node.bare
        kind = node.type
        if kind.is_array and not node.is_array_parameter:
            return Pointer(result.first_element(), kind.target)
        self.touch(result, node)
        value = self.store.read(result)
        if value is None:
            value = self.store.read_like(result) if kind.is_pointer else None
            home = self._trusted_home(result) if kind.is_pointer else result.home
            value = value or self.anything(kind, node.name, home)
            self.store.remember(result, value)
        if isinstance(value, Pointer):
            return value.cast(kind.target)
        if self.unchecked:
            for status in value.factors & self.statuses.keys():
                self.unchecked.pop(self.statuses[status], None)
        return value

    def write(self, place: Place, value: Value) -> None:
        if place.home:
            self.trace.stored[place.home].append(value)
        if place.home and isinstance(value, Pointer) and self._may_be_any(place.block):
            self.store.obscure_member(place.home)
        self.store.write(place, value)

    def _may_be_any(self, block: Block) -> bool:
        """Whether a block may be one that the run knows by another name. The caller's `this` is older."""
        return block.space is Space.UNKNOWN and not self.launch and not block.method

    def initialize(self, place: Place, kind: CppType, node: Node) -> Value | None:
        """Give the object at `place` the value of `node`."""
        result = self.evaluate(node)
        if isinstance(result, Place) and (
            kind.is_record or (kind.is_array and node.bare.kind == Kind.INIT_LIST_EXPR)
        ):
            self.store.assign(place, result)
            return None
        value = self.load(result, node)
        self.write(place, value)
        return value

    def touch(self, place: Place, node: Node) -> None:
        """Record a read or write, where it could matter."""
        block = place.block
        self.use(block, node)
        if self.launch:
            shape = self.launch.configuration
            matters = block.space is not Space.UNKNOWN or (shape is not None and block is shape.memory)
            matters |= block in self.launch.captured
        else:
            matters = block.space in (Space.DEVICE, Space.SYMBOL)
        if matters or block.home:
            self.emit(Access(node, self.calls, place, self.launch))

    def use(self, block: Block, node: Node) -> None:
        if call := self.unchecked.pop(block, None):
            self.trace.events.append(UncheckedUse(call, (), (*self.calls, node)[0]))

    def escape(self, place: Place) -> None:
        """Forget an object, and all that it leads to, which unseen code may change."""
        place = whole_array(place)
        if place.home:
            self.trace.stored[place.home].append(None)
        self.forget_contents(place)
        self.store.forget(place)

    def forget_contents(self, place: Place) -> None:
        """Forget all that an object leads to, but not the object itself."""
        self.store.drop(self.store.reachable([place]))

    def lend_elements(self, place: Place, kind: CppType) -> None:
        """An array or a container hands out its elements, and writes to them are not followed."""
        held = place if kind.is_array else place.member("data")
        data = None if kind.is_array else self.store.read(held)
        elements = whole_array(data.place if isinstance(data, Pointer) else held)
        self.forget_contents(elements)
        self.store.obscure(elements)

    def lend(self, reference: CppType, node: Node) -> None:
        """Bind a reference member. Writes through it are not followed, so they may have happened."""
        place = self.place(node)
        if reference.target and not reference.target.is_const:
            self.escape(place)

    def variable(self, declaration: Node) -> Place:
        if declaration.is_static:
            return self._static(declaration)
        # A lambda's variables belong to a frame further out.
        frame = next((frame for frame in reversed(self.frames) if declaration in frame.variables), None)
        if frame is None:
            return self.frame.variables.setdefault(declaration, Place(Block()))
        place = frame.variables[declaration]
        if self.launch and frame is not self.frame and place.block.space is Space.HOST:
            captured = self.frame.variables[declaration] = self.temporary()
            self.store.assign(captured, place)
            return captured
        return place

    def constants(self) -> list[Place]:
        """The `__constant__` variables, which hold in a kernel whatever the host last sent."""
        return [place for declaration, place in self._statics.items() if declaration.is_constant_memory]

    def _static(self, declaration: Node) -> Place:
        kind, qualifiers = declaration.type, declaration.qualifiers
        is_constant = (kind.is_number and kind.is_const) and declaration.initializer
        if self.launch and (not is_constant or device_pass(declaration.tree).changes(declaration)):
            shape = self.launch.configuration if "shared" in qualifiers and not kind.size else None
            place = Place(shape.memory if shape else Block())
            if declaration.is_constant_memory and declaration in self._statics:
                self.store.assign(place, self._statics[declaration])
            return place
        if declaration not in self._statics:
            space = Space.SHARED if "managed" in qualifiers else Space.SYMBOL if qualifiers else Space.HOST
            if kind.is_reference or is_constant:
                space = Space.UNKNOWN
            room = None if kind.is_reference else size_of(kind)
            self._statics[declaration] = Place(Block(space, declaration, is_static=True), (), room)
        place = self._statics[declaration]
        if is_constant and declaration.initializer and self.store.read(place) is None:
            # The placeholder ends the recursion of `const int n = n`.
            self.store.remember(place, ZERO)
            known = declaration.initializer.constant
            value = self.number(declaration.initializer)
            self.store.remember(place, value if known in (None, value.constant) else Number.of(known or 0))
        return place

    def _trusted_home(self, place: Place) -> Node | None:
        """One struct often describes host and device data in turn, so only `this` and globals count."""
        this = self.frames[0].this
        own = this is not None and place.block is this.block and len(place.path) == 2
        return place.home if own or (place.block.is_static and not place.path) else None
