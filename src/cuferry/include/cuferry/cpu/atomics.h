// Atomic functions, for exactly the types that CUDA has them for. Threads take turns, so plain code is
// atomic.
#pragma once

#define CUFERRY_ATOMIC_IN(name, T, expression)                                                               \
    inline T name(T* address, T value) {                                                                     \
        const T old = *address;                                                                              \
        *address = (T)(expression);                                                                          \
        return old;                                                                                          \
    }

#define CUFERRY_ATOMIC(name, T, expression)                                                                  \
    CUFERRY_ATOMIC_IN(name, T, expression)                                                                   \
    CUFERRY_ATOMIC_IN(name##_block, T, expression)                                                           \
    CUFERRY_ATOMIC_IN(name##_system, T, expression)

#define CUFERRY_INTEGER_ATOMIC(name, expression)                                                             \
    CUFERRY_ATOMIC(name, int, expression)                                                                    \
    CUFERRY_ATOMIC(name, unsigned, expression)                                                               \
    CUFERRY_ATOMIC(name, unsigned long long, expression)

#define CUFERRY_CAS_IN(name, T)                                                                              \
    inline T name(T* address, T expected, T value) {                                                         \
        const T old = *address;                                                                              \
        if (old == expected) *address = value;                                                               \
        return old;                                                                                          \
    }

#define CUFERRY_CAS(T)                                                                                       \
    CUFERRY_CAS_IN(atomicCAS, T)                                                                             \
    CUFERRY_CAS_IN(atomicCAS_block, T)                                                                       \
    CUFERRY_CAS_IN(atomicCAS_system, T)

// Signed sums wrap on a GPU.
CUFERRY_INTEGER_ATOMIC(atomicAdd, 0ULL + old + value)
CUFERRY_ATOMIC(atomicAdd, float, old + value)
CUFERRY_ATOMIC(atomicAdd, double, old + value)
CUFERRY_ATOMIC(atomicSub, int, 0U + old - value)
CUFERRY_ATOMIC(atomicSub, unsigned, old - value)
CUFERRY_INTEGER_ATOMIC(atomicExch, value)
CUFERRY_ATOMIC(atomicExch, float, value)
CUFERRY_INTEGER_ATOMIC(atomicMin, value < old ? value : old)
CUFERRY_ATOMIC(atomicMin, long long, value < old ? value : old)
CUFERRY_INTEGER_ATOMIC(atomicMax, value > old ? value : old)
CUFERRY_ATOMIC(atomicMax, long long, value > old ? value : old)
CUFERRY_INTEGER_ATOMIC(atomicAnd, (old & value))
CUFERRY_ATOMIC(atomicAnd, long long, (old & value))
CUFERRY_INTEGER_ATOMIC(atomicOr, old | value)
CUFERRY_ATOMIC(atomicOr, long long, old | value)
CUFERRY_INTEGER_ATOMIC(atomicXor, old ^ value)
CUFERRY_ATOMIC(atomicXor, long long, old ^ value)
CUFERRY_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
CUFERRY_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
CUFERRY_CAS(int)
CUFERRY_CAS(unsigned)
CUFERRY_CAS(unsigned short)
CUFERRY_CAS(unsigned long long)

#undef CUFERRY_CAS
#undef CUFERRY_CAS_IN
#undef CUFERRY_INTEGER_ATOMIC
#undef CUFERRY_ATOMIC
#undef CUFERRY_ATOMIC_IN
