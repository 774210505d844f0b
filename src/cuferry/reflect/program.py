"""What a compiled module offers, as its compiler describes it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..types.tree import Type, reachable
from .mangling import Name

MAX_PARAMETER_BYTES = 32_764


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type


@dataclass(frozen=True)
class Signature:
    """A kernel. `name` is how the source spells it and `symbol` is what a back end loads."""

    name: str
    symbol: str
    parameters: tuple[Parameter, ...]

    def __str__(self) -> str:
        parameters = (f"{parameter.type} {parameter.name}".rstrip() for parameter in self.parameters)
        return f"{self.name}({', '.join(parameters)})"


@dataclass(frozen=True)
class Global:
    """A `__device__` or `__constant__` variable."""

    symbol: str
    type: Type


@dataclass
class Program:
    """Code that a back end can load. Names, unlike symbols, are the same in every build of one source.

    `statics` are the variables that only a size is known of, such as those inside functions. `instances`
    gives the kernel for each expression that was asked for. `counts` are those of generated headers.
    """

    image: bytes
    compiler: str
    kernels: dict[Name, Signature]
    variables: dict[str, Global] = field(default_factory=dict)
    statics: dict[str, Global] = field(default_factory=dict)
    instances: dict[str, Name] = field(default_factory=dict)
    counts: dict[str, dict[str, str]] = field(default_factory=dict)

    def types(self) -> Iterator[Type]:
        """Every type that its kernels and variables use."""
        parameters = [parameter.type for kernel in self.kernels.values() for parameter in kernel.parameters]
        return reachable(*parameters, *(variable.type for variable in self.variables.values()))
