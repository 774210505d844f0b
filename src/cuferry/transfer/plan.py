"""Compiles types into the nodes that the native walks run."""

from __future__ import annotations

import threading
from collections import ChainMap
from collections.abc import Mapping
from math import prod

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
    Span,
    Struct,
    Type,
    Vector,
    is_flat,
    reachable,
)

Axes = tuple[tuple[int, int], ...]
"""The extent and the stride in bytes of each dimension."""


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
        for each in new:
            _lower(each, nodes)
        _native.finish_nodes(list(fresh.values()))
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


def _lower(type: Type, nodes: Mapping[Type, _native.Node]) -> None:
    node = nodes[type]
    match type:
        case Enum() if type.cls:
            members = vars(type.cls)["_member_map_"].values()
            node.as_number(dtype_of(type), {int(member): member for member in members})
        case Scalar() | Enum():
            node.as_number(dtype_of(type))
        case Opaque():  # Its bytes; `void` is one byte long, as in pointer arithmetic.
            node.as_array(nodes[s.U8], ((max(type.size, 1), 1),), opaque=True)
        case Vector():
            node.as_array(nodes[type.element], axes_of(type), vector_class(type))
        case Array():
            node.as_array(nodes[type.element], axes_of(type))
        case Struct():
            _lower_struct(type, nodes)
        case Pointer():
            node.as_pointer(nodes[type.target])
        case Span():
            node.as_run(nodes[type.element], text=type.text)
        case Counted():
            node.as_run(nodes[type.element], counted=True)
        case Columns():
            node.as_run(nodes[type.element], by_column=True)
        case Matrix():
            node.as_strided(nodes[type.element], fortran=type.order == "F", pitched=type.pitched)


def _lower_struct(struct: Struct, nodes: Mapping[Type, _native.Node]) -> None:
    flat = is_flat(struct)
    cls = struct.cls if struct.origin == "dtype" and flat else make_class(struct)
    frozen = getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
    names = [member.name for member in struct.members]
    fields = []
    for member in struct.members:
        count = member.type.count if isinstance(member.type, Counted) else None
        count_at = None if count is None else names.index(count)
        if count_at is not None and struct.members[count_at].bits:
            raise DeclarationError(
                f"{struct}.{count} is a bit-field, so it cannot be the count of {member.name}."
            )
        fields.append((member.name, nodes[member.type], *_position(struct, member), count_at))
    nodes[struct].as_record(fields, cls, dtype_of(struct) if flat else None, frozen)


def _position(struct: Struct, member: Member) -> tuple[int, int, int]:
    """The first byte, and for a bit-field its first bit in that byte and its width."""
    first, width = member.bits or (8 * member.offset, 0)
    if first + (width or 8 * member.type.size) > 8 * struct.size:
        raise DeclarationError(
            f"{struct}.{member.name} lies past the end of {struct}, so it cannot be packed."
        )
    return first // 8, first % 8, width
