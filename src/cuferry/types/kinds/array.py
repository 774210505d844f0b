"""Arrays of a fixed shape."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, Self, final

import numpy as np

from ..declare import markers
from ..declare.markers import Order
from ..kind import DType, Entries, Inline, Nodes, Positions
from ..limits import MAX_RANK, check_dtype_size
from ..spelling import declaration

if TYPE_CHECKING:
    from ..declare.site import Site
    from ..tree import Type

_LIBRARY_HEADERS = {"Eigen::Quaternion": "Eigen/Geometry", "Eigen::": "Eigen/Core", "std::array": "array"}


@final
@dataclass(frozen=True)
class Array(Inline):
    """A C array, `std::array` or fixed Eigen object. `element` is never an Array in C order."""

    element: Type
    shape: tuple[int, ...]
    order: Order = "C"
    min_align: int = field(default=1, compare=False)
    name: str | None = field(default=None, compare=False)
    tag: ClassVar[str] = "array"

    @classmethod
    def from_annotation(cls, site: Site) -> Type | None:
        if site.origin is not markers.Array:
            return None
        element, shape = site.element(), site.take("shape")
        if not shape:
            site.refuse(
                "cf.Array has no shape here. Make it a member with `= cf.field(shape=...)`, "
                "or use cf.Vec for a run of any length."
            )
        array = array_of(element, shape)
        if len(array.shape) > MAX_RANK:
            site.refuse(f"the array has {len(array.shape)} extents, and the limit is {MAX_RANK}.")
        return array

    @property
    def size(self) -> int:
        return self.element.size * prod(self.shape)

    @property
    def align(self) -> int:
        return max(self.element.align, self.min_align)

    @property
    def axes(self) -> tuple[tuple[int, int], ...]:
        """The extent, and the stride in bytes, of each dimension."""
        return tuple(
            zip(self.shape, dense_strides(self.shape, self.element.size, self.order == "F"), strict=True)
        )

    @property
    def _shape_in_memory(self) -> tuple[int, ...]:
        return self.shape if self.order == "C" else self.shape[::-1]

    def children(self) -> tuple[Type, ...]:
        return (self.element,)

    def dtype(self) -> DType:
        check_dtype_size(self)
        element = self.element.dtype()
        return np.dtype((element.base, self._shape_in_memory + element.shape))

    def __str__(self) -> str:
        return self.name or f"{self.element}{''.join(f'[{n}]' for n in self.shape)}"

    def declare(self, name: str = "", *, const: bool = False, hidden: Container[str] = ()) -> str:
        if self.header():
            return declaration(str(self), name, const, hidden)
        inner = f"({name})" if name.startswith("*") else name
        extents = "".join(f"[{n}]" for n in self._shape_in_memory)
        return self.element.declare(inner + extents, const=const, hidden=hidden)

    def header(self) -> str | None:
        return next(
            (file for start, file in _LIBRARY_HEADERS.items() if (self.name or "").startswith(start)), None
        )

    def zero(self) -> Any:
        if self.element.comes_as_array:
            return np.zeros(self.shape, self.element.dtype())
        inner = Array(self.element, self.shape[1:]) if self.shape[1:] else self.element
        return [inner.zero() for _ in range(self.shape[0])]

    def stored(self, positions: Positions) -> tuple[list[Any], list[Any]]:
        return [positions[self.element], self.shape, self.order], [self.min_align]

    @classmethod
    def from_stored(cls, fields: list[Any], entries: Entries) -> Self:
        element, shape, order, min_align = fields
        return cls(entries.type_at(element), tuple(shape), order, min_align)

    def lower(self, nodes: Nodes) -> None:
        nodes[self].as_array(nodes[self.element], self.axes)


def array_of(element: Type, shape: tuple[int, ...]) -> Array:
    """A C array, with nested C arrays merged into one shape."""
    if isinstance(element, Array) and element.order == "C":
        return Array(element.element, shape + element.shape, min_align=element.min_align)
    return Array(element, shape)


def dense_strides(shape: tuple[int, ...], size: int, fortran: bool = False) -> tuple[int, ...]:
    return tuple(size * prod(shape[:i] if fortran else shape[i + 1 :]) for i in range(len(shape)))
