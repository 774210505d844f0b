// Whether an upload's chunks pass through the host's memory, or stay in its cache.
#pragma once

#include <unistd.h>

#include <algorithm>

#include "bulk_copy.h"

namespace cuferry::detail {

/// The size of the cache that devices read from; 0 unless the processor is known to have one.
inline std::size_t cache_for_devices() {
#if defined(__x86_64__) && defined(_SC_LEVEL3_CACHE_SIZE) && !defined(__CUDA_ARCH__)
    static const std::size_t bytes = [] {
        constexpr unsigned intel = 0x756e6547; // "Genu"
        unsigned leaf = 0, vendor;
        asm("cpuid" : "+a"(leaf), "=b"(vendor) : : "ecx", "edx");
        return vendor == intel ? std::size_t(std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), 0L)) : 0;
    }();
    return bytes;
#else
    return 0;
#endif
}

/// Streamed chunks put each byte on the memory bus three times, which can slow the link by a quarter. A few
/// small chunks in the cache put it there once. But they must first be warmed, take more threads to fill, and
/// are pushed out of a smaller cache. docs/performance.md has the measurements behind these limits.
struct route {
    static constexpr std::size_t mib = std::size_t(1) << 20, least_cached = 192 * mib,
                                 unlimited = ~std::size_t(0);

    stores kind = stores::streaming;
    /// The most bytes in one chunk, and the most chunks in use.
    std::size_t window = unlimited, chunks = unlimited;

    static route choose(std::size_t bytes, unsigned threads, std::size_t cache) {
        if (bytes < least_cached || threads < 12 || cache < 256 * mib) return {};
        // Larger windows cost fewer calls to the driver, but longer to warm.
        return bytes < 512 * mib ? route{stores::cached, mib, 24} : route{stores::cached, 2 * mib, 20};
    }
};

} // namespace cuferry::detail
