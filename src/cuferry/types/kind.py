"""The questions that every kind of type answers. mypy refuses a kind that leaves one out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np

from .spelling import declaration, qualified

if TYPE_CHECKING:
    from .. import _native
    from .declare.site import Site
    from .tree import Type

DType: TypeAlias = np.dtype[Any]
Nodes: TypeAlias = "Mapping[Type, _native.Node]"
Positions: TypeAlias = "Mapping[Type, int]"


class Entries(Protocol):
    """A stored description that is being read."""

    def type_at(self, position: int) -> Type: ...
    def later(self, step: Callable[[], None]) -> None: ...


class Kind:
    """A type. `str()` of it is how errors name it. It has no ABCMeta, which would slow every isinstance."""

    # What a stored description calls the kind. It never changes.
    tag: ClassVar[str]

    # Annotation.

    @classmethod
    @abstractmethod
    def from_annotation(cls, site: Site) -> Type | None:
        """The type that the annotation at `site` stands for, or None if it is of another kind."""

    # Layout.

    if TYPE_CHECKING:  # At run time a dataclass would take these for defaults.

        @property
        @abstractmethod
        def size(self) -> int: ...
        @property
        @abstractmethod
        def align(self) -> int: ...

    @abstractmethod
    def children(self) -> tuple[Type, ...]:
        """The types that it holds or points to directly."""

    @abstractmethod
    def held(self) -> tuple[Type, ...]:
        """The children that lie within its own bytes."""

    @property
    @abstractmethod
    def flat(self) -> bool:
        """Whether it has no pointer, so that its own bytes are the whole value."""

    @property
    @abstractmethod
    def has_dtype(self) -> bool:
        """Whether an array of `dtype()` shows the whole value."""

    @property
    def comes_as_array(self) -> bool:
        """Whether many of these are an array on the host, and not a list, where nothing else decides."""
        return False

    @abstractmethod
    def dtype(self) -> DType:
        """The dtype with its bytes. What NumPy cannot show is opaque, and bit-fields are left out."""

    # Spelling.

    @abstractmethod
    def declare(self, name: str = "", *, const: bool = False, hidden: Container[str] = ()) -> str:
        """The C++ declaration of `name`, or the type alone. Names that are `hidden` are spelled from `::`."""

    def header(self) -> str | None:
        """The header, beyond <cuferry/kernel.h>, that declares its own name."""
        return None

    # Zero.

    @abstractmethod
    def zero(self) -> Any:
        """A new host value for bytes that are all zero."""

    # Stored form.

    @abstractmethod
    def stored(self, positions: Positions) -> tuple[list[Any], list[Any]]:
        """Its entry in a description: what gives the bytes their meaning, then what only names them."""

    @classmethod
    @abstractmethod
    def from_stored(cls, fields: list[Any], entries: Entries) -> Self:
        """Takes both lists of `stored` as one."""

    # Lowering.

    @abstractmethod
    def lower(self, nodes: Nodes) -> None:
        """Makes `nodes[self]` one of the extension's primitives."""

    def check(self) -> None:
        """Raises DeclarationError if values of this type cannot cross."""


class Indivisible(Kind):
    """A kind with no children."""

    def children(self) -> tuple[Type, ...]:
        return ()

    def held(self) -> tuple[Type, ...]:
        return ()

    @property
    def flat(self) -> bool:
        return True

    @property
    def has_dtype(self) -> bool:
        return True

    @property
    def comes_as_array(self) -> bool:
        return True


class Inline(Kind):
    """A kind whose children lie within it."""

    def held(self) -> tuple[Type, ...]:
        return self.children()

    @property
    def flat(self) -> bool:
        return all(child.flat for child in self.children())

    @property
    def has_dtype(self) -> bool:
        return all(child.has_dtype for child in self.children())


class Indirect(Kind):
    """A pointer or a view: its child lies elsewhere."""

    align = 8

    def held(self) -> tuple[Type, ...]:
        return ()

    @property
    def flat(self) -> bool:
        return False

    @property
    def has_dtype(self) -> bool:
        return False

    def dtype(self) -> DType:
        return opaque_dtype(self.size)


class View(Indirect):
    """A kind that points to any number of elements."""

    # The class template in the namespace `cuferry`.
    template: ClassVar[str]

    if TYPE_CHECKING:

        @property
        def element(self) -> Type: ...
        @property
        def const(self) -> bool: ...

    def children(self) -> tuple[Type, ...]:
        return (self.element,)

    def __str__(self) -> str:
        return f"cuferry::{self.template}<{qualified(self.element, self.const)}>"

    def declare(self, name: str = "", *, const: bool = False, hidden: Container[str] = ()) -> str:
        element = self.element.declare(const=self.const, hidden=hidden)
        return declaration(f"cuferry::{self.template}<{element}>", name, const, hidden)

    def zero(self) -> Any:
        return np.zeros(0, self.element.dtype()) if self.element.comes_as_array else []


def opaque_dtype(size: int) -> DType:
    return np.dtype((np.void, size))


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
