"""Runs of structs, stored as one array for each member."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, final

from ...errors import DeclarationError
from ..declare import markers
from ..kind import (
    Entries,
    Nodes,
    Positions,
    View,
)
from .struct import Struct

if TYPE_CHECKING:
    from ..declare.site import Site
    from ..tree import Type


@final
@dataclass(frozen=True)
class Columns(View):
    """`cuferry::columns<S>`, a struct of arrays."""

    element: Struct
    const: bool = False
    size = 32
    tag: ClassVar[str] = "columns"
    template: ClassVar[str] = "columns"

    @classmethod
    def from_annotation(cls, site: Site) -> Type | None:
        if site.origin is not markers.Columns:
            return None
        element = site.element()
        if not isinstance(element, Struct):
            site.refuse(f"cf.Columns takes a struct, not {element}. Use cf.Vec.")
        return cls(element)

    def stored(self, positions: Positions) -> tuple[list[Any], list[Any]]:
        return [positions[self.element], self.const], []

    @classmethod
    def from_stored(cls, fields: list[Any], entries: Entries) -> Self:
        position, const = fields
        element = entries.type_at(position)
        if not isinstance(element, Struct):
            raise ValueError(f"columns of {element}")
        return cls(element, const)

    def check(self) -> None:
        if not self.element.members or any(member.bits for member in self.element.members):
            raise DeclarationError(
                f"Columns need a struct with members and no bit-fields, unlike {self.element}. Use cf.Vec."
            )

    def lower(self, nodes: Nodes) -> None:
        nodes[self].as_run(nodes[self.element], by_column=True)
