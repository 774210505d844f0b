"""The annotations `cf.i8` to `cf.c128` and `cf.char1` to `cf.double4`. Type checkers read aliases.pyi."""

import numpy as np

from ..kinds.vector import VECTORS, vector_class

i8, i16, i32, i64 = np.int8, np.int16, np.int32, np.int64
u8, u16, u32, u64 = np.uint8, np.uint16, np.uint32, np.uint64
f16, f32, f64 = np.float16, np.float32, np.float64
c64, c128 = np.complex64, np.complex128


def __getattr__(name: str) -> type:
    if name in VECTORS:
        return vector_class(VECTORS[name])
    if name == "bf16":
        from ml_dtypes import bfloat16

        return bfloat16
    raise AttributeError(name)
