// Filled chunks on their way to the driver.
#pragma once

#include "ring.h"

namespace cuferry::detail {

/// The driver serves one thread at a time, and is fastest for the one that called it last. So a thread that
/// finds another there leaves its chunk to that one, and goes on filling.
class outbox {
public:
    struct parcel {
        ring::lease chunk;
        address to;
        size_t bytes;
    };

    /// After this many chunks the next thread takes over, so that the caller gets to hear of Ctrl-C.
    static constexpr size_t shift = 32;

    /// Once every call has returned, every copy has been started, or one call has thrown.
    void send(parcel mine) {
        auto lock = lock_briefly(mutex_);
        if (attended_ && served_ < shift) return left_.push_back(std::move(mine));
        const size_t turn = ++turn_;
        attended_ = true, served_ = 0;
        lock.unlock();
        try {
            start(std::move(mine));
            for (std::vector<parcel> batch; !(batch = take_left(turn)).empty();)
                for (parcel& each : batch) start(std::move(each));
        } catch (...) {
            while (!take_left(turn).empty()) continue; // Other threads may be waiting for these chunks.
            throw;
        }
    }

private:
    static void start(parcel one) { one.chunk.copy(one.to, address_of(one.chunk.data()), one.bytes); }

    /// An empty batch ends the turn.
    std::vector<parcel> take_left(size_t turn) {
        const auto lock = lock_briefly(mutex_);
        if (turn != turn_) return {};
        attended_ = !left_.empty();
        served_ += left_.size();
        return std::exchange(left_, {});
    }

    std::mutex mutex_;
    std::vector<parcel> left_;
    bool attended_ = false;
    size_t turn_ = 0, served_ = 0;
};

} // namespace cuferry::detail
