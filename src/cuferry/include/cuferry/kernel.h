// What the source of every Module starts with, under NVRTC, nvcc and the host compiler.
// On a GPU it is C++11, because `cf.declarations` hands it to other libraries, which choose the standard.
#pragma once

#if !defined(__CUDACC__) && !defined(__CUDACC_RTC__)
#include "cpu/shim.h"
#endif

#ifdef __CUDACC_RTC__
// The choices of <cuda/std/cstdint>, which declares the same names.
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;
#else
#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#endif

#include "complex.h"
#include "views.h"

#ifdef __CUDACC_RTC__
#define CUFERRY_OFFSET_OF(T, member) cuferry::size_t(__INTADDR__(&((T*)0)->member))
#else
#define CUFERRY_OFFSET_OF(T, member) __builtin_offsetof(T, member)
#endif

namespace cuferry {
namespace detail {

/// Assigns a member of a struct to or from its column, which `=` cannot do for an array.
template <class T>
CUFERRY_HD void assign(T& to, const T& from) {
    to = from;
}

template <class T, size_t N>
CUFERRY_HD void assign(T (&to)[N], const T (&from)[N]) {
    for (size_t i = 0; i < N; ++i) assign(to[i], from[i]);
}

} // namespace detail
} // namespace cuferry
