// CUDA's `__` functions. The fast approximations are computed in full precision.
#pragma once

#include <math.h>

namespace cuferry::cpu {

template <class To, class From>
To bit_cast(const From& from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    __builtin_memcpy(static_cast<void*>(&to), &from, sizeof to);
    return to;
}

/// A whole number as an integer, clamped to its range as on a GPU.
template <class T>
T saturated(double whole) {
    constexpr bool is_signed = T(-1) < T(0);
    constexpr T highest = T(~0ULL >> (64 - 8 * sizeof(T) + is_signed));
    constexpr T lowest = T(~highest);
    if (whole != whole) return sizeof(T) == 8 ? T(1ULL << 63) : T(0);
    return whole >= double(highest) ? highest : whole <= double(lowest) ? lowest : T(whole);
}

} // namespace cuferry::cpu

// The C library declares these names but does not export them.
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf

inline float __saturatef(float x) { return x > 0 ? fminf(x, 1) : 0; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return float(1 / sqrt(double(x))); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __ddiv_rn(double a, double b) { return a / b; }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline double __drcp_rn(double x) { return 1 / x; }
inline double __dsqrt_rn(double x) { return sqrt(x); }

#define CUFERRY_CONVERSIONS(real, name, T)                                                                   \
    inline T __##real##2##name##_rn(real x) { return cuferry::cpu::saturated<T>(nearbyint(x)); }             \
    inline T __##real##2##name##_rz(real x) { return cuferry::cpu::saturated<T>(trunc(x)); }                 \
    inline T __##real##2##name##_ru(real x) { return cuferry::cpu::saturated<T>(ceil(x)); }                  \
    inline T __##real##2##name##_rd(real x) { return cuferry::cpu::saturated<T>(floor(x)); }                 \
    inline real __##name##2##real##_rn(T x) { return real(x); }

CUFERRY_CONVERSIONS(float, int, int)
CUFERRY_CONVERSIONS(float, uint, unsigned)
CUFERRY_CONVERSIONS(float, ll, long long)
CUFERRY_CONVERSIONS(float, ull, unsigned long long)
CUFERRY_CONVERSIONS(double, int, int)
CUFERRY_CONVERSIONS(double, uint, unsigned)
CUFERRY_CONVERSIONS(double, ll, long long)
CUFERRY_CONVERSIONS(double, ull, unsigned long long)

#undef CUFERRY_CONVERSIONS

inline float __double2float_rn(double x) { return float(x); }
inline int __float_as_int(float x) { return cuferry::cpu::bit_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return cuferry::cpu::bit_cast<unsigned>(x); }
inline float __int_as_float(int x) { return cuferry::cpu::bit_cast<float>(x); }
inline float __uint_as_float(unsigned x) { return cuferry::cpu::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return cuferry::cpu::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return cuferry::cpu::bit_cast<double>(x); }
inline int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return int(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) {
    return cuferry::cpu::bit_cast<double>((0ULL + unsigned(high)) << 32 | unsigned(low));
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(unsigned(x)) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned long long __brevll(unsigned long long x) {
    unsigned long long reversed = 0;
    for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (x >> bit & 1);
    return reversed;
}

inline unsigned __brev(unsigned x) { return unsigned(__brevll(x) >> 32); }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const unsigned long long bytes = (0ULL + high) << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return unsigned(((0ULL + high) << 32 | low) << shift % 32 >> 32);
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return unsigned(((0ULL + high) << 32 | low) >> shift % 32);
}

inline int __mulhi(int a, int b) { return int(1LL * a * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(1ULL * a * b >> 32); }
inline long long __mul64hi(long long a, long long b) {
    return static_cast<long long>(__int128_t(a) * b >> 64);
}
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return static_cast<unsigned long long>(__uint128_t(a) * b >> 64);
}
inline int __mul24(int a, int b) {
    return int(1LL * (int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8));
}
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline unsigned __sad(int a, int b, unsigned sum) {
    return sum + unsigned(a > b ? 0LL + a - b : 0LL + b - a);
}
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }
inline int __hadd(int a, int b) { return int((0LL + a + b) >> 1); }
inline int __rhadd(int a, int b) { return int((1LL + a + b) >> 1); }
inline unsigned __uhadd(unsigned a, unsigned b) { return unsigned((0ULL + a + b) >> 1); }
inline unsigned __urhadd(unsigned a, unsigned b) { return unsigned((1ULL + a + b) >> 1); }

#define CUFERRY_LOAD(name)                                                                                   \
    template <class T>                                                                                       \
    T name(const T* address) {                                                                               \
        return *address;                                                                                     \
    }

#define CUFERRY_STORE(name)                                                                                  \
    template <class T, class Value>                                                                          \
    void name(T* address, Value value) {                                                                     \
        *address = value;                                                                                    \
    }

CUFERRY_LOAD(__ldg)
CUFERRY_LOAD(__ldca)
CUFERRY_LOAD(__ldcg)
CUFERRY_LOAD(__ldcs)
CUFERRY_LOAD(__ldcv)
CUFERRY_LOAD(__ldlu)
CUFERRY_STORE(__stcg)
CUFERRY_STORE(__stcs)
CUFERRY_STORE(__stwb)
CUFERRY_STORE(__stwt)

#undef CUFERRY_STORE
#undef CUFERRY_LOAD
