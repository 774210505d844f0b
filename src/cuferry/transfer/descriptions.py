"""Types as JSON, for stored images. The text is part of their format, so it names none of our classes."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ..types.declare.annotations import resolve
from ..types.declare.dtypes import dtype_of, type_of
from ..types.scalars import CHAR, SCALARS, VECTORS
from ..types.tree import (
    Array,
    Columns,
    Counted,
    Enum,
    Matrix,
    Member,
    Opaque,
    Pointer,
    Scalar,
    Span,
    Struct,
    Type,
    Vector,
    reachable,
)


def describe(root: Type, names: bool = True) -> str:
    """One entry for each type that the root reaches, which refers to others by index.

    Without `names`, only what decides the meaning of the bytes.
    """
    index = {type: i for i, type in enumerate(reachable(root))}
    return json.dumps([_entry(type, index, names) for type in index], separators=(",", ":"))


def _entry(type: Type, index: dict[Type, int], names: bool) -> list[Any]:
    match type:
        case Scalar():
            return ["scalar", type.kind, type.size] + [type.name == CHAR.name] * names
        case Enum():
            return ["enum", type.base.kind, type.size] + [type.name, type.values] * names
        case Vector():
            return ["vector", type.element.kind, type.element.size, type.count, type.align] + [
                type.name
            ] * names
        case Array():
            return ["array", index[type.element], type.shape, type.order] + [type.min_align] * names
        case Struct():
            members = [[each.name, index[each.type], each.offset, each.bits] for each in type.members]
            return ["struct", type.size, members] + [type.name, type.align, type.origin] * names
        case Opaque():
            return ["opaque", type.size, type.align] + [type.name] * names
        case Pointer():
            return ["pointer", index[type.target], type.const]
        case Counted():
            return ["counted", index[type.element], type.const, type.count]
        case Span():
            return ["span", index[type.element], type.const, type.text]
        case Matrix():
            return ["matrix", index[type.element], type.const, type.order, type.pitched]
        case _:
            return ["columns", index[type.element], type.const]


def classes_in(root: Type) -> list[Any]:
    """For each entry, the user's class if it has one. These pickle by name, as any class does."""
    return [_own_class(type) for type in reachable(root)]


def _own_class(type: Type) -> Any:
    if isinstance(type, Struct):
        return type.cls if type.origin == "class" else None
    made = isinstance(type, Enum) and type.cls is not None and resolve(type.cls) != type
    return type.cls if isinstance(type, Enum) and not made and _importable(type.cls) else None


def _importable(cls: Any) -> bool:
    return cls is not None and not cls.__module__.startswith("cuferry")


def rebuild(description: str, classes: list[Any]) -> Type:
    """The root type. A struct or enum with a class is what that class declares now."""
    entries = json.loads(description)
    built: dict[int, Type] = {i: resolve(cls) for i, cls in enumerate(classes) if cls is not None}
    unfilled = {
        i: Struct(entry[3], (), entry[1], entry[4], origin=entry[5])
        for i, entry in enumerate(entries)
        if entry[0] == "struct" and i not in built
    }

    def build(i: int, depth: int = 0) -> Type:
        if depth > len(entries):
            raise ValueError("a type holds itself")
        if i in unfilled and unfilled[i].origin == "dtype" and i not in built:
            built[i] = _as_dtype(fill(i, depth))
        if i not in built:
            built[i] = unfilled.get(i) or _type(entries[i], lambda inner: build(inner, depth + 1))
        return built[i]

    def fill(i: int, depth: int) -> Struct:
        members = (
            Member(name, build(of, depth + 1), offset, bits and tuple(bits))
            for name, of, offset, bits in entries[i][2]
        )
        unfilled[i].members = tuple(members)
        return unfilled[i]

    for i in unfilled:
        if unfilled[i].origin != "dtype":
            fill(i, 0)
    return build(0)


def _as_dtype(struct: Struct) -> Type:
    """The struct that arrays of this dtype have, so that the two are one type."""
    dtype: np.dtype[Any] = dtype_of(struct)
    shared = type_of(dtype)
    return shared if describe(shared, names=False) == describe(struct, names=False) else struct


def _type(entry: list[Any], build: Any) -> Type:
    match entry:
        case ["scalar", kind, size, char]:
            return CHAR if char else SCALARS[kind, size]
        case ["enum", kind, size, name, values]:
            return Enum(name, SCALARS[kind, size], tuple(map(tuple, values)))
        case ["vector", kind, size, count, align, name]:
            vector = Vector(name, SCALARS[kind, size], count, align)
            return VECTORS[name] if VECTORS.get(name) == vector else vector
        case ["array", element, shape, order, min_align]:
            return Array(build(element), tuple(shape), order, min_align)
        case ["opaque", size, align, name]:
            return Opaque(name, size, align)
        case ["pointer", target, const]:
            return Pointer(build(target), const)
        case ["counted", element, const, count]:
            return Counted(build(element), count, const)
        case ["span", element, const, text]:
            return Span(build(element), const, text)
        case ["matrix", element, const, order, pitched]:
            return Matrix(build(element), const, order, pitched)
        case ["columns", element, const]:
            return Columns(build(element), const)
    raise ValueError(f"unknown entry {entry!r}")
