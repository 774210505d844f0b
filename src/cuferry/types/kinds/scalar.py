"""Numbers."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, final

import numpy as np

from ..kind import DType, Entries, Indivisible, Nodes, Positions
from ..spelling import declaration

if TYPE_CHECKING:
    from ..declare.site import Site
    from ..tree import Type

Family: TypeAlias = Literal["bool", "int", "uint", "float", "bfloat", "complex"]
# NumPy's letter for each family that it has.
LETTERS: dict[Family, str] = {"bool": "b", "int": "i", "uint": "u", "float": "f", "complex": "c"}
_ZEROS = {"bool": False, "int": 0, "uint": 0, "float": 0.0, "bfloat": 0.0, "complex": 0j}


@final
@dataclass(frozen=True)
class Scalar(Indivisible):
    """A number. Spellings of one representation, such as `long` and `long long`, are equal."""

    kind: Family
    size: int
    name: str = field(compare=False)
    tag: ClassVar[str] = "scalar"

    @classmethod
    def from_annotation(cls, site: Site) -> Type | None:
        """NumPy's scalar classes, such as `cf.f32`, are read as dtypes."""
        return _BUILT_IN.get(site.cls)

    @property
    def align(self) -> int:
        return self.size

    def dtype(self) -> DType:
        return _dtype(self)

    def __str__(self) -> str:
        return self.name

    def declare(self, name: str = "", *, const: bool = False, hidden: Container[str] = ()) -> str:
        usual = self if self.name == CHAR.name else SCALARS[self.kind, self.size]
        return declaration(usual.name, name, const, hidden)

    def header(self) -> str | None:
        return {F16: "cuda_fp16.h", BF16: "cuda_bf16.h"}.get(self)

    def zero(self) -> Any:
        return _ZEROS[self.kind]

    def stored(self, positions: Positions) -> tuple[list[Any], list[Any]]:
        return [self.kind, self.size], [self.name == CHAR.name]

    @classmethod
    def from_stored(cls, fields: list[Any], entries: Entries) -> Scalar:
        kind, size, char = fields
        return CHAR if char else SCALARS[kind, size]

    def lower(self, nodes: Nodes) -> None:
        nodes[self].as_number(self.dtype())


@cache
def _dtype(scalar: Scalar) -> DType:
    format: Any
    if scalar == BF16:
        from ml_dtypes import bfloat16 as format
    else:
        format = f"{LETTERS[scalar.kind]}{scalar.size}"
    dtype: DType = np.dtype(format)
    return dtype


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

# In the order of the extension's enum of numbers.
SCALARS: dict[tuple[Family, int], Scalar] = {
    (scalar.kind, scalar.size): scalar
    for scalar in (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128)
}
_BUILT_IN: dict[type | None, Scalar] = {bool: BOOL, int: I64, float: F64, complex: C128}
