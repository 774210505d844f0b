"""Where memory begins and ends, and uses of it outside that time."""

from cuferry.tools.lint.flow.events import Trace
from cuferry.tools.lint.flow.machine import Result
from cuferry.tools.lint.flow.memory import Block, Place, Pointer, Space
from cuferry.tools.lint.flow.polynomials import ZERO, Number
from cuferry.tools.lint.source.tree import Kind, Node
from cuferry.tools.lint.timeline.control import NULLS, Control
from cuferry.tools.lint.timeline.state import Mistake

_DEVICE = ("cudaMalloc", "cudaMallocPitch", "cudaMallocAsync", "cudaMallocFromPoolAsync", "cuMemAlloc_v2")
_PINNED = ("cudaMallocHost", "cudaHostAlloc", "cuMemAllocHost_v2", "cuMemHostAlloc")
ALLOCATORS = {
    **dict.fromkeys(_DEVICE, (Space.DEVICE, "cudaFree")),
    **dict.fromkeys(("cudaMallocManaged", "cuMemAllocManaged"), (Space.SHARED, "cudaFree")),
    **dict.fromkeys(_PINNED, (Space.SHARED, "cudaFreeHost")),
    **dict.fromkeys(("cudaMallocArray", "cudaMalloc3DArray"), (Space.DEVICE, "cudaFreeArray")),
}
# Each with the deallocator that it can stand for.
DEALLOCATORS = {
    **dict.fromkeys(("cudaFree", "cudaFreeAsync", "cuMemFree_v2"), "cudaFree"),
    **dict.fromkeys(("cudaFreeHost", "cuMemFreeHost"), "cudaFreeHost"),
    "cudaFreeArray": "cudaFreeArray",
    "free": "free",
}


class Unset(Block):
    """What an uninitialised pointer points to."""


class Null(Block):
    """What a null pointer points to."""


