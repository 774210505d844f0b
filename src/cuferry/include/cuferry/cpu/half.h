// `__half` and `__nv_bfloat16`, and their pairs. Each operation is computed in double and rounded once.
#pragma once

#include <type_traits>

#include "shim.h"

namespace cuferry::cpu {

/// A 16-bit binary float with this many stored bits of fraction.
template <int Fraction>
struct float16 {
    static constexpr int bias = (1 << (14 - Fraction)) - 1;
    static constexpr unsigned one = 1u << Fraction;
    static constexpr unsigned infinity = 0x8000 - one;

    static unsigned short encode(double value) {
        if (value != value) return 0x7fff;
        const double size = fabs(value);
        unsigned bits = infinity;
        if (size < ldexp(1.0, bias + 1)) {
            const int exponent = size < ldexp(1.0, 1 - bias) ? 1 - bias : ilogb(size);
            // The leading 1 carries into the exponent, as does a fraction that rounds up to 2.
            bits =
                unsigned(exponent + bias - 1) * one + unsigned(nearbyint(ldexp(size, Fraction - exponent)));
        }
        return static_cast<unsigned short>(signbit(value) ? bits | 0x8000 : bits);
    }

    static float decode(unsigned short bits) {
        const unsigned size = bits & 0x7fff;
        const int exponent = int(size / one);
        const float value = size > infinity    ? NAN
                            : size == infinity ? INFINITY
                            : exponent == 0    ? ldexpf(float(size), 1 - bias - Fraction)
                                               : ldexpf(float(one + size % one), exponent - bias - Fraction);
        return bits & 0x8000 ? -value : value;
    }
};

} // namespace cuferry::cpu

#define CUFERRY_HALF_ARITHMETIC(T, op, name)                                                                 \
    inline T operator op(const T& a, const T& b) { return double(a) op double(b); }                          \
    inline T& operator op## = (T & a, const T& b) { return a = a op b; }                                     \
    inline T name(T a, T b) { return a op b; }                                                               \
    inline T##2 operator op(const T##2 & a, const T##2 & b) { return {a.x op b.x, a.y op b.y}; }             \
    inline T##2 & operator op## = (T##2 & a, const T##2 & b) { return a = a op b; }                          \
    inline T##2 name##2(T##2 a, T##2 b) { return a op b; }

#define CUFERRY_HALF_COMPARISON(T, op, name)                                                                 \
    inline bool operator op(const T& a, const T& b) { return float(a) op float(b); }                         \
    inline bool name(T a, T b) { return a op b && !isunordered(float(a), float(b)); }

#define CUFERRY_HALF_FUNCTION(T, name, expression)                                                           \
    inline T h##name(T value) {                                                                              \
        const double x = float(value);                                                                       \
        return expression;                                                                                   \
    }                                                                                                        \
    inline T##2 h2##name(T##2 pair) { return {h##name(pair.x), h##name(pair.y)}; }

