"""The built-in leaves of the type tree: numbers and CUDA's vector types."""

from .tree import Kind, Scalar, Vector

BOOL = Scalar("bool", 1, "bool")
CHAR = Scalar("int", 1, "char")
I8 = Scalar("int", 1, "int8_t")
I16 = Scalar("int", 2, "int16_t")
I32 = Scalar("int", 4, "int")
I64 = Scalar("int", 8, "int64_t")
U8 = Scalar("uint", 1, "uint8_t")
U16 = Scalar("uint", 2, "uint16_t")
U32 = Scalar("uint", 4, "unsigned")
U64 = Scalar("uint", 8, "uint64_t")
F16 = Scalar("float", 2, "__half")
BF16 = Scalar("bfloat", 2, "__nv_bfloat16")
F32 = Scalar("float", 4, "float")
F64 = Scalar("float", 8, "double")
C64 = Scalar("complex", 8, "cuferry::complex<float>")
C128 = Scalar("complex", 16, "cuferry::complex<double>")

SCALARS: dict[tuple[Kind, int], Scalar] = {
    (scalar.kind, scalar.size): scalar
    for scalar in (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128)
}

_VECTOR_ELEMENTS = {
    "char": I8,
    "uchar": U8,
    "short": I16,
    "ushort": U16,
    "int": I32,
    "uint": U32,
    "long": I64,
    "ulong": U64,
    "longlong": I64,
    "ulonglong": U64,
    "float": F32,
    "double": F64,
}


def _vector(stem: str, element: Scalar, count: int) -> Vector:
    align = element.size if count == 3 else min(element.size * count, 16)
    return Vector(f"{stem}{count}", element, count, align)


VECTORS: dict[str, Vector] = {
    f"{stem}{count}": _vector(stem, element, count)
    for stem, element in _VECTOR_ELEMENTS.items()
    for count in (1, 2, 3, 4)
}
