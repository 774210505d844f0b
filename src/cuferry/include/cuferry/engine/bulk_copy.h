// Copying into memory that this processor will not read soon.
#pragma once

#include <cstdint>
#include <cstring>

// Sanitizers see nothing of what assembly does.
#if defined(__x86_64__) && !defined(__CUDA_ARCH__) && !defined(__SANITIZE_ADDRESS__) &&                      \
    !defined(__SANITIZE_THREAD__)
#define CUFERRY_STREAMING_STORES
#endif

namespace cuferry::detail {

/// Shorter runs gain nothing from `bulk_copy`.
constexpr std::size_t bulk_run = 2048;

/// As `memcpy`, for a source that is not in the cache. Others see the bytes only after `end_bulk_copies`.
/// Its streaming stores bypass the cache, and so need not first read what they overwrite. The C library uses
/// such stores only for runs larger than any chunk of the ring.
inline void bulk_copy(char* to, const char* from, std::size_t bytes) {
#ifdef CUFERRY_STREAMING_STORES
    if (bytes >= bulk_run) {
        constexpr std::size_t line = 64, page = 4096, pages = 4 * page;
        const auto copy_line = [&](std::size_t at, std::size_t ahead) {
            asm volatile(
                "prefetcht1 (%0,%2)\n"
                "movdqu (%0), %%xmm0; movdqu 16(%0), %%xmm1; movdqu 32(%0), %%xmm2; movdqu 48(%0), %%xmm3\n"
                "movntdq %%xmm0, (%1); movntdq %%xmm1, 16(%1)\n"
                "movntdq %%xmm2, 32(%1); movntdq %%xmm3, 48(%1)"
                :
                : "r"(from + at), "r"(to + at), "r"(ahead)
                : "xmm0", "xmm1", "xmm2", "xmm3", "memory");
        };
        const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % line;
        std::memcpy(to, from, head);
        to += head, from += head, bytes -= head;
        // The hardware reads ahead within each page, so four at a time keep more of the memory busy.
        for (; bytes >= pages; to += pages, from += pages, bytes -= pages)
            for (std::size_t at = 0; at < page; at += line)
                for (std::size_t start = 0; start < pages; start += page) copy_line(start + at, pages);
        for (; bytes >= line; to += line, from += line, bytes -= line) copy_line(0, page);
    }
#endif
    std::memcpy(to, from, bytes);
}

inline void end_bulk_copies() {
#ifdef CUFERRY_STREAMING_STORES
    asm volatile("sfence" ::: "memory");
#endif
}

} // namespace cuferry::detail
