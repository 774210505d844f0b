"""One value on the device, in comparisons and arithmetic."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import ArgumentError


def _unary(function: Any) -> Callable[..., Any]:
    return lambda self, *more: function(self._number(), *more)


def _binary(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The operator and its reflection."""

    def forward(self: ActsAsNumber, other: Any) -> Any:
        return function(self._number(), other) if self._is_number() else NotImplemented

    def reflected(self: ActsAsNumber, other: Any) -> Any:
        return function(other, self._number()) if self._is_number() else NotImplemented

    return forward, reflected


class ActsAsNumber:
    """A single number acts as that number, and each use reads it from the device."""

    __slots__ = ()
    # The value can change, so its hash stays that of its identity.
    __hash__ = object.__hash__

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def to_host(self) -> Any:
        raise NotImplementedError

    def _is_number(self) -> bool:
        raise NotImplementedError

    def _number(self) -> Any:
        if not self._is_number():
            raise ArgumentError(f"{self!r} is not one number. Index it, or call to_host().")
        return self.to_host()

    def __eq__(self, other: object) -> Any:
        if isinstance(other, ActsAsNumber) and not (self._is_number() and other._is_number()):
            return NotImplemented
        if not self.shape:
            return self.to_host() == other
        if isinstance(other, numbers.Number | np.generic | np.ndarray | list | tuple | str | bytes):
            raise ArgumentError("Elements on the device are not compared unasked. Call to_host() first.")
        return NotImplemented

    def __format__(self, spec: str) -> str:
        return format(self._number(), spec) if spec or self._is_number() else repr(self)

    def __str__(self) -> str:
        return format(self)

    __int__, __float__, __complex__, __index__ = map(_unary, (int, float, complex, operator.index))
    __neg__, __pos__, __abs__, __invert__ = map(_unary, (operator.neg, operator.pos, abs, operator.invert))
    __round__, __trunc__, __floor__, __ceil__ = map(_unary, (round, math.trunc, math.floor, math.ceil))
    __lt__, __gt__ = _binary(operator.lt)
    __le__, __ge__ = _binary(operator.le)
    __add__, __radd__ = _binary(operator.add)
    __sub__, __rsub__ = _binary(operator.sub)
    __mul__, __rmul__ = _binary(operator.mul)
    __truediv__, __rtruediv__ = _binary(operator.truediv)
    __floordiv__, __rfloordiv__ = _binary(operator.floordiv)
    __mod__, __rmod__ = _binary(operator.mod)
    __divmod__, __rdivmod__ = _binary(divmod)
    __pow__, __rpow__ = _binary(operator.pow)
    __lshift__, __rlshift__ = _binary(operator.lshift)
    __rshift__, __rrshift__ = _binary(operator.rshift)
    __and__, __rand__ = _binary(operator.and_)
    __or__, __ror__ = _binary(operator.or_)
    __xor__, __rxor__ = _binary(operator.xor)
