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
// Nothing here is run: the bodies exist because an argument's type may have no linkage.
template <class T, class U,
          bool = (__is_arithmetic(T) || __is_enum(T)) && (__is_arithmetic(U) || __is_enum(U))>
struct __cuferry_numbers {};
template <class T, class U>
struct __cuferry_numbers<T, U, true> {
    typedef decltype(T() + U()) sum;
};
#define CUFERRY_HOST_BINARY(name)                                                                            \
    template <class T, class U>                                                                              \
    typename __cuferry_numbers<T, U>::sum name(T a, U b) {                                                   \
        return a + b;                                                                                        \
    }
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

// nvcc's built-in atomics. The leading argument, a pointer, gives the result's type.
enum {
    __NV_ATOMIC_RELAXED,
    __NV_ATOMIC_CONSUME,
    __NV_ATOMIC_ACQUIRE,
    __NV_ATOMIC_RELEASE,
    __NV_ATOMIC_ACQ_REL,
    __NV_ATOMIC_SEQ_CST
};
enum {
    __NV_THREAD_SCOPE_THREAD,
    __NV_THREAD_SCOPE_BLOCK,
    __NV_THREAD_SCOPE_CLUSTER,
    __NV_THREAD_SCOPE_DEVICE,
    __NV_THREAD_SCOPE_SYSTEM
};
__device__ void __nv_atomic_thread_fence(int, int = 0);
#define CUFERRY_ATOMIC(name)                                                                                 \
    template <class T, class... Rest>                                                                        \
    __device__ T __nv_atomic_##name(T* at, Rest...) {                                                        \
        return *at;                                                                                          \
    }
#define CUFERRY_ATOMICS(name) CUFERRY_ATOMIC(name) CUFERRY_ATOMIC(name##_n)
#define CUFERRY_UPDATES(name) CUFERRY_ATOMIC(name) CUFERRY_ATOMIC(fetch_##name)
CUFERRY_ATOMICS(load)
CUFERRY_ATOMICS(store)
CUFERRY_ATOMICS(exchange)
CUFERRY_ATOMICS(compare_exchange)
CUFERRY_UPDATES(add)
CUFERRY_UPDATES(sub)
CUFERRY_UPDATES(and)
CUFERRY_UPDATES(or)
CUFERRY_UPDATES(xor)
CUFERRY_UPDATES(min)
CUFERRY_UPDATES(max)
#undef CUFERRY_ATOMIC
#undef CUFERRY_ATOMICS
#undef CUFERRY_UPDATES
