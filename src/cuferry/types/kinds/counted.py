"""Bare pointers to runs of elements."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, final

from ..declare import markers
from ..kind import (
    Entries,
    Nodes,
    Positions,
    View,
)
from ..spelling import pointer_declaration, qualified

if TYPE_CHECKING:
    from ..declare.site import Site
    from ..tree import Type


@final
@dataclass(frozen=True)
class Counted(View):
    """`T*` to a run of elements, whose length is in the sibling member `count`, or nowhere."""

    element: Type
    count: str | None
    const: bool = False
    size = 8
    tag: ClassVar[str] = "counted"

    @classmethod
    def from_annotation(cls, site: Site) -> Type | None:
        count = site.origin in (list, markers.Vec) and site.take("count")
        return cls(site.element(), count) if isinstance(count, str) else None

    def __str__(self) -> str:
        return qualified(self.element, self.const) + "*"

    def declare(self, name: str = "", *, const: bool = False, hidden: Container[str] = ()) -> str:
        return self.element.declare(pointer_declaration(name, const), const=self.const, hidden=hidden)

    def stored(self, positions: Positions) -> tuple[list[Any], list[Any]]:
        return [positions[self.element], self.const, self.count], []

    @classmethod
    def from_stored(cls, fields: list[Any], entries: Entries) -> Self:
        element, const, count = fields
        return cls(entries.type_at(element), count, const)

    def lower(self, nodes: Nodes) -> None:
        nodes[self].as_run(nodes[self.element], counted=True)
