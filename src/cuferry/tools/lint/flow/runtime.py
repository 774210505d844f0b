"""What the functions of the CUDA runtime and the C library do to memory."""

import re
from dataclasses import replace

from cuferry.tools.lint.flow.events import Allocation, Free, Side, Size, SymbolUse, Transfer
from cuferry.tools.lint.flow.expressions import Expressions
from cuferry.tools.lint.flow.machine import Result
from cuferry.tools.lint.flow.memory import Block, Place, Pointer, Rows, Space, Stream, whole_array
from cuferry.tools.lint.flow.polynomials import ZERO, Factor, Number, Pitch, unknown
from cuferry.tools.lint.source.tree import Kind, Node

# The leading parameters of each function. An Async form has the same ones.
_TRANSFERS = {
    "cudaMemcpy": "dst src size kind",
    "cudaMemcpyPeer": "dst _ src _ size",
    "cudaMemcpy2D": "dst dst_pitch src src_pitch size height kind",
    "cudaMemcpy2DToArray": "_ _ _ src src_pitch size height kind",
    "cudaMemcpy2DFromArray": "dst dst_pitch _ _ _ size height kind",
    "cudaMemcpyToArray": "_ _ _ src size kind",
    "cudaMemcpyFromArray": "dst _ _ _ size kind",
    "cudaMemcpyToSymbol": "dst_symbol src size offset kind",
    "cudaMemcpyFromSymbol": "dst src_symbol size offset kind",
    "cudaMemset": "dst value size",
    "cudaMemset2D": "dst dst_pitch value size height",
}
_ALLOCATIONS = {
    "cudaMalloc": (Space.DEVICE, "out size"),
    "cudaMallocFromPool": (Space.UNKNOWN, "out size"),
    "cudaMallocPitch": (Space.DEVICE, "out pitch size height"),
    "cudaMallocManaged": (Space.SHARED, "out size flags"),
    "cudaMallocHost": (Space.SHARED, "out size"),
    "cudaHostAlloc": (Space.SHARED, "out size"),
}
# cudaMemcpyKind, as the spaces of the destination and the source.
_DIRECTIONS = {
    0: (Space.HOST, Space.HOST),
    1: (Space.DEVICE, Space.HOST),
    2: (Space.HOST, Space.DEVICE),
    3: (Space.DEVICE, Space.DEVICE),
}
_HOST_ALLOCATIONS = {"malloc": (0,), "calloc": (0, 1), "realloc": (1,), "aligned_alloc": (1,), "alloca": (0,)}
_PINS = {"cudaHostRegister", "cuMemHostRegister_v2", "cudaMemAdvise", "cudaMemPrefetchAsync"}
_NON_BLOCKING = 1
_FREES = {"cudaFree", "cudaFreeHost"}
_EXITS = {"exit", "_exit", "_Exit", "quick_exit", "abort", "terminate", "__assert_fail"}


def call(machine: Expressions, node: Node, callee: Node) -> Result | None:
    """The result of a call, or None, with nothing evaluated, if the function is not one of these."""
    name = re.sub(r"(Async)?(_pt(ds|sz))?$", "", callee.name)
    arguments = node.arguments
    if callee.name in _EXITS:
        machine.reachable = False
        return unknown()
    if machine.launch:
        return None
    if name in _TRANSFERS and len(arguments) >= len(_TRANSFERS[name].split()):
        _transfer(machine, node, callee, _named(_TRANSFERS[name], arguments))
    elif name in _ALLOCATIONS and len(arguments) >= len(_ALLOCATIONS[name][1].split()):
        space, names = _ALLOCATIONS[name]
        return _allocate(machine, node, space, _named(names, arguments))
    elif name in _HOST_ALLOCATIONS and len(arguments) > max(_HOST_ALLOCATIONS[name]):
        size = Number.of(1)
        for index in _HOST_ALLOCATIONS[name]:
            size *= machine.number(arguments[index])
        if unit := size.unit:
            machine.trace.note_count(size.without(unit))
        return Pointer.into(Block(Space.HOST, node), None, size)
    elif name in ("cudaGetSymbolAddress", "cudaGetSymbolSize") and len(arguments) == 2:
        out, symbol = machine.pointer(arguments[0]), _symbol(machine, node, callee, arguments[1])
        address = Pointer.into(Block(Space.DEVICE, node), None, symbol.place.room)
        machine.write(out.place, address if name == "cudaGetSymbolAddress" else unknown())
    elif callee.name in _PINS and arguments:
        block = machine.pointer(arguments[0]).block
        if block.space in (Space.HOST, Space.UNKNOWN):
            block.space = Space.SHARED
            if block.home:
                machine.trace.stored[block.home].append(None)
    elif name.startswith("cudaStreamCreate") and arguments:
        machine.write(machine.pointer(arguments[0]).place, new_stream(machine, node))
    elif name in _FREES and arguments:
        machine.emit(Free(node, machine.calls, Side(arguments[0], machine.pointer(arguments[0]), "argument")))
    elif name in ("cudaGetLastError", "cudaPeekAtLastError"):
        machine.unchecked.clear()
    else:
        return None
    return unknown()


