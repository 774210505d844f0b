// CUDA C++ for the host compiler. Include it before any kernel, and put `cuferry/cpu/toolkit` on the include
// path if the source includes CUDA's own headers.
//
// One kernel runs at a time, one thread after another, on the thread that calls `cuferry::cpu::run`.
#pragma once

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)
#error "cuferry/cpu/shim.h is for the host compiler. Drop -DCUFERRY_CPU, or compile with g++ or clang++."
#endif

// Device code has no `std::cyl_bessel_j` and the like, and they are half of a small module's compile time.
#if defined(CUFERRY_MODULE) && __has_include(<bits/c++config.h>)
#include <bits/c++config.h>
#undef _GLIBCXX_USE_STD_SPEC_FUNCS
#endif

#include "atomics.h"
#include "functions.h"
#include "grid.h"
#include "intrinsics.h"
#include "qualifiers.h"
#include "vectors.h"
#include "warp.h"

#ifndef CUFERRY_CPU_SEPARATE_RUNTIME
#include "runtime.h"
#endif
