"""The type tree. A Python class, a NumPy dtype and a C++ declaration all become one of these.

Structs compare by identity, because they can reach themselves; every other type compares by value.
`str(type)` is the C++ spelling.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import ClassVar, Literal, TypeAlias

Kind: TypeAlias = Literal["bool", "int", "uint", "float", "bfloat", "complex"]
Order: TypeAlias = Literal["C", "F"]


@dataclass(frozen=True)
class Scalar:
    """A number. Spellings of one representation, such as `long` and `long long`, are equal."""

    kind: Kind
    size: int
    name: str = field(compare=False)

    @property
    def align(self) -> int:
        return self.size

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Enum:
    name: str
    base: Scalar
    values: tuple[tuple[str, int], ...]
    cls: type | None = None

    @property
    def size(self) -> int:
        return self.base.size

    @property
    def align(self) -> int:
        return self.base.align

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Vector:
    """One of CUDA's vector types, such as `float3`."""

    name: str
    element: Scalar
    count: int
    align: int

    @property
    def size(self) -> int:
        return self.element.size * self.count

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Array:
    """A C array, `std::array` or fixed Eigen object. `element` is never an Array in C order."""

    element: Type
    shape: tuple[int, ...]
    order: Order = "C"
    min_align: int = field(default=1, compare=False)
    name: str | None = field(default=None, compare=False)

    @property
    def size(self) -> int:
        return self.element.size * prod(self.shape)

    @property
    def align(self) -> int:
        return max(self.element.align, self.min_align)

    def __str__(self) -> str:
        return self.name or f"{self.element}{''.join(f'[{n}]' for n in self.shape)}"


@dataclass(frozen=True)
class Member:
    """A bit-field has `bits`: its first bit, counted from the start of the struct, and its width."""

    name: str
    type: Type
    offset: int
    bits: tuple[int, int] | None = None
    file: str | None = field(default=None, compare=False)
    line: int | None = field(default=None, compare=False)


@dataclass(eq=False, repr=False)
class Struct:
    """A record, with the members of its bases in line. `cls` is the class of its host objects."""

    name: str
    members: tuple[Member, ...] = ()
    size: int = 0
    align: int = 1
    cls: type | None = None
    origin: Literal["class", "dtype", "source"] = "source"
    union: bool = False
    polymorphic: bool = False
    file: str | None = None
    line: int | None = None

    def member(self, name: str) -> Member | None:
        return next((member for member in self.members if member.name == name), None)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Struct {self.name}>"


@dataclass(frozen=True)
class Opaque:
    """A C++ type that the tree has no node for: `void`, `long double`, a function, an undefined struct."""

    name: str
    size: int
    align: int

    def __str__(self) -> str:
        return self.name


def _qualified(type: Type, const: bool) -> str:
    if not const:
        return str(type)
    return f"{type} const" if isinstance(type, Pointer | Counted) else f"const {type}"


@dataclass(frozen=True)
class Pointer:
    """`T*` to one object, or a C++ reference. `const` qualifies the target."""

    target: Type
    const: bool = False
    reference: bool = False
    size: ClassVar[int] = 8
    align: ClassVar[int] = 8

    def __str__(self) -> str:
        return _qualified(self.target, self.const) + ("&" if self.reference else "*")


@dataclass(frozen=True)
class Counted:
    """`T*` to a run of elements, whose length is in the sibling member `count`, or nowhere."""

    element: Type
    count: str | None
    const: bool = False
    size: ClassVar[int] = 8
    align: ClassVar[int] = 8

    def __str__(self) -> str:
        return _qualified(self.element, self.const) + "*"


@dataclass(frozen=True)
class Span:
    """`cuferry::span<T>`. With `text`, the host value is a `str` or `bytes`."""

    element: Type
    const: bool = False
    text: Literal["str", "bytes"] | None = None
    size: ClassVar[int] = 16
    align: ClassVar[int] = 8

    def __str__(self) -> str:
        return f"cuferry::span<{_qualified(self.element, self.const)}>"


@dataclass(frozen=True)
class Matrix:
    """`cuferry::matrix<T>`. Order and pitch are run-time values in the kernel."""

    element: Type
    const: bool = False
    order: Order = "C"
    pitched: bool = False
    size: ClassVar[int] = 40
    align: ClassVar[int] = 8

    def __str__(self) -> str:
        return f"cuferry::matrix<{_qualified(self.element, self.const)}>"


@dataclass(frozen=True)
class Columns:
    """`cuferry::columns<S>`, a struct of arrays."""

    element: Struct
    const: bool = False
    size: ClassVar[int] = 32
    align: ClassVar[int] = 8

    def __str__(self) -> str:
        return f"cuferry::columns<{_qualified(self.element, self.const)}>"


@dataclass(frozen=True)
class Growable:
    """`cuferry::vector<T>`, the kernel's side of a Mirror."""

    element: Type
    const: bool = False
    size: ClassVar[int] = 24
    align: ClassVar[int] = 8

    def __str__(self) -> str:
        return f"cuferry::vector<{_qualified(self.element, self.const)}>"


Type: TypeAlias = (
    Scalar | Enum | Vector | Array | Struct | Opaque | Pointer | Counted | Span | Matrix | Columns | Growable
)


def children(type: Type) -> tuple[Type, ...]:
    """The types that `type` holds or points to directly."""
    match type:
        case Scalar() | Enum() | Vector() | Opaque():
            return ()
        case Struct():
            return tuple(member.type for member in type.members)
        case Pointer():
            return (type.target,)
        case _:
            return (type.element,)


def reachable(*roots: Type) -> Iterator[Type]:
    """The roots and every type that they hold or point to, each once."""
    seen: set[Type] = set()
    pending = list(reversed(roots))
    while pending:
        type = pending.pop()
        if type not in seen:
            seen.add(type)
            yield type
            pending.extend(reversed(children(type)))


def is_flat(type: Type) -> bool:
    """Whether the type's own bytes are the whole value."""
    if isinstance(type, Struct | Array):
        return all(is_flat(child) for child in children(type))
    return isinstance(type, Scalar | Enum | Vector | Opaque)


def array_of(element: Type, shape: tuple[int, ...]) -> Array:
    """A C array, with nested C arrays merged into one shape."""
    if isinstance(element, Array) and element.order == "C":
        return Array(element.element, shape + element.shape, min_align=element.min_align)
    return Array(element, shape)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
