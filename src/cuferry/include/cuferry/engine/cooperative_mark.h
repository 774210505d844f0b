// Tells checked kernels that their launch is cooperative, which they cannot find out themselves.
#pragma once

#include <map>
#include <mutex>

#include "device.h"

namespace cuferry::detail {

/// Keeps a `launch_label::cooperative` from 0 while the work runs that is queued in its lifetime.
/// Needs a `device::scope`.
class cooperative_mark {
public:
    cooperative_mark(const device& owner, address word, const queue& on)
        : api_(owner.api), byte_(word + byte_for(on)), stream_(on.stream) {
        api_.check(api_.cuMemsetD8Async(byte_, 1, 1, stream_), "cuMemsetD8Async");
    }
    ~cooperative_mark() { api_.cuMemsetD8Async(byte_, 0, 1, stream_); }
    cooperative_mark(const cooperative_mark&) = delete;
    cooperative_mark& operator=(const cooperative_mark&) = delete;

private:
    /// Streams get the word's bytes in turn, so that the end of one launch does not hide another beside it.
    static size_t byte_for(const queue& on) {
        static std::mutex mutex;
        static auto& turns = *new std::map<unsigned long long, size_t>;
        const std::lock_guard<std::mutex> lock(mutex);
        return turns.try_emplace(on.id, turns.size()).first->second % sizeof(unsigned);
    }

    const driver& api_;
    const address byte_;
    const stream_t stream_;
};

} // namespace cuferry::detail
