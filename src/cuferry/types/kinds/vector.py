"""CUDA's vector types, and their host classes: tuples with `.x`, `.y`, `.z` and `.w`."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self, final

import numpy as np

from ...errors import ArgumentError
from ..kind import DType, Entries, Indivisible, Nodes, Positions
from ..spelling import declaration
from .scalar import F32, F64, I8, I16, I32, I64, SCALARS, U8, U16, U32, U64, Scalar

if TYPE_CHECKING:
    from ..declare.site import Site
    from ..tree import Type


@final
@dataclass(frozen=True)
class Vector(Indivisible):
    """One of CUDA's vector types, such as `float3`."""

    name: str
    element: Scalar
    count: int
    align: int
    tag: ClassVar[str] = "vector"

    @classmethod
    def from_annotation(cls, site: Site) -> Type | None:
        return site.cls._vector if site.cls and issubclass(site.cls, HostVector) else None

    @property
    def size(self) -> int:
        return self.element.size * self.count

    @property
    def axes(self) -> tuple[tuple[int, int], ...]:
        return ((self.count, self.element.size),)

    def dtype(self) -> DType:
        return np.dtype((self.element.dtype(), (self.count,)))

    def __str__(self) -> str:
        return self.name

    def declare(self, name: str = "", *, const: bool = False, hidden: Container[str] = ()) -> str:
        return declaration(self.name, name, const, hidden)

    def zero(self) -> Any:
        return vector_class(self)(*[self.element.zero()] * self.count)

    def stored(self, positions: Positions) -> tuple[list[Any], list[Any]]:
        return [self.element.kind, self.element.size, self.count, self.align], [self.name]

    @classmethod
    def from_stored(cls, fields: list[Any], entries: Entries) -> Vector:
        kind, size, count, align, name = fields
        return cls(name, SCALARS[kind, size], count, align)

    def lower(self, nodes: Nodes) -> None:
        nodes[self].as_array(nodes[self.element], self.axes, vector_class(self))


_VECTOR_ELEMENTS = {
    "char": I8,
    "uchar": U8,
    "short": I16,
    "ushort": U16,
    "int": I32,
    "uint": U32,
    "long": I64,
    "ulong": U64,
    "longlong": I64,
    "ulonglong": U64,
    "float": F32,
    "double": F64,
}


def _vector(stem: str, element: Scalar, count: int) -> Vector:
    align = element.size if count == 3 else min(element.size * count, 16)
    return Vector(f"{stem}{count}", element, count, align)


VECTORS: dict[str, Vector] = {
    f"{stem}{count}": _vector(stem, element, count)
    for stem, element in _VECTOR_ELEMENTS.items()
    for count in (1, 2, 3, 4)
}


class HostVector(tuple[Any, ...]):
    __slots__ = ()
    _vector: ClassVar[Vector]

    def __new__(cls, *components: Any) -> Self:
        if len(components) == 1 and isinstance(components[0], Iterable):
            components = tuple(components[0])
        if len(components) != cls._vector.count:
            raise ArgumentError(f"{cls._vector} has {cls._vector.count} components, not {len(components)}.")
        return tuple.__new__(cls, components)

    def __repr__(self) -> str:
        return f"{self._vector}({', '.join(map(repr, self))})"

    def __reduce__(self) -> tuple[Any, ...]:
        if VECTORS.get(self._vector.name) == self._vector:
            return type(self), tuple(self)
        return _revive, (self._vector, *self)


_CLASSES: dict[Vector, type[HostVector]] = {}


def vector_class(vector: Vector) -> type[HostVector]:
    """The class of the vector's host values, which is also its annotation."""
    if vector not in _CLASSES:
        namespace = {
            "__slots__": (),
            "__module__": "cuferry",
            "__doc__": f"CUDA's `{vector}`: {vector.count} of `{vector.element}`, aligned to {vector.align}.",
            "_vector": vector,
            **{name: property(itemgetter(index)) for index, name in enumerate("xyzw"[: vector.count])},
        }
        _CLASSES.setdefault(vector, type(vector.name, (HostVector,), namespace))
    return _CLASSES[vector]


def _revive(vector: Vector, *components: Any) -> HostVector:
    return vector_class(vector)(*components)
