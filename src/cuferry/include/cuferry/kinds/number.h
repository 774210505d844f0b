// The types that count as numbers: they are plain, and a raw pointer to one needs a count.
#if defined(CUFERRY_HOST_TYPES)

#include <complex>

#include "../complex.h"

#if defined(CUFERRY_CPU) && !defined(CUFERRY_MODULE)
#include "../cpu/shim.h"
#endif

namespace cuferry::detail {

template <class T>
struct is_number
    : std::bool_constant<(std::is_arithmetic_v<T> || std::is_enum_v<T>) && !std::is_same_v<T, long double>> {
};
template <class T>
struct is_number<std::complex<T>> : is_number<T> {};
template <class T>
struct is_number<complex<T>> : is_number<T> {};

} // namespace cuferry::detail

// Declared here, so that a file for the host compiler needs none of CUDA's headers.
#define CUFERRY_NUMBER(name)                                                                                 \
    struct name;                                                                                             \
    template <>                                                                                              \
    struct cuferry::detail::is_number<name> : std::true_type {};
#define CUFERRY_NUMBERS(stem)                                                                                \
    CUFERRY_NUMBER(stem##1) CUFERRY_NUMBER(stem##2) CUFERRY_NUMBER(stem##3) CUFERRY_NUMBER(stem##4)
#define CUFERRY_WIDE_NUMBERS(stem)                                                                           \
    CUFERRY_NUMBERS(stem) CUFERRY_NUMBER(stem##4_16a) CUFERRY_NUMBER(stem##4_32a)

// CUDA 13 deprecates `double4` and its like.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#if defined(__NVCC__) && defined(__CUDACC__)
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1215, 1444
#endif
// clang-format off
CUFERRY_NUMBERS(char) CUFERRY_NUMBERS(uchar) CUFERRY_NUMBERS(short) CUFERRY_NUMBERS(ushort)
CUFERRY_NUMBERS(int) CUFERRY_NUMBERS(uint) CUFERRY_NUMBERS(float) CUFERRY_NUMBER(dim3)
CUFERRY_WIDE_NUMBERS(long) CUFERRY_WIDE_NUMBERS(ulong) CUFERRY_WIDE_NUMBERS(double)
CUFERRY_WIDE_NUMBERS(longlong) CUFERRY_WIDE_NUMBERS(ulonglong)
CUFERRY_NUMBER(__half) CUFERRY_NUMBER(__half2) CUFERRY_NUMBER(__nv_bfloat16) CUFERRY_NUMBER(__nv_bfloat162)
// clang-format on
#if defined(__NVCC__) && defined(__CUDACC__)
#pragma nv_diagnostic pop
#endif
#pragma GCC diagnostic pop

#undef CUFERRY_WIDE_NUMBERS
#undef CUFERRY_NUMBERS
#undef CUFERRY_NUMBER

#endif
