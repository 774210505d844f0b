# To a type checker a number is Python's own, and a vector is any sequence of numbers.

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeAlias, TypeVar, overload

_T_co = TypeVar("_T_co", covariant=True)

class _Vector(Protocol[_T_co]):
    @overload
    def __new__(cls, *components: _T_co) -> _Components[_T_co]: ...
    @overload
    def __new__(cls, components: Iterable[_T_co], /) -> _Components[_T_co]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> _T_co: ...
    def __iter__(self) -> Iterator[_T_co]: ...

class _Components(tuple[_T_co, ...], _Vector[_T_co]):
    @property
    def x(self) -> _T_co: ...
    @property
    def y(self) -> _T_co: ...
    @property
    def z(self) -> _T_co: ...
    @property
    def w(self) -> _T_co: ...

i8: TypeAlias = int
i16: TypeAlias = int
i32: TypeAlias = int
i64: TypeAlias = int
u8: TypeAlias = int
u16: TypeAlias = int
u32: TypeAlias = int
u64: TypeAlias = int
f16: TypeAlias = float
bf16: TypeAlias = float
f32: TypeAlias = float
f64: TypeAlias = float
c64: TypeAlias = complex
c128: TypeAlias = complex

char1: TypeAlias = _Vector[int]
char2: TypeAlias = _Vector[int]
char3: TypeAlias = _Vector[int]
char4: TypeAlias = _Vector[int]
uchar1: TypeAlias = _Vector[int]
uchar2: TypeAlias = _Vector[int]
uchar3: TypeAlias = _Vector[int]
uchar4: TypeAlias = _Vector[int]
short1: TypeAlias = _Vector[int]
short2: TypeAlias = _Vector[int]
short3: TypeAlias = _Vector[int]
short4: TypeAlias = _Vector[int]
ushort1: TypeAlias = _Vector[int]
ushort2: TypeAlias = _Vector[int]
ushort3: TypeAlias = _Vector[int]
ushort4: TypeAlias = _Vector[int]
int1: TypeAlias = _Vector[int]
int2: TypeAlias = _Vector[int]
int3: TypeAlias = _Vector[int]
int4: TypeAlias = _Vector[int]
uint1: TypeAlias = _Vector[int]
uint2: TypeAlias = _Vector[int]
uint3: TypeAlias = _Vector[int]
uint4: TypeAlias = _Vector[int]
long1: TypeAlias = _Vector[int]
long2: TypeAlias = _Vector[int]
long3: TypeAlias = _Vector[int]
long4: TypeAlias = _Vector[int]
ulong1: TypeAlias = _Vector[int]
ulong2: TypeAlias = _Vector[int]
ulong3: TypeAlias = _Vector[int]
ulong4: TypeAlias = _Vector[int]
longlong1: TypeAlias = _Vector[int]
longlong2: TypeAlias = _Vector[int]
longlong3: TypeAlias = _Vector[int]
longlong4: TypeAlias = _Vector[int]
ulonglong1: TypeAlias = _Vector[int]
ulonglong2: TypeAlias = _Vector[int]
ulonglong3: TypeAlias = _Vector[int]
ulonglong4: TypeAlias = _Vector[int]
float1: TypeAlias = _Vector[float]
float2: TypeAlias = _Vector[float]
float3: TypeAlias = _Vector[float]
float4: TypeAlias = _Vector[float]
double1: TypeAlias = _Vector[float]
double2: TypeAlias = _Vector[float]
double3: TypeAlias = _Vector[float]
double4: TypeAlias = _Vector[float]
