// Read before each CUDA file, so that clang sees what nvcc would.
#pragma once
#pragma clang system_header

// nvcc includes these in every file.
#include <string.h>
#include <time.h>

// clang drops CUDA's `managed` attribute, which would make such a variable look like a host one.
#undef __managed__
#define __managed__ __attribute__((device, annotate("managed")))

// nvcc has these on the host too. As templates, they give way to any that the program declares.
template <class T, class U, bool = __is_arithmetic(T) && __is_arithmetic(U)>
struct __cuferry_numbers {};
template <class T, class U>
struct __cuferry_numbers<T, U, true> {
    typedef decltype(T() + U()) sum;
};
#define CUFERRY_HOST_BINARY(name)                                                                            \
    template <class T, class U>                                                                              \
    typename __cuferry_numbers<T, U>::sum name(T, U);
#define CUFERRY_HOST_UNARY(name)                                                                             \
    template <class T>                                                                                       \
    typename __cuferry_numbers<T, double>::sum name(T);                                                      \
    template <class T, class = typename __cuferry_numbers<T, T>::sum>                                        \
    float name##f(T);
CUFERRY_HOST_BINARY(min)
CUFERRY_HOST_BINARY(max)
CUFERRY_HOST_BINARY(umin)
CUFERRY_HOST_BINARY(umax)
CUFERRY_HOST_UNARY(rsqrt)
CUFERRY_HOST_UNARY(rcbrt)
CUFERRY_HOST_UNARY(sinpi)
CUFERRY_HOST_UNARY(cospi)
CUFERRY_HOST_UNARY(erfinv)
CUFERRY_HOST_UNARY(erfcinv)
CUFERRY_HOST_UNARY(normcdf)
CUFERRY_HOST_UNARY(normcdfinv)
#undef CUFERRY_HOST_BINARY
#undef CUFERRY_HOST_UNARY
