"""Values that may be None."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, final

from ..composite import Choice
from ..kind import Entries, Nodes, Positions
from .scalar import BOOL
from .struct import Member

if TYPE_CHECKING:
    from ..declare.site import Site
    from ..tree import Type


@final
@dataclass(frozen=True)
class Optional(Choice):
    """`cuferry::optional<T>`."""

    element: Type
    tag: ClassVar[str] = "optional"
    template: ClassVar[str] = "optional"

    @classmethod
    def from_annotation(cls, site: Site) -> Type | None:
        """A struct or None is a pointer, which is asked first."""
        element = site.besides_none()
        return element if element is None or isinstance(element, cls) else cls(element)

    @classmethod
    def from_source(cls, members: Mapping[str, Type]) -> None:
        """Programs read one from `module.types` as a struct of `value_` and `has_value_`."""

    def arguments(self) -> tuple[Type]:
        return (self.element,)

    def fields(self) -> Mapping[str, Type]:
        return {"value_": self.element, "has_value_": BOOL}

    @property
    def arms(self) -> tuple[None, Member]:
        return None, self.members[0]

    def zero(self) -> None:
        return None

    def stored(self, positions: Positions) -> tuple[list[Any], list[Any]]:
        return [positions[self.element]], []

    @classmethod
    def from_stored(cls, fields: list[Any], entries: Entries) -> Self:
        (element,) = fields
        return cls(entries.type_at(element))

    def lower(self, nodes: Nodes) -> None:
        self.lower_choice(nodes)
