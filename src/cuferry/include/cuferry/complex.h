// Complex numbers for kernels, laid out as NumPy's and aligned to twice their scalar.
#pragma once

#include "views.h"

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

namespace cuferry {

template <class T>
struct alignas(2 * sizeof(T)) complex {
    using value_type = T;

    T real_, imag_;

    complex() = default;
    CUFERRY_HD constexpr complex(T re, T im = T()) : real_(re), imag_(im) {}
    template <class U>
    CUFERRY_HD constexpr explicit complex(const complex<U>& z) : real_(T(z.real_)), imag_(T(z.imag_)) {}

    CUFERRY_HD constexpr T real() const { return real_; }
    CUFERRY_HD constexpr T imag() const { return imag_; }
    CUFERRY_HD void real(T value) { real_ = value; }
    CUFERRY_HD void imag(T value) { imag_ = value; }

    template <class U>
    CUFERRY_HD complex& operator+=(const U& other) {
        return *this = *this + other;
    }
    template <class U>
    CUFERRY_HD complex& operator-=(const U& other) {
        return *this = *this - other;
    }
    template <class U>
    CUFERRY_HD complex& operator*=(const U& other) {
        return *this = *this * other;
    }
    template <class U>
    CUFERRY_HD complex& operator/=(const U& other) {
        return *this = *this / other;
    }

    // Friends, so that a real operand converts and the names hide no function of the same name.
    friend CUFERRY_HD constexpr complex operator+(complex z) { return z; }
    friend CUFERRY_HD constexpr complex operator-(complex z) { return {-z.real_, -z.imag_}; }
    friend CUFERRY_HD constexpr complex operator+(complex a, complex b) {
        return {a.real_ + b.real_, a.imag_ + b.imag_};
    }
    friend CUFERRY_HD constexpr complex operator-(complex a, complex b) {
        return {a.real_ - b.real_, a.imag_ - b.imag_};
    }
    friend CUFERRY_HD constexpr complex operator*(complex a, complex b) {
        return {a.real_ * b.real_ - a.imag_ * b.imag_, a.real_ * b.imag_ + a.imag_ * b.real_};
    }
    friend CUFERRY_HD constexpr complex operator*(complex z, T k) { return {z.real_ * k, z.imag_ * k}; }
    friend CUFERRY_HD constexpr complex operator*(T k, complex z) { return z * k; }
    friend CUFERRY_HD constexpr complex operator/(complex z, T k) { return {z.real_ / k, z.imag_ / k}; }

    /// Scales by the divisor's larger part, whose square could overflow.
    friend CUFERRY_HD complex operator/(complex a, complex b) {
        const T scale = ::fmax(::fabs(b.real_), ::fabs(b.imag_));
        if (scale == 0) return a / scale;
        const complex unit = b / scale;
        return a / scale * conj(unit) / norm(unit);
    }

    friend CUFERRY_HD constexpr bool operator==(complex a, complex b) {
        return a.real_ == b.real_ && a.imag_ == b.imag_;
    }
    friend CUFERRY_HD constexpr bool operator!=(complex a, complex b) { return !(a == b); }

    friend CUFERRY_HD constexpr complex conj(complex z) { return {z.real_, -z.imag_}; }
    friend CUFERRY_HD constexpr T norm(complex z) { return z.real_ * z.real_ + z.imag_ * z.imag_; }
    friend CUFERRY_HD T abs(complex z) { return ::hypot(z.real_, z.imag_); }
    friend CUFERRY_HD T arg(complex z) { return ::atan2(z.imag_, z.real_); }
    friend CUFERRY_HD complex exp(complex z) {
        return complex(::cos(z.imag_), ::sin(z.imag_)) * ::exp(z.real_);
    }
    friend CUFERRY_HD complex log(complex z) { return {::log(abs(z)), arg(z)}; }

    friend CUFERRY_HD complex sqrt(complex z) {
        const T large = ::sqrt(abs(z) / 2 + ::fabs(z.real_) / 2);
        const T small = large == 0 ? large : ::fabs(z.imag_) / (2 * large);
        return z.real_ >= 0 ? complex(large, ::copysign(small, z.imag_))
                            : complex(small, ::copysign(large, z.imag_));
    }
};

template <class T>
CUFERRY_HD complex<T> polar(T radius, T angle) {
    return {radius * ::cos(angle), radius * ::sin(angle)};
}

} // namespace cuferry
