"""NumPy dtypes as types, and types as dtypes."""

from __future__ import annotations

import zlib
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from ...errors import DeclarationError
from ..limits import MAX_NESTING, MAX_RANK, MAX_SIZE
from ..scalars import BF16, CHAR, SCALARS
from ..tree import Array, Enum, Kind, Member, Scalar, Struct, Type, Vector, array_of

_KINDS: dict[str, Kind] = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}
_CODES = {kind: code for code, kind in _KINDS.items()}
_FIXES = {
    "O": "Python objects have no fixed bytes. Use a numeric dtype, or a list of @cf.struct objects.",
    "f": "A GPU has no long double. Convert it with .astype(np.float64).",
    "c": "A GPU has no long double. Convert it with .astype(np.complex128).",
    **dict.fromkeys("mM", 'Convert it to a count of its unit with .astype("int64").'),
    **dict.fromkeys("SUT", 'Use a list of str or bytes, or in a structured dtype a field such as "S16".'),
}

_RAW = Scalar("uint", 1, "unsigned char")
_STRINGS = {CHAR.name: "S", _RAW.name: "V"}

_RECORDS: WeakValueDictionary[np.dtype[Any], Struct] = WeakValueDictionary()
_DTYPES: WeakKeyDictionary[Struct, np.dtype[Any]] = WeakKeyDictionary()


@lru_cache(maxsize=1024)
def type_of(dtype: np.dtype[Any]) -> Type:
    """The type of one element. A record keeps its offsets and size. Byte order is no part of a type."""
    return _translate(dtype, "dtype", 0)


def _translate(dtype: np.dtype[Any], path: str, depth: int) -> Type:
    if dtype.subdtype is not None:
        base, shape = dtype.subdtype
        array = array_of(_translate(base, path, depth), shape)
        if len(array.shape) > MAX_RANK or 0 in array.shape:
            raise DeclarationError(
                f"{path} has the shape {array.shape}. An array takes 1 to {MAX_RANK} extents, none of them 0."
            )
        return array
    if dtype.names is not None:
        return _record(dtype, path, depth + 1)
    if dtype.type.__name__ == "bfloat16":
        return BF16
    if depth and dtype.type in (np.bytes_, np.void) and dtype.itemsize:
        return Array(CHAR if dtype.kind == "S" else _RAW, (dtype.itemsize,))
    if dtype.kind in _KINDS and issubclass(dtype.type, np.number | np.bool):
        scalar = SCALARS.get((_KINDS[dtype.kind], dtype.itemsize))
        if scalar is not None:
            return scalar
    fix = _FIXES.get(dtype.kind) if dtype.isbuiltin != 2 else None
    raise DeclarationError(
        f"{path} is {dtype}, which cannot cross to a GPU. {fix or 'Convert it to a number with .astype().'}"
    )


def _record(dtype: np.dtype[Any], path: str, depth: int) -> Struct:
    if depth > MAX_NESTING:
        raise DeclarationError(f"The dtype nests more than {MAX_NESTING} deep. Flatten it.")
    if not dtype.names or not dtype.fields:
        raise DeclarationError(f"{path} is a record with no fields. Give it at least one.")
    fields = [(name, *dtype.fields[name][:2]) for name in dtype.names]
    members = tuple(Member(name, _translate(of, f"{path}.{name}", depth), at) for name, of, at in fields)

    native = np.dtype((np.void, dtype)).newbyteorder("=")
    align = max(member.type.align for member in members)
    if dtype.itemsize % align or any(member.offset % member.type.align for member in members):
        align = 1
    # A dtype has no name, but C++ needs one that is the same in every process.
    text = str([(member.name, str(member.type), member.offset) for member in members] + [dtype.itemsize])
    name = f"Record_{zlib.crc32(text.encode()):08x}"
    struct = _RECORDS.setdefault(native, Struct(name, members, dtype.itemsize, align, origin="dtype"))
    _DTYPES.setdefault(struct, native)
    return struct


def dtype_of(type: Type) -> np.dtype[Any]:
    """The dtype with the type's bytes. Pointers and views are opaque bytes, and bit-fields are left out."""
    if type.size > MAX_SIZE:
        raise DeclarationError(f"{type} takes {type.size} bytes, and a dtype holds at most {MAX_SIZE}.")
    match type:
        case Scalar():
            return _scalar_dtype(type)
        case Enum():
            return _scalar_dtype(type.base)
        case Vector():
            return np.dtype((_scalar_dtype(type.element), (type.count,)))
        case Array():
            element = dtype_of(type.element)
            shape = type.shape if type.order == "C" else type.shape[::-1]
            return np.dtype((element.base, shape + element.shape))
        case Struct():
            dtype = _DTYPES.get(type)
            return _DTYPES.setdefault(type, _record_dtype(type)) if dtype is None else dtype
        case _:
            return np.dtype((np.void, type.size))


@lru_cache
def _scalar_dtype(scalar: Scalar) -> np.dtype[Any]:
    if scalar == BF16:
        from ml_dtypes import bfloat16

        format: Any = bfloat16
    else:
        format = f"{_CODES[scalar.kind]}{scalar.size}"
    dtype: np.dtype[Any] = np.dtype(format)
    return dtype


def _field_dtype(type: Type) -> np.dtype[Any]:
    """A struct that was unpickled has lost its dtype, but its "S" and "V" fields show in their spelling."""
    if isinstance(type, Array) and (code := _STRINGS.get(str(type.element))):
        return np.dtype((np.dtype(f"{code}{type.shape[-1]}"), type.shape[:-1]))
    return dtype_of(type)


def _record_dtype(struct: Struct) -> np.dtype[Any]:
    members = [member for member in struct.members if member.bits is None]
    formats = [(_field_dtype if struct.origin == "dtype" else dtype_of)(member.type) for member in members]
    offsets = [member.offset for member in members]
    aligned = struct.origin != "dtype" and not any(
        offset % format.alignment or struct.size % format.alignment
        for offset, format in zip(offsets, formats, strict=True)
    )
    names = [member.name for member in members]
    return np.dtype(
        {"names": names, "formats": formats, "offsets": offsets, "itemsize": struct.size}, align=aligned
    )
