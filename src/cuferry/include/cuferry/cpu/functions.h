// The functions that device code has without an include.
#pragma once

// The `.h` forms put the overloads in the global namespace, without which `abs(-0.75f)` is 0.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CUFERRY_MIN_MAX(Result, A, B)                                                                        \
    inline Result min(A a, B b) { return (Result)b < (Result)a ? b : a; }                                    \
    inline Result max(A a, B b) { return (Result)b > (Result)a ? b : a; }

#define CUFERRY_INTEGER_MIN_MAX(T)                                                                           \
    CUFERRY_MIN_MAX(T, T, T)                                                                                 \
    CUFERRY_MIN_MAX(unsigned T, unsigned T, unsigned T)                                                      \
    CUFERRY_MIN_MAX(unsigned T, T, unsigned T)                                                               \
    CUFERRY_MIN_MAX(unsigned T, unsigned T, T)

CUFERRY_INTEGER_MIN_MAX(int)
CUFERRY_INTEGER_MIN_MAX(long)
CUFERRY_INTEGER_MIN_MAX(long long)

#undef CUFERRY_INTEGER_MIN_MAX
#undef CUFERRY_MIN_MAX

inline float min(float a, float b) { return fminf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double min(float a, double b) { return fmin(a, b); }
inline double min(double a, float b) { return fmin(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline double max(float a, double b) { return fmax(a, b); }
inline double max(double a, float b) { return fmax(a, b); }
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

namespace cuferry::cpu {

/// Exact at every multiple of one half.
inline double sin_pi(double x) {
    const double turn = remainder(x, 2.0);
    return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1.0, turn) - turn : turn));
}

inline double cos_pi(double x) { return sin_pi(0.5 - fabs(remainder(x, 2.0))); }

/// Newton's method on log(erfc), which is concave, so that it converges from any start to the right of the
/// root.
inline double inverse_erfc(double y) {
    if (!(y > 0 && y < 2)) return y == 0 ? HUGE_VAL : y == 2 ? -HUGE_VAL : double(NAN);
    const long double tail = y > 1 ? 2 - y : y;
    long double x = sqrtl(-logl(tail));
    for (int step = 0; step < 8; ++step) x += logl(erfcl(x) / tail) * erfcl(x) * expl(x * x) / M_2_SQRTPI;
    return double(y > 1 ? -x : x);
}

inline double inverse_erf(double y) {
    if (!(fabs(y) < 0.5)) return copysign(inverse_erfc(1 - fabs(y)), y);
    double x = y;
    for (int step = 0; step < 6; ++step) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
    return x;
}

} // namespace cuferry::cpu

// Templates, so that they give way where a newer C library declares the same name.
#define CUFERRY_UNARY(name, expression)                                                                      \
    template <class = void>                                                                                  \
    double name(double x) {                                                                                  \
        return expression;                                                                                   \
    }                                                                                                        \
    template <class = void>                                                                                  \
    float name(float x) {                                                                                    \
        return float(name(double(x)));                                                                       \
    }                                                                                                        \
    template <class = void>                                                                                  \
    float name##f(float x) {                                                                                 \
        return float(name(double(x)));                                                                       \
    }

CUFERRY_UNARY(rsqrt, 1 / sqrt(x))
CUFERRY_UNARY(rcbrt, 1 / cbrt(x))
CUFERRY_UNARY(sinpi, cuferry::cpu::sin_pi(x))
CUFERRY_UNARY(cospi, cuferry::cpu::cos_pi(x))
CUFERRY_UNARY(erfinv, cuferry::cpu::inverse_erf(x))
CUFERRY_UNARY(erfcinv, cuferry::cpu::inverse_erfc(x))
CUFERRY_UNARY(normcdf, erfc(-x* M_SQRT1_2) / 2)
CUFERRY_UNARY(normcdfinv, -M_SQRT2* cuferry::cpu::inverse_erfc(2 * x))

#undef CUFERRY_UNARY

inline float exp10(float x) { return exp10f(x); }
inline void sincos(float x, float* s, float* c) { sincosf(x, s, c); }
inline void sincospi(double x, double* s, double* c) { *s = sinpi(x), *c = cospi(x); }
inline void sincospi(float x, float* s, float* c) { *s = sinpif(x), *c = cospif(x); }
inline void sincospif(float x, float* s, float* c) { sincospi(x, s, c); }
inline float fdividef(float a, float b) { return a / b; }

inline double rhypot(double a, double b) { return 1 / hypot(a, b); }
inline double norm3d(double a, double b, double c) { return hypot(hypot(a, b), c); }
inline double norm4d(double a, double b, double c, double d) { return hypot(hypot(a, b), hypot(c, d)); }
inline double rnorm3d(double a, double b, double c) { return 1 / norm3d(a, b, c); }
inline double rnorm4d(double a, double b, double c, double d) { return 1 / norm4d(a, b, c, d); }
inline float rhypotf(float a, float b) { return float(rhypot(a, b)); }
inline float norm3df(float a, float b, float c) { return float(norm3d(a, b, c)); }
inline float norm4df(float a, float b, float c, float d) { return float(norm4d(a, b, c, d)); }
inline float rnorm3df(float a, float b, float c) { return float(rnorm3d(a, b, c)); }
inline float rnorm4df(float a, float b, float c, float d) { return float(rnorm4d(a, b, c, d)); }

/// Nanoseconds, which is about the rate of a GPU's clock.
inline long long clock64() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}