class Allocations(Control):
    def __init__(self, first_run: Trace) -> None:
        super().__init__()
        self._first_run = first_run
        self._guards_at: dict[Block, int] = {}
        self._lost = 0
        self._of_other_objects: set[Node | None] = set()
        self.allocated: dict[Block, Number | None] = {}
        self.on_this_device: set[Block] = set()
        """What cudaDeviceReset is sure to free."""
        self.copies: dict[Block, Mistake] = {}
        """Memory that a default copy gave a second owner, and what to report if that does harm."""
        self.stored_in_container: set[Block] = set()
        self.destroyed: set[Block] = set()
        self.destructors = 0

    def source(self, block: Block) -> Block:
        """The block, or one like it if its member or global is only ever given memory of one allocator."""
        values = [v for v in self._first_run.stored.get(block.home, ()) if v != ZERO] if block.home else []
        blocks = [value.block for value in values if isinstance(value, Pointer)]
        kinds = {(other.space, _deallocator(other)) for other in blocks}
        return blocks[0] if len(blocks) == len(values) and len(kinds) == 1 else block

    def pointer(self, node: Node) -> Pointer:
        value = self.value(node)
        if isinstance(value, Pointer):
            return value
        return Pointer.into(Null(origin=node) if value == ZERO else Block(), node.uncast.type.target)

    def _trusted_home(self, place: Place) -> Node | None:
        """A member that only ever gets pinned or managed memory has such memory in any object."""
        own = super()._trusted_home(place)
        if own or not place.home or self.source(Block(home=place.home)).space is not Space.SHARED:
            return own
        self._of_other_objects.add(place.home)
        return place.home

    def lose_sight(self) -> None:
        super().lose_sight()
        self.on_this_device.clear()

    def declare(self, node: Node) -> None:
        super().declare(node)
        if node.type.is_pointer and not node.initializer and node.target in self.frame.variables:
            self.store.remember(self.variable(node.target), Pointer.into(Unset(origin=node)))

    def peek_pointer(self, node: Node) -> Pointer:
        kept = self.store, self.reachable
        self.store, self.reachable = self.store.copy(), False
        pointer = self.pointer(node)
        self.store, self.reachable = kept
        return pointer

    def address(self, node: Node) -> Pointer:
        """An address that the runtime writes to and does not keep."""
        exposed = set(self.exposed)
        pointer = self.pointer(node)
        self.exposed = exposed
        return pointer

    def _static(self, declaration: Node) -> Place:
        is_new = declaration not in self._statics
        place = super()._static(declaration)
        if is_new and self.has_seen_all and self.frames[0].function.name == "main" and not self.launch:
            is_plain = declaration.type.is_pointer and not declaration.qualifiers
            start = declaration.initializer
            is_null = start.uncast.kind in NULLS if start else declaration.cursor.is_definition()
            # The constructor of a global object may have set it before `main`.
            if is_plain and is_null and all(v == ZERO for v in self._first_run.stored.get(declaration, ())):
                self.store.remember(place, ZERO)
        return place

    def need(self, block: Block, node: Node, what: str) -> None:
        """`node` reads or writes the memory."""
        if block in self.store.freed:
            self._ended(block, node, "use-after-free", what)
        elif isinstance(block, Unset | Null) and block.origin:
            state = "null" if isinstance(block, Null) else "uninitialised"
            subject = block.origin.uncast.target or block
            self.report(Mistake(node, self.calls, "never-allocated", what, block.origin, subject, state))

    def allocate(self, node: Node, name: str, size: Number | None) -> None:
        written = node.arguments[0].uncast
        out = self.address(written)
        held = written.type.target
        cannot_hold = held and held.is_number and (held.is_float or 1 < held.size < 8)
        if isinstance(out.block, Unset | Null) or (cannot_hold and out.block.space is Space.UNKNOWN):
            self.report(Mistake(node, self.calls, "allocation-without-address", written.text, node, node))
            self.escape(self._quietly(written))
        elif (copy := _lost_copy(written, self.frame.function)) and (
            self.frame.call or copy.kind == Kind.VAR_DECL
        ):
            advice = (
                f"Declare the loop's variable as a reference: `auto& {copy.name}`."
                if copy.kind == Kind.VAR_DECL
                else "Take the parameter by reference, or return the pointer."
            )
            what = written.operands[0].text
            self.report(Mistake(node, (), "allocation-through-copy", what, copy, node, advice))
            self._lost += 1
        block = Block(ALLOCATORS[name][0], node)
        self._guards_at[block], self.allocated[block] = self.guards, size
        self.on_this_device.add(block)
        element = held.target if held and held.is_pointer else None
        Control.write(self, out.place, Pointer.into(block, element, size))

    def release(self, node: Node, pointer: Pointer, what: str, deallocator: str) -> None:
        block, source = pointer.block, self.source(pointer.block)
        right = _deallocator(source)
        if deallocator != "free" or right not in (None, "free"):
            # A condition that came after the allocation may be what tells the kinds of memory apart.
            is_certain = (
                self.guards <= self._guards_at.get(block, 0) and block.home not in self._of_other_objects
            )
            if block in self.store.freed:
                self._ended(block, node, "double-free", what)
            elif isinstance(block, Unset):
                self.need(block, node, what)
            elif (
                right
                and source.origin
                and is_certain
                and (advice := _advice(pointer, source, right, deallocator))
            ):
                self.report(Mistake(node, self.calls, "mismatched-free", what, source.origin, node, advice))
                return
        if isinstance(block, Unset | Null) or pointer.place.path != (ZERO,):
            return
        if self.destructors:
            self.destroyed.add(block)
            if block in self.stored_in_container and deallocator != "free":
                self.report(self.copies[block])
        self.store.freed.setdefault(block, node)

    def _ended(self, block: Block, node: Node, rule: str, what: str) -> None:
        if block in self.copies and (self.destructors or block in self.destroyed):
            self.report(self.copies[block])
            return
        cause = self.store.freed[block]
        if cause.name == "cudaDeviceReset":
            # A free after the reset only returns an error.
            if rule == "double-free":
                return
        elif block.origin is cause or not (cause.kind == Kind.CXX_DELETE_EXPR or cause.name in DEALLOCATORS):
            rule = "dangling-pointer" if rule == "use-after-free" else rule
        self.report(Mistake(node, self.calls, rule, what, cause, block))

    def _helper(self, node: Node, callee: Node, arguments: list[Node], this: Pointer | None) -> Result:
        lost = self._lost
        result = super()._helper(node, callee, arguments, this)
        if self._lost > lost:
            # The cause has been reported, so the caller's pointer is not.
            for name in (inner for argument in arguments for inner in argument.walk()):
                if name.kind in (Kind.DECL_REF_EXPR, Kind.MEMBER_REF_EXPR):
                    self.escape(self._quietly(name))
        return result

    def _unary(self, node: Node, operand: Node) -> Result:
        result = super()._unary(node, operand)
        if node.operator == "&" and isinstance(result, Pointer) and not operand.type.is_number:
            self.exposed.add(result.block)
        return result

    def _other(self, node: Node) -> Result:
        if node.kind != Kind.CXX_DELETE_EXPR or not node.operands or self.launch:
            return super()._other(node)
        operand = node.operands[0]
        kind = operand.type.target
        if kind and (kind.has_method("operator delete") or kind.has_method("operator delete[]")):
            self.escape(self.pointer(operand).place)
        else:
            self.release(node, self.pointer(operand), operand.uncast.text, "free")
        return ZERO


