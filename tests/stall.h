// Keeps a stream busy, so that work which fails to wait would overtake it.
#pragma once

// Not by clock64: that can jump back when a kernel of any process crashes, and then the loop never ends.
__device__ inline void stall([[maybe_unused]] long long milliseconds) {
#ifndef CUFERRY_CPU
    long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < milliseconds * 1000000);
#endif
}
