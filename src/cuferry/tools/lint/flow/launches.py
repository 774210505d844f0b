"""How a kernel is launched: its shape, its shared memory, and the array of its arguments' addresses."""

import os
import re

from cuferry.tools.lint.flow.events import Configuration, Size
from cuferry.tools.lint.flow.expressions import Expressions
from cuferry.tools.lint.flow.memory import Place, Pointer
from cuferry.tools.lint.flow.polynomials import ZERO, Number, unknown
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.tree import Kind, Node

# The position of the array of addresses among each function's arguments.
LAUNCHERS = {
    "cudaLaunchKernel": 3,
    "cudaLaunchCooperativeKernel": 3,
    "cuLaunchKernel": 9,
    "cuLaunchCooperativeKernel": 9,
}


def record(machine: Expressions, kind: CppType, arguments: list[Node]) -> Place:
    """A struct of CUDA's, such as `dim3`, whose members are these arguments."""
    place = machine.temporary()
    for member, argument in zip(kind.fields, arguments, strict=True):
        machine.store.remember(place.member(argument.tree.declaration(member)), machine.value(argument))
    return place


def configuration(machine: Expressions, node: Node) -> Configuration | None:
    """That of a `<<<>>>`, or of a call to one of the launchers."""
    arguments = node.arguments
    if LAUNCHERS.get(node.name) == 9:
        numbers = [machine.number(argument) for argument in arguments[1:7]]
        return Configuration(numbers[:3], numbers[3:], Size(arguments[7], machine.number(arguments[7])))
    if node.name == "cudaLaunchKernelEx":
        return _given_by(machine, arguments[0])
    if node.name in LAUNCHERS:
        parts = [*arguments[1:3], *arguments[4:5]]
    else:
        parts = [part for call in node.operands[1:2] for part in call.arguments[:3]]
    if len(parts) < 3:
        return None
    grid, block, shared = parts
    return Configuration(_shape(machine, grid), _shape(machine, block), Size(shared, machine.number(shared)))


def kernel_of(machine: Expressions, node: Node) -> Node | None:
    """The kernel that an expression names, or that a pointer or a `CUfunction` is known to stand for."""
    name = node.uncast
    name = name.operands[0].bare if name.kind == Kind.UNARY_OPERATOR and name.operator == "&" else name
    if name.kind == Kind.DECL_REF_EXPR and name.target and "global" in name.target.qualifiers:
        return name.target
    return machine.kernels.get(machine.pointer(node).block)


def look_up(machine: Expressions, node: Node) -> Number | None:
    """The calls that give a `CUfunction` for a kernel of this file. None for any other."""
    arguments = node.arguments
    if node.name in ("cudaGetFuncBySymbol", "cudaGetKernel") and len(arguments) == 2:
        kernel = kernel_of(machine, arguments[1])
    elif node.name in ("cuModuleGetFunction", "cuLibraryGetKernel") and len(arguments) == 3:
        kernel = _kernel_named(arguments[2].uncast)
    else:
        return None
    machine.write(machine.pointer(arguments[0]).place, machine.handle(kernel))
    return unknown()


def is_virtual_call(call: Node, method: Node) -> bool:
    """Whether the call reads the vtable, which it need not for a qualified name or anything `final`."""
    member = call.operands[0].bare if call.operands else call
    if not method.cursor.is_virtual_method() or any(c.kind == Kind.TYPE_REF for c in member.children):
        return False
    kinds = [operand.bare.type for operand in member.operands]
    classes = [(kind.target or kind).declaration for kind in kinds if (kind.target or kind).is_record]
    return not any(
        child.kind == Kind.CXX_FINAL_ATTR
        for cursor in (method.cursor, *classes)
        for child in cursor.get_children()
    )


def may_misalign(machine: Expressions, place: Place) -> bool:
    """Whether an argument holds a pointer into the middle of a buffer, or to bytes that a kernel divides."""
    pointers = (value for _, value in machine.store.inside(place) if isinstance(value, Pointer))
    return any(
        pointer.block.origin
        and (pointer.place.offset != ZERO or not pointer.element or pointer.element.size < 2)
        for pointer in pointers
    )


def _given_by(machine: Expressions, address: Node) -> Configuration | None:
    """What a `cudaLaunchConfig_t` holds."""
    config = machine.pointer(address)
    members = [address.tree.declaration(member) for member in config.element.fields] if config.element else []
    if len(members) < 3:
        return None
    grid, block = (axes(machine, config.place.member(member), member) for member in members[:2])
    shared = machine.store.read(config.place.member(members[2]))
    return Configuration(grid, block, Size(address, shared if isinstance(shared, Number) else unknown()))


def _shape(machine: Expressions, node: Node) -> list[Number]:
    return axes(machine, machine.place(node), node)


def axes(machine: Expressions, place: Place, node: Node) -> list[Number]:
    """The sides of a `dim3`. An unknown one is remembered, so that a copy has the same."""
    sides = []
    for axis in (place.member(node.tree.declaration(field)) for field in node.type.fields):
        known = machine.store.read(axis)
        sides.append(known if isinstance(known, Number) else unknown())
        machine.store.remember(axis, sides[-1])
    return sides


def _kernel_named(name: Node) -> Node | None:
    if name.kind != Kind.STRING_LITERAL or not (word := re.fullmatch(r'"(\w+)"', name.name)):
        return None
    definitions = name.tree.definitions({os.path.realpath(name.tree.file), *name.tree.included()})
    kernels = {node for node in definitions if node.name == word[1] and "global" in node.qualifiers}
    return kernels.pop() if len(kernels) == 1 else None
