# To a type checker a number is Python's own.

from typing import Any, TypeAlias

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

# No static type both takes a plain tuple and can be called, or read as `.x`.
char1: Any
char2: Any
char3: Any
char4: Any
uchar1: Any
uchar2: Any
uchar3: Any
uchar4: Any
short1: Any
short2: Any
short3: Any
short4: Any
ushort1: Any
ushort2: Any
ushort3: Any
ushort4: Any
int1: Any
int2: Any
int3: Any
int4: Any
uint1: Any
uint2: Any
uint3: Any
uint4: Any
long1: Any
long2: Any
long3: Any
long4: Any
ulong1: Any
ulong2: Any
ulong3: Any
ulong4: Any
longlong1: Any
longlong2: Any
longlong3: Any
longlong4: Any
ulonglong1: Any
ulonglong2: Any
ulonglong3: Any
ulonglong4: Any
float1: Any
float2: Any
float3: Any
float4: Any
double1: Any
double2: Any
double3: Any
double4: Any
