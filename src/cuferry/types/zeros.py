"""The host value that a type's zero bytes stand for."""

from __future__ import annotations

from typing import Any

import numpy as np

from .declare.dtypes import dtype_of
from .declare.vectors import vector_class
from .tree import Array, Enum, Matrix, Opaque, Pointer, Scalar, Span, Struct, Type, Vector

_NUMBERS = {"bool": False, "int": 0, "uint": 0, "float": 0.0, "bfloat": 0.0, "complex": 0j}


def zero(type: Type) -> Any:
    """A new value: zeros, None for a pointer, and no elements for a run."""
    match type:
        case Scalar():
            return _NUMBERS[type.kind]
        case Enum():
            return type.cls(0) if type.cls and any(value == 0 for _, value in type.values) else 0
        case Vector():
            return vector_class(type)(*[zero(type.element)] * type.count)
        case Array() if _is_array_element(type.element):
            return np.zeros(type.shape, dtype_of(type.element))
        case Array():
            inner = Array(type.element, type.shape[1:]) if type.shape[1:] else type.element
            return [zero(inner) for _ in range(type.shape[0])]
        case Struct():
            return _zero_struct(type)
        case Opaque():
            return np.zeros(type.size, np.uint8)
        case Pointer():
            return None
        case Matrix():
            return np.zeros((0, 0), dtype_of(type.element))
        case Span(text="str" | "bytes"):
            return "" if type.text == "str" else b""
        case _:
            return np.zeros(0, dtype_of(type.element)) if _is_array_element(type.element) else []


def _is_array_element(type: Type) -> bool:
    return isinstance(type, Scalar | Enum | Vector) or (isinstance(type, Struct) and type.cls is None)


def _zero_struct(struct: Struct) -> Any:
    if struct.cls is None:
        return np.zeros((), dtype_of(struct))[()]
    if issubclass(struct.cls, tuple):
        return tuple.__new__(struct.cls, [zero(member.type) for member in struct.members])
    value: object = object.__new__(struct.cls)
    for member in struct.members:
        object.__setattr__(value, member.name, zero(member.type))
    return value
