"""Runs that kernels append to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, final

from ...errors import DeclarationError
from ..kind import (
    Entries,
    Nodes,
    Positions,
    View,
)

if TYPE_CHECKING:
    from ..declare.site import Site
    from ..tree import Type


@final
@dataclass(frozen=True)
class Growable(View):
    """`cuferry::vector<T>`, the kernel's side of a Mirror. It is a parameter's type, and never a value's."""

    element: Type
    const: bool = False
    size = 24
    tag: ClassVar[str] = "growable"
    template: ClassVar[str] = "vector"

    @classmethod
    def from_annotation(cls, site: Site) -> None:
        """It comes from C++ source alone."""

    def stored(self, positions: Positions) -> tuple[list[Any], list[Any]]:
        return [positions[self.element], self.const], []

    @classmethod
    def from_stored(cls, fields: list[Any], entries: Entries) -> Self:
        element, const = fields
        return cls(entries.type_at(element), const)

    def check(self) -> NoReturn:
        raise DeclarationError(
            f"{self} is the kernel's side of a cf.Mirror, which must be an argument of its own."
        )

    def lower(self, nodes: Nodes) -> None:
        self.check()
