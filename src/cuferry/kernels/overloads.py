"""Kernels that share a name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import ArgumentError, ConversionError
from ..reflect.mangling import Name
from .kernel import Kernel


class Overloads:
    """Launches the one kernel that accepts the arguments. It never ranks them, as C++ would."""

    def __init__(self, kernels: Mapping[Name, Kernel]) -> None:
        self._kernels = kernels

    def __call__(self, *arguments: Any, **launch: Any) -> None:
        refusals = {name: _refusal(kernel, arguments) for name, kernel in self._kernels.items()}
        accepting = [name for name, refusal in refusals.items() if refusal is None]
        if len(accepting) == 1:
            self._kernels[accepting[0]](*arguments, **launch)
        elif accepting:
            choices = " or ".join(f'module["{name}"]' for name in accepting)
            raise ArgumentError(f"The arguments fit more than one kernel. Choose {choices}.")
        else:
            reasons = "".join(f"\n{name}: {refusal}" for name, refusal in refusals.items())
            raise ArgumentError(f"The arguments fit none of the {len(refusals)} overloads.{reasons}")

    def __repr__(self) -> str:
        return f"<cuferry overloads: {'; '.join(map(str, self._kernels))}>"


def _refusal(kernel: Kernel, arguments: tuple[Any, ...]) -> str | None:
    try:
        kernel(*arguments, threads=0)
    except (ArgumentError, ConversionError) as error:
        return str(error)
    return None
