"""Compiles types into the nodes that the native walks run."""

from __future__ import annotations

import threading
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from ..errors import DeclarationError
from ..types import scalars as s
from ..types.declare.classes import make_class
from ..types.declare.dtypes import dtype_of
from ..types.declare.vectors import vector_class
from ..types.tree import (
    Array,
    Columns,
    Counted,
    Enum,
    Growable,
    Matrix,
    Member,
    Opaque,
    Pointer,
    Scalar,
    Struct,
    Type,
    Vector,
    children,
    is_flat,
    reachable,
)

# Both in the order of their native enums.
_SCALARS = [
    s.BOOL,
    s.I8,
    s.I16,
    s.I32,
    s.I64,
    s.U8,
    s.U16,
    s.U32,
    s.U64,
    s.F16,
    s.BF16,
    s.F32,
    s.F64,
    s.C64,
    s.C128,
]
NUMBERS = {scalar: code for code, scalar in enumerate(_SCALARS)}
_Kind = IntEnum("_Kind", "scalar vector array record pointer counted span str bytes matrix columns", start=0)

Axes = tuple[tuple[int, int], ...]
"""The extent and the stride in bytes of each dimension."""


class _Field(NamedTuple):
    name: str
    node: _native.Node
    offset: int
    shift: int
    width: int
    count_at: int


@dataclass
class _Plan:
    """What native/node.h reads."""

    kind: int
    flat: bool
    number: int = len(_SCALARS)
    links: bool = False
    recursive: bool = False
    fortran: bool = False
    pitched: bool = False
    frozen: bool = False
    element: _native.Node | None = None
    item: _native.Node | None = None
    axes: Axes = ()
    item_axes: Axes = ()
    dtype: np.dtype[Any] | None = None
    cls: Any = None
    members: list[_Field] = field(default_factory=list)


_lock = threading.RLock()
_nodes: dict[Type, _native.Node] = {}


def node_for(type: Type) -> _native.Node:
    try:
        return _nodes[type]
    except KeyError:
        pass
    with _lock:
        new = [each for each in reachable(type, s.U8, *_bases(type)) if each not in _nodes]
        for each in new:
            _check(each)
        fresh = {each: _native.new_node(each, max(each.size, 1), max(each.align, 1)) for each in new}
        nodes = ChainMap(fresh, _nodes)
        plans = [_plan(each, nodes) for each in new]
        for node, plan in zip(fresh.values(), plans, strict=True):
            node.define(plan)
        _nodes.update(fresh)
        return _nodes[type]


def _bases(root: Type) -> list[Type]:
    return [each.element for each in reachable(root) if isinstance(each, Vector)]


def scalar_of(type: Scalar | Enum) -> Scalar:
    return type.base if isinstance(type, Enum) else type


def axes_of(type: Vector | Array) -> Axes:
    shape = (type.count,) if isinstance(type, Vector) else type.shape
    fortran = isinstance(type, Array) and type.order == "F"
    inner = [shape[:i] if fortran else shape[i + 1 :] for i in range(len(shape))]
    return tuple((extent, type.element.size * prod(rest)) for extent, rest in zip(shape, inner, strict=True))


def item_of(type: Type) -> tuple[Type, Axes]:
    """A type as NumPy sees it: what is left inside its arrays and vectors, and their dimensions."""
    axes: Axes = ()
    while isinstance(type, Vector | Array):
        axes += axes_of(type)
        type = type.element
    return type, axes


def _check(type: Type) -> None:
    match type:
        case Struct(polymorphic=True):
            raise DeclarationError(
                f"{type} has a vtable, which means nothing on another processor. Remove `virtual`."
            )
        case Struct() if not is_flat(type):
            for member in type.members:
                if isinstance(member.type, Opaque):
                    raise DeclarationError(
                        f"{type}.{member.name} is {member.type}, which cannot cross to a GPU."
                    )
        case Columns(element=struct) if not struct.members or any(member.bits for member in struct.members):
            raise DeclarationError(
                f"Columns need a struct with members and no bit-fields, unlike {struct}. Use cf.Vec."
            )
        case Matrix(element=element) if not is_flat(element):
            raise DeclarationError(
                f"A matrix cannot hold {element}, which holds a pointer. Use cf.Vec[cf.Vec[T]]."
            )
        case Growable():
            raise DeclarationError(
                f"{type} is the kernel's side of a cf.Mirror, which must be an argument of its own."
            )


def _plan(type: Type, nodes: Mapping[Type, _native.Node]) -> _Plan:
    plan = _Plan(0, is_flat(type), links=any(isinstance(each, Pointer) for each in reachable(type)))
    if plan.flat:
        item, plan.item_axes = item_of(type)
        plan.item = nodes[item]
    match type:
        case Scalar() | Enum():
            plan.number, plan.dtype = NUMBERS[scalar_of(type)], dtype_of(type)
            if isinstance(type, Enum) and type.cls:
                members = vars(type.cls)["_member_map_"].values()
                plan.cls = {int(member): member for member in members}
        case Opaque():  # Its bytes; `void` is one byte long, as in pointer arithmetic.
            plan.kind, plan.element, plan.item = _Kind.array, nodes[s.U8], nodes[s.U8]
            plan.axes = ((max(type.size, 1), 1),)
            plan.item_axes = plan.axes if type.size > 1 else ()
        case Vector():
            plan.kind, plan.axes, plan.cls = _Kind.vector, axes_of(type), vector_class(type)
            plan.element = nodes[type.element]
        case Struct():
            _plan_struct(plan, type, nodes)
        case _:
            plan.element = nodes[children(type)[0]]
            plan.kind = _Kind[getattr(type, "text", None) or type.__class__.__name__.lower()]
            if isinstance(type, Array):
                plan.axes = axes_of(type)
            if isinstance(type, Matrix):
                plan.fortran, plan.pitched = type.order == "F", type.pitched
    return plan


def _plan_struct(plan: _Plan, struct: Struct, nodes: Mapping[Type, _native.Node]) -> None:
    plan.kind, plan.recursive = _Kind.record, _holds_itself(struct)
    plan.cls = struct.cls if struct.origin == "dtype" and plan.flat else make_class(struct)
    plan.frozen = getattr(getattr(plan.cls, "__dataclass_params__", None), "frozen", False)
    if plan.flat:
        plan.dtype = dtype_of(struct)
    names = [member.name for member in struct.members]
    for member in struct.members:
        count = member.type.count if isinstance(member.type, Counted) else None
        count_at = -1 if count is None else names.index(count)
        if count is not None and struct.members[count_at].bits:
            raise DeclarationError(
                f"{struct}.{count} is a bit-field, so it cannot be the count of {member.name}."
            )
        plan.members.append(_Field(member.name, nodes[member.type], *_position(struct, member), count_at))


def _position(struct: Struct, member: Member) -> tuple[int, int, int]:
    """The first byte, and for a bit-field its first bit in that byte and its width."""
    first, width = member.bits or (8 * member.offset, 0)
    if first + (width or 8 * member.type.size) > 8 * struct.size:
        raise DeclarationError(
            f"{struct}.{member.name} lies past the end of {struct}, so it cannot be packed."
        )
    return first // 8, first % 8, width


def _holds_itself(struct: Struct) -> bool:
    seen: set[Type] = set()
    pending = list(children(struct))
    while pending:
        type = pending.pop()
        if type not in seen and not isinstance(type, Pointer):
            seen.add(type)
            pending += children(type)
    return struct in seen
