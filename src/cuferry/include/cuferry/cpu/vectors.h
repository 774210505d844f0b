// CUDA's vector types, with their alignment.
#pragma once

#define CUFERRY_VECTOR4(name, T, bytes)                                                                      \
    struct alignas(bytes) name {                                                                             \
        T x, y, z, w;                                                                                        \
    };                                                                                                       \
    constexpr name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }

#define CUFERRY_VECTORS(stem, T)                                                                             \
    struct stem##1 { T x; };                                                                                 \
    struct alignas(2 * sizeof(T)) stem##2 { T x, y; };                                                       \
    struct stem##3 { T x, y, z; };                                                                           \
    constexpr stem##1 make_##stem##1(T x) { return {x}; }                                                    \
    constexpr stem##2 make_##stem##2(T x, T y) { return {x, y}; }                                            \
    constexpr stem##3 make_##stem##3(T x, T y, T z) { return {x, y, z}; }                                    \
    CUFERRY_VECTOR4(stem##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)

#define CUFERRY_WIDE_VECTORS(stem, T)                                                                        \
    CUFERRY_VECTORS(stem, T)                                                                                 \
    CUFERRY_VECTOR4(stem##4_16a, T, 16)                                                                      \
    CUFERRY_VECTOR4(stem##4_32a, T, 32)

CUFERRY_VECTORS(char, signed char)
CUFERRY_VECTORS(uchar, unsigned char)
CUFERRY_VECTORS(short, short)
CUFERRY_VECTORS(ushort, unsigned short)
CUFERRY_VECTORS(int, int)
CUFERRY_VECTORS(uint, unsigned)
CUFERRY_VECTORS(float, float)
CUFERRY_WIDE_VECTORS(long, long)
CUFERRY_WIDE_VECTORS(ulong, unsigned long)
CUFERRY_WIDE_VECTORS(longlong, long long)
CUFERRY_WIDE_VECTORS(ulonglong, unsigned long long)
CUFERRY_WIDE_VECTORS(double, double)

#undef CUFERRY_WIDE_VECTORS
#undef CUFERRY_VECTORS
#undef CUFERRY_VECTOR4

struct dim3 {
    unsigned x, y, z;

    constexpr dim3(unsigned vx = 1, unsigned vy = 1, unsigned vz = 1) : x(vx), y(vy), z(vz) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};
