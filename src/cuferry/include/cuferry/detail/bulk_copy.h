// Copying more than the caches hold.
#pragma once

#include <cstdint>
#include <cstring>

#include "process.h"

namespace cuferry::detail {

inline std::atomic<int>& copy_mode() {
    static std::atomic<int> mode{0};
    return mode;
}

/// As `memcpy`, for a long run of a large transfer.
inline void bulk_copy(char* to, const char* from, std::size_t bytes) {
#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
    const int mode = copy_mode();
    if (mode && bytes >= 2048) {
        const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % 64;
        std::memcpy(to, from, head);
        to += head, from += head, bytes -= head;
        const auto line = [&](std::size_t at) {
            if (mode & 1)
                asm volatile("movdqu (%0), %%xmm0; movdqu 16(%0), %%xmm1; movdqu 32(%0), %%xmm2; movdqu "
                             "48(%0), %%xmm3;"
                             "movntdq %%xmm0, (%1); movntdq %%xmm1, 16(%1); movntdq %%xmm2, 32(%1); movntdq "
                             "%%xmm3, 48(%1)"
                             :
                             : "r"(from + at), "r"(to + at)
                             : "xmm0", "xmm1", "xmm2", "xmm3", "memory");
            else
                std::memcpy(to + at, from + at, 64);
        };
        if (mode & 2)
            for (; bytes >= 16384; to += 16384, from += 16384, bytes -= 16384)
                for (std::size_t at = 0; at < 4096; at += 64)
                    for (std::size_t page = 0; page < 16384; page += 4096) {
                        if (mode & 4) __builtin_prefetch(from + page + at + 16384, 0, 2);
                        line(page + at);
                    }
        for (; bytes >= 64; to += 64, from += 64, bytes -= 64) {
            if (mode & 4) __builtin_prefetch(from + 4096, 0, 2);
            line(0);
        }
        asm volatile("sfence" ::: "memory");
    }
#endif
    std::memcpy(to, from, bytes);
}

} // namespace cuferry::detail
