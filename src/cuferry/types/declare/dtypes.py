"""NumPy dtypes as types."""

from __future__ import annotations

import zlib
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ...errors import DeclarationError
from ..kinds.scalar import BF16, CHAR, LETTERS, SCALARS
from ..kinds.struct import DTYPES, RAW_BYTE
from ..limits import MAX_NESTING, MAX_RANK
from ..tree import Array, Member, Struct, Type, array_of

_FAMILIES = {letter: family for family, letter in LETTERS.items()}
_FIXES = {
    "O": "Python objects have no fixed bytes. Use a numeric dtype, or a list of @cf.struct objects.",
    "f": "A GPU has no long double. Convert it with .astype(np.float64).",
    "c": "A GPU has no long double. Convert it with .astype(np.complex128).",
    **dict.fromkeys("mM", 'Convert it to a count of its unit with .astype("int64").'),
    **dict.fromkeys("SUT", 'Use a list of str or bytes, or in a structured dtype a field such as "S16".'),
}

_RECORDS: WeakValueDictionary[np.dtype[Any], Struct] = WeakValueDictionary()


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
        return Array(CHAR if dtype.kind == "S" else RAW_BYTE, (dtype.itemsize,))
    if dtype.kind in _FAMILIES and issubclass(dtype.type, np.number | np.bool):
        scalar = SCALARS.get((_FAMILIES[dtype.kind], dtype.itemsize))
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
    DTYPES.setdefault(struct, native)
    return struct