def _deallocator(block: Block) -> str | None:
    """`free` stands for every way in which ordinary host memory ends."""
    if block.origin is None:
        return None
    if block.origin.is_expression and block.origin.name in ALLOCATORS:
        return ALLOCATORS[block.origin.name][1]
    if block.space is Space.DEVICE and block.origin.name == "data":
        return "its container"
    return "free" if block.space is Space.HOST or block.origin.name in ("malloc", "calloc") else None


def _advice(pointer: Pointer, source: Block, right: str, used: str) -> str:
    """What to do instead, or nothing if the call is right."""
    assert source.origin
    if right == used:
        return (
            "Pass the pointer that the allocation gave, with no offset."
            if pointer.place.offset.constant
            else ""
        )
    if right in DEALLOCATORS and right != "free":
        return f"Use `{right}`."
    if source.origin.kind == Kind.CXX_NEW_EXPR:
        return "Use `delete`, or `delete[]` for an array."
    return (
        "Use `free`."
        if source.origin.name.endswith("alloc")
        else "Remove the call: this memory frees itself."
    )


def _lost_copy(address: Node, function: Node) -> Node | None:
    """The by-value parameter or range variable of `&copy`, if its memory is at most filled, then lost."""
    if address.kind != Kind.UNARY_OPERATOR or address.operator != "&" or not function.body:
        return None
    named = address.operands[0].bare
    while named.kind == Kind.MEMBER_REF_EXPR and named.operands and named.operands[0].type.is_record:
        if named.target is None or named.target.type.is_reference:
            return None
        named = named.operands[0].bare
    copy = named.target if named.kind == Kind.DECL_REF_EXPR else None
    if copy is None or copy.type.is_reference:
        return None
    if copy not in function.parameters and copy not in function.range_variables:
        return None
    nodes = list(function.body.walk())
    calls = (n for n in nodes if n.kind == Kind.CALL_EXPR and n.arguments)
    filled = [
        n.arguments[0]
        for n in calls
        if n.name in ALLOCATORS or n.name.startswith(("cudaMemcpy", "cudaMemset"))
    ]
    harmless = {(n.position, n.spelled_at) for first in filled for n in first.walk()}
    sizes = (n for n in nodes if n.kind in (Kind.MEMBER_REF_EXPR, Kind.CXX_UNARY_EXPR) and n.type.is_number)
    harmless |= {(n.position, n.spelled_at) for size in sizes for n in size.walk()}
    uses = (n for n in nodes if n.kind == Kind.DECL_REF_EXPR and n.target is copy)
    return copy if all((use.position, use.spelled_at) in harmless for use in uses) else None
