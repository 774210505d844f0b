"""The host classes of CUDA's vector types: tuples with `.x`, `.y`, `.z` and `.w`."""

from __future__ import annotations

from collections.abc import Iterable
from operator import itemgetter
from typing import Any, ClassVar, Self

from ...errors import ArgumentError
from ..scalars import VECTORS
from ..tree import Vector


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
