// Host memory that the device can copy by itself.
#pragma once

#include <sys/mman.h>

#include <utility>

#include "driver.h"

namespace cuferry::detail {

/// `cuMemHostAlloc` clears small pages for one thread at a time, and keeps every copy waiting meanwhile. Here
/// each thread clears its own, huge ones if the system has them, and the driver only locks them.
class pinned_pages {
public:
    /// Returns the driver's status. A driver that cannot lock memory copies it as it is, more slowly.
    int map(const driver& api, size_t bytes) {
        mapped_bytes_ = bytes + huge_page;
        mapping_ = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapping_ == MAP_FAILED) return cu::out_of_memory;
        madvise(data(), bytes, MADV_HUGEPAGE);
        // After a fork, a write would otherwise move a page away from where the device reads it.
        int status = madvise(data(), bytes, MADV_DONTFORK) ? cu::out_of_memory : 0;
        for (size_t at = 0; at < bytes; at += 4096) data()[at] = 0;
        if (status == 0) status = api.cuMemHostRegister(data(), bytes, cu::portable);
        if (status == 0 || status == cu::not_supported) return 0;
        unmap();
        return status;
    }

    char* data() const { return pointer_to(round_up(address_of(mapping_), huge_page)); }

    void unpin(const driver& api) const { api.cuMemHostUnregister(data()); }
    /// After `unpin`, or after a reset of the device.
    void unmap() {
        if (mapping_) munmap(std::exchange(mapping_, nullptr), mapped_bytes_);
    }

private:
    static constexpr size_t huge_page = size_t(2) << 20;

    void* mapping_ = nullptr;
    size_t mapped_bytes_ = 0;
};

} // namespace cuferry::detail
