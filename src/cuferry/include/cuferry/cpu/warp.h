// Shuffles, votes and reductions among the 32 lanes of a warp.
#pragma once

#include "grid.h"

namespace cuferry::cpu {

template <class T>
unsigned long long bits_of(const T& value) {
    static_assert(sizeof(T) <= 8, "a warp operation takes a value of at most 8 bytes");
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T));
    return bits;
}

/// `source(lane)` picks a lane within a group of `width`. Outside the group, the caller keeps its own value.
template <class T, class Source>
T shuffle(unsigned mask, T value, int width, Source source) {
    if (width < 1 || width > 32 || width & (width - 1))
        fail(launch_failed, "a shuffle's width must be a power of 2 up to 32");
    const warp_values warp = meet_warp(mask, bits_of(value));
    const int first = int(warp.self) & -width;
    const int lane = source(int(warp.self), first);
    if (lane < 0 || lane >= first + width) return value;
    // What an absent lane gives is undefined on a GPU.
    const unsigned long long bits = warp.lanes >> lane & 1 ? warp.of[lane] : 0;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    return value;
}

inline unsigned lanes_with(const warp_values& warp, unsigned long long bits) {
    unsigned lanes = 0;
    for (unsigned lane = 0; lane < 32; ++lane)
        if (warp.lanes >> lane & 1 && warp.of[lane] == bits) lanes |= 1u << lane;
    return lanes;
}

template <class T, class Combine>
T reduce(unsigned mask, T value, Combine combine) {
    const warp_values warp = meet_warp(mask, bits_of(value));
    for (unsigned lane = 0; lane < 32; ++lane)
        if (warp.lanes >> lane & 1 && lane != warp.self) value = combine(value, T(warp.of[lane]));
    return value;
}

} // namespace cuferry::cpu

inline void __syncwarp(unsigned mask = ~0u) { cuferry::cpu::meet_warp(mask, 0); }

/// The lanes that reach the same line together.
inline unsigned __activemask(int line = __builtin_LINE()) { return cuferry::cpu::lanes_at(line); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
    return cuferry::cpu::shuffle(mask, value, width,
                                 [=](int, int first) { return first + (lane & (width - 1)); });
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    return cuferry::cpu::shuffle(mask, value, width, [=](int self, int first) {
        const int lane = self - int(delta % 32);
        return lane < first ? self : lane;
    });
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    return cuferry::cpu::shuffle(mask, value, width, [=](int self, int) { return self + int(delta % 32); });
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
    return cuferry::cpu::shuffle(mask, value, width, [=](int self, int) { return self ^ (flip & 31); });
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
    return cuferry::cpu::lanes_with(cuferry::cpu::meet_warp(mask, vote != 0), 1);
}

inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

inline int __uni_sync(unsigned mask, int vote) {
    const cuferry::cpu::warp_values warp = cuferry::cpu::meet_warp(mask, vote != 0);
    return cuferry::cpu::lanes_with(warp, vote != 0) == warp.lanes;
}

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
    const unsigned long long bits = cuferry::cpu::bits_of(value);
    return cuferry::cpu::lanes_with(cuferry::cpu::meet_warp(mask, bits), bits);
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* same) {
    const unsigned long long bits = cuferry::cpu::bits_of(value);
    const cuferry::cpu::warp_values warp = cuferry::cpu::meet_warp(mask, bits);
    *same = cuferry::cpu::lanes_with(warp, bits) == warp.lanes;
    return *same ? mask : 0;
}

#define CUFERRY_REDUCE(name, T, expression)                                                                  \
    template <class = void>                                                                                  \
    T name(unsigned mask, T value) {                                                                         \
        return cuferry::cpu::reduce(mask, value, [](T a, T b) { return T(expression); });                    \
    }

CUFERRY_REDUCE(__reduce_add_sync, int, unsigned(a) + unsigned(b))
CUFERRY_REDUCE(__reduce_add_sync, unsigned, a + b)
CUFERRY_REDUCE(__reduce_min_sync, int, b < a ? b : a)
CUFERRY_REDUCE(__reduce_min_sync, unsigned, b < a ? b : a)
CUFERRY_REDUCE(__reduce_max_sync, int, b > a ? b : a)
CUFERRY_REDUCE(__reduce_max_sync, unsigned, b > a ? b : a)
CUFERRY_REDUCE(__reduce_and_sync, unsigned, (a & b))
CUFERRY_REDUCE(__reduce_or_sync, unsigned, a | b)
CUFERRY_REDUCE(__reduce_xor_sync, unsigned, a ^ b)

#undef CUFERRY_REDUCE