#define CUFERRY_HALF(T, name, fraction)                                                                      \
    struct T {                                                                                               \
        unsigned short __x;                                                                                  \
        T() = default;                                                                                       \
        template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>                      \
        T(Number value) : __x(cuferry::cpu::float16<fraction>::encode(double(value))) {}                     \
        operator float() const { return cuferry::cpu::float16<fraction>::decode(__x); }                      \
    };                                                                                                       \
    struct alignas(4) T##2 { T x, y; };                                                                      \
    CUFERRY_HALF_ARITHMETIC(T, +, __hadd)                                                                    \
    CUFERRY_HALF_ARITHMETIC(T, -, __hsub)                                                                    \
    CUFERRY_HALF_ARITHMETIC(T, *, __hmul)                                                                    \
    CUFERRY_HALF_ARITHMETIC(T, /, __hdiv)                                                                    \
    CUFERRY_HALF_COMPARISON(T, ==, __heq)                                                                    \
    CUFERRY_HALF_COMPARISON(T, !=, __hne)                                                                    \
    CUFERRY_HALF_COMPARISON(T, <, __hlt)                                                                     \
    CUFERRY_HALF_COMPARISON(T, <=, __hle)                                                                    \
    CUFERRY_HALF_COMPARISON(T, >, __hgt)                                                                     \
    CUFERRY_HALF_COMPARISON(T, >=, __hge)                                                                    \
    CUFERRY_HALF_FUNCTION(T, sqrt, sqrt(x))                                                                  \
    CUFERRY_HALF_FUNCTION(T, rsqrt, 1 / sqrt(x))                                                             \
    CUFERRY_HALF_FUNCTION(T, rcp, 1 / x)                                                                     \
    CUFERRY_HALF_FUNCTION(T, exp, exp(x))                                                                    \
    CUFERRY_HALF_FUNCTION(T, exp2, exp2(x))                                                                  \
    CUFERRY_HALF_FUNCTION(T, log, log(x))                                                                    \
    CUFERRY_HALF_FUNCTION(T, log2, log2(x))                                                                  \
    CUFERRY_HALF_FUNCTION(T, sin, sin(x))                                                                    \
    CUFERRY_HALF_FUNCTION(T, cos, cos(x))                                                                    \
    CUFERRY_HALF_FUNCTION(T, tanh, tanh(x))                                                                  \
    CUFERRY_HALF_FUNCTION(T, floor, floor(x))                                                                \
    CUFERRY_HALF_FUNCTION(T, ceil, ceil(x))                                                                  \
    CUFERRY_HALF_FUNCTION(T, trunc, trunc(x))                                                                \
    CUFERRY_HALF_FUNCTION(T, rint, rint(x))                                                                  \
    inline T operator+(const T& a) { return a; }                                                             \
    inline T operator-(const T& a) { return -float(a); }                                                     \
    inline T& operator++(T& a) { return a += T(1); }                                                         \
    inline T& operator--(T& a) { return a -= T(1); }                                                         \
    inline T __hneg(T a) { return -a; }                                                                      \
    inline T __habs(T a) { return fabsf(a); }                                                                \
    inline T __hmin(T a, T b) { return fminf(a, b); }                                                        \
    inline T __hmax(T a, T b) { return fmaxf(a, b); }                                                        \
    inline T __hfma(T a, T b, T c) { return fma(double(a), double(b), double(c)); }                          \
    inline T##2 __h2div(T##2 a, T##2 b) { return a / b; }                                                    \
    inline T##2 __hfma2(T##2 a, T##2 b, T##2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }   \
    inline bool __hisnan(T a) { return isnan(float(a)); }                                                    \
    inline int __hisinf(T a) { return isinf(float(a)) ? (float(a) > 0 ? 1 : -1) : 0; }                       \
    inline T __float2##name(float x) { return x; }                                                           \
    inline T __float2##name##_rn(float x) { return x; }                                                      \
    inline T __double2##name(double x) { return x; }                                                         \
    inline T __int2##name##_rn(int x) { return x; }                                                          \
    inline float __##name##2float(T x) { return x; }                                                         \
    inline int __##name##2int_rn(T x) { return __float2int_rn(x); }                                          \
    inline int __##name##2int_rz(T x) { return __float2int_rz(x); }                                          \
    inline unsigned short __##name##_as_ushort(T x) { return x.__x; }                                        \
    inline short __##name##_as_short(T x) { return short(x.__x); }                                           \
    inline T __ushort_as_##name(unsigned short bits) { return cuferry::cpu::bit_cast<T>(bits); }             \
    inline T __short_as_##name(short bits) { return cuferry::cpu::bit_cast<T>(bits); }                       \
    inline T##2 make_##name##2(T x, T y) { return {x, y}; }                                                  \
    inline T##2 __halves2##name##2(T x, T y) { return {x, y}; }                                              \
    inline T##2 __floats2##name##2_rn(float x, float y) { return {x, y}; }                                   \
    inline T##2 __float2##name##2_rn(float x) { return {x, x}; }                                             \
    inline T##2 __float22##name##2_rn(float2 pair) { return {pair.x, pair.y}; }                              \
    inline float2 __##name##22float2(T##2 pair) { return {pair.x, pair.y}; }                                 \
    inline T __low2##name(T##2 pair) { return pair.x; }                                                      \
    inline T __high2##name(T##2 pair) { return pair.y; }                                                     \
    inline float __low2float(T##2 pair) { return pair.x; }                                                   \
    inline float __high2float(T##2 pair) { return pair.y; }                                                  \
    inline T atomicAdd(T* address, T value) {                                                                \
        const T old = *address;                                                                              \
        *address = old + value;                                                                              \
        return old;                                                                                          \
    }                                                                                                        \
    inline T##2 atomicAdd(T##2 * address, T##2 value) {                                                      \
        return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)};                           \
    }

CUFERRY_HALF(__half, half, 10)
CUFERRY_HALF(__nv_bfloat16, bfloat16, 7)

#undef CUFERRY_HALF
#undef CUFERRY_HALF_FUNCTION
#undef CUFERRY_HALF_COMPARISON
#undef CUFERRY_HALF_ARITHMETIC

using half = __half;
using half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