def new_stream(machine: Expressions, call: Node) -> Pointer:
    flags = machine.number(call.arguments[1]).constant if call.arguments[1:] else 0
    return Pointer.into(
        Block() if flags is None else Stream(origin=call, is_blocking=not flags & _NON_BLOCKING)
    )


def _named(names: str, arguments: list[Node]) -> dict[str, Node]:
    return {name: argument for name, argument in zip(names.split(), arguments, strict=False) if name != "_"}


def _size(machine: Expressions, node: Node | None) -> Size | None:
    return Size(node, machine.number(node)) if node else None


def _allocate(machine: Expressions, node: Node, space: Space, arguments: dict[str, Node]) -> Number:
    out_node = arguments["out"].uncast
    out = machine.pointer(out_node)
    size = Size(arguments["size"], machine.number(arguments["size"]))
    height, room = _size(machine, arguments.get("height")), size.number
    block = Block(space, node)
    if height:
        pitch = Number.of(Pitch(in_bytes=True))
        machine.write(machine.pointer(arguments["pitch"]).place, pitch)
        block.rows, room = Rows(size.number, height.number, pitch), pitch * height.number
    element = out.element.target if out.element and out.element.is_pointer else None
    block.has_bare_size = bool(element and element.size > 1 and not room.mentions_bytes)
    pointer = Pointer.into(block, element, room)
    machine.touch(out.place, out_node)
    machine.write(out.place, pointer)
    named = out_node.operands[0] if out_node.kind == Kind.UNARY_OPERATOR else out_node
    side = Side(named, pointer, "allocation")
    flags = _size(machine, arguments.get("flags"))
    machine.emit(Allocation(node, machine.calls, (side,), size, height, flags))
    status = Factor()
    machine.statuses[status] = block
    return Number.of(status)


def _transfer(machine: Expressions, node: Node, callee: Node, arguments: dict[str, Node]) -> None:
    kind = machine.number(arguments["kind"]).constant if "kind" in arguments else 3
    claims = _DIRECTIONS.get(-1 if kind is None else kind, (Space.UNKNOWN, Space.UNKNOWN))
    sides = []
    for key, role, claimed in zip(("dst", "src"), ("destination", "source"), claims, strict=True):
        if symbol := arguments.get(f"{key}_symbol"):
            pointer = _symbol(machine, node, callee, symbol)
            pointer = replace(pointer, place=pointer.place.moved(machine.number(arguments["offset"])))
            sides.append(Side(symbol, pointer, role, claimed, by_symbol=True))
        elif key in arguments:
            pitch = _size(machine, arguments.get(f"{key}_pitch"))
            sides.append(Side(arguments[key], machine.pointer(arguments[key]), role, claimed, pitch))
    size = Size(arguments["size"], machine.number(arguments["size"]))
    height = _size(machine, arguments.get("height"))
    carried = machine.store.reachable([whole_array(sides[-1].pointer.place)])
    spaces = frozenset(block.space for block in carried)
    value = _size(machine, arguments.get("value"))
    machine.emit(Transfer(node, machine.calls, tuple(sides), size, height, spaces, value))
    for side in sides:
        machine.use(side.block, node)
    if sides[0].role == "destination":
        if height:
            # With a struct's size as the pitch, this sets one member of every element.
            machine.store.obscure(Place(sides[0].block))
        _overwrite(machine, sides[0].pointer, sides[1].pointer if len(sides) == 2 else None, size.number)


def _overwrite(machine: Expressions, target: Pointer, source: Pointer | None, size: Number) -> None:
    """Pointers inside the data cross with it, so a kernel can be seen to follow one back to the host."""
    if target.place.home:
        machine.trace.stored[target.place.home].append(None)
    if source and source.element and size.constant == source.element.size:
        if target.as_bytes or str(target.element) != str(source.element):
            machine.store.obscure(whole_array(target.place))
        elif not source.element.is_record:
            machine.store.reinterpret(target.place)
        machine.store.assign(target.place, source.place)
    elif source and all(side.place.in_array and side.place.offset == ZERO for side in (target, source)):
        machine.store.assign(whole_array(target.place), whole_array(source.place))
    else:
        machine.store.forget(whole_array(target.place))
    if target.place.offset.constant is None or target.block.space is Space.UNKNOWN:
        # This may be the copy that mends pointers which an earlier one carried over.
        machine.store.drop_where(lambda block: block.space is Space.DEVICE and block is not target.block)


def _symbol(machine: Expressions, node: Node, callee: Node, argument: Node) -> Pointer:
    """The C++ overload takes the variable itself, and the C one its address."""
    if not any(parameter.type.is_reference for parameter in callee.parameters):
        return machine.pointer(argument)
    machine.emit(SymbolUse(node, machine.calls, argument))
    result = machine.evaluate(argument)
    if not isinstance(result, Place) or result.block.space is Space.HOST:
        return Pointer.into(Block())
    kind = argument.bare.type
    return Pointer(result.first_element() if kind.is_array else result, kind)
