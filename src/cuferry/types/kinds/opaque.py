"""C++ types of which only the size is known."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, final

import numpy as np

from ..kind import DType, Entries, Indivisible, Nodes, Positions, opaque_dtype
from ..limits import check_dtype_size
from ..spelling import declaration
from .scalar import U8

if TYPE_CHECKING:
    from ..declare.site import Site


@final
@dataclass(frozen=True)
class Opaque(Indivisible):
    """A C++ type that has no kind of its own: `void`, `long double`, a function, an undefined struct."""

    name: str
    size: int
    align: int
    tag: ClassVar[str] = "opaque"

    @classmethod
    def from_annotation(cls, site: Site) -> None:
        """It comes from C++ source alone."""

    @property
    def comes_as_array(self) -> bool:
        return False

    def dtype(self) -> DType:
        check_dtype_size(self)
        return opaque_dtype(self.size)

    def __str__(self) -> str:
        return self.name

    def declare(self, name: str = "", *, const: bool = False, hidden: Container[str] = ()) -> str:
        return declaration("void", name, const, hidden)

    def zero(self) -> Any:
        return np.zeros(self.size, np.uint8)

    def stored(self, positions: Positions) -> tuple[list[Any], list[Any]]:
        return [self.size, self.align], [self.name]

    @classmethod
    def from_stored(cls, fields: list[Any], entries: Entries) -> Self:
        size, align, name = fields
        return cls(name, size, align)

    def lower(self, nodes: Nodes) -> None:
        """Its bytes. `void` is one byte long, as in pointer arithmetic."""
        nodes[self].as_array(nodes[U8], ((max(self.size, 1), 1),), opaque=True)
