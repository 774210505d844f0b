"""What a compiled program offers, as its compiler describes it."""

from __future__ import annotations

from dataclasses import dataclass

from ..model.types import Type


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
        parameters = ", ".join(f"{parameter.type} {parameter.name}" for parameter in self.parameters)
        return f"{self.name}({parameters})"
