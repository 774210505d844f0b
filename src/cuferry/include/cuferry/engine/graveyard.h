// Memory that its owner has dropped, kept until the work on it has ended.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <utility>

#include "driver.h"

namespace cuferry::detail {

/// Lets this thread ask about events while a stream is being captured into a graph.
class relaxed_capture {
public:
    explicit relaxed_capture(const driver& api) : api_(api) {
        api_.cuThreadExchangeStreamCaptureMode(&mode_);
    }
    ~relaxed_capture() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }
    relaxed_capture(const relaxed_capture&) = delete;
    relaxed_capture& operator=(const relaxed_capture&) = delete;

private:
    const driver& api_;
    int mode_ = cu::capture_relaxed;
};

class graveyard {
public:
    explicit graveyard(const driver& api) : api_(api) {}

    /// `release` runs once `done` has passed or, with no event, once the whole device has been idle.
    /// `bytes` counts towards `crowded`.
    void bury(handle done, size_t bytes, std::function<void()> release) {
        std::lock_guard<std::mutex> lock(mutex_);
        (done ? timed_ : untimed_).push_back({done, bytes, std::move(release)});
        bytes_ += bytes;
    }

    /// Whether enough is waiting to be worth stalling for.
    bool crowded() {
        std::lock_guard<std::mutex> lock(mutex_);
        return bytes_ > (size_t(256) << 20) || untimed_.size() > 256;
    }

    /// Releases what has finished. Never waits for the device, and asks about few unfinished events.
    void sweep() {
        for (int unfinished = 0; unfinished < 2;) {
            std::unique_lock<std::mutex> lock(mutex_);
            if (timed_.size() <= size_t(unfinished)) return;
            const relaxed_capture relaxed(api_);
            const auto next = timed_.begin() + unfinished;
            if (api_.cuEventQuery(next->done) == cu::not_ready) {
                ++unfinished;
                continue;
            }
            grave finished = std::move(*next);
            timed_.erase(next);
            bytes_ -= finished.bytes;
            lock.unlock();
            open(finished);
        }
    }

    /// Waits for the whole device, releases everything buried before the wait, and returns its status.
    int drain() {
        std::deque<grave> timed, untimed;
        {
            std::lock_guard<std::mutex> lock(mutex_);
            timed.swap(timed_);
            untimed.swap(untimed_);
            bytes_ = 0;
        }
        const int status = api_.cuCtxSynchronize();
        const bool idle = status == 0 || cu::is_fault(status);
        for (auto* graves : {&timed, &untimed})
            for (grave& each : *graves)
                idle ? open(each) : bury(each.done, each.bytes, std::move(each.release));
        return status;
    }

private:
    struct grave {
        handle done;
        size_t bytes;
        std::function<void()> release;
    };

    /// Runs unlocked: a release may drop the last owner of something else that is then buried.
    void open(grave& finished) {
        if (finished.done) api_.cuEventDestroy(finished.done);
        std::exchange(finished.release, nullptr)();
    }

    const driver& api_;
    std::mutex mutex_;
    std::deque<grave> timed_, untimed_;
    size_t bytes_ = 0;
};

} // namespace cuferry::detail
