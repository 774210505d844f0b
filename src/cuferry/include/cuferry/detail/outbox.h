// Filled chunks on their way to the driver.
#pragma once

#include "ring.h"

namespace cuferry::detail {

/// The driver serves one thread at a time, and is several times faster for the one that called it last. So a
/// thread that finds another there leaves its chunk to that one, and goes on filling.
class outbox {
public:
    struct parcel {
        ring::lease chunk;
        address to;
        size_t bytes;
    };

    explicit outbox(stream_t stream) : stream_(stream) {}

    /// Once every call has returned, every copy has been started, or one call has thrown.
    void send(parcel mine) {
        auto lock = lock_briefly(mutex_);
        if (std::exchange(attended_, true)) return left_.push_back(std::move(mine));
        lock.unlock();
        try {
            start(std::move(mine));
            for (std::vector<parcel> batch; !(batch = take_left(false)).empty();)
                for (parcel& each : batch) start(std::move(each));
        } catch (...) {
            take_left(true); // Other threads may be waiting for these chunks.
            throw;
        }
    }

private:
    void start(parcel one) { one.chunk.copy(one.to, address_of(one.chunk.data()), one.bytes, stream_); }

    std::vector<parcel> take_left(bool leaving) {
        const auto lock = lock_briefly(mutex_);
        attended_ = !leaving && !left_.empty();
        return std::exchange(left_, {});
    }

    const stream_t stream_;
    std::mutex mutex_;
    std::vector<parcel> left_;
    bool attended_ = false;
};

} // namespace cuferry::detail
