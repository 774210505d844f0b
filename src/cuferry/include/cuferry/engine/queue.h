// The stream that an operation's work goes on.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "driver.h"
#include "process.h"

namespace cuferry::detail {

/// A stream, and whether work put on it is being recorded into a graph instead of run. Keep it until all of
/// the operation's work has been queued, and drop it inside the same `device::scope`.
struct queue {
    stream_t stream = nullptr;
    bool capturing = false;
    /// 0 for the legacy stream. Unlike a handle, it is never given to a later stream.
    unsigned long long id = 0;
    /// For a substitute: when the last copy goes, the per-thread stream is made to wait for it.
    std::shared_ptr<void> rejoin = {};
};

/// The per-thread default stream has one handle, which means another stream on each thread, and it ends with
/// its thread. Staging threads, chunks and events need a stream that stays the same. So the work goes on a
/// substitute, which first waits for the thread's own stream and is then awaited by it.
class substitute_streams {
public:
    explicit substitute_streams(const driver& api) : api_(api) {}

    queue for_this_thread() {
        const stream_t own = special_stream(cu::per_thread_stream), substitute = find();
        const auto event = std::make_shared<scoped_event>(api_);
        api_.check(event->join(substitute, own), "cuStreamWaitEvent");
        // Only a fault can make this join fail, and the next call reports that.
        const auto rejoin = [event, own, substitute](void*) { event->join(own, substitute); };
        constexpr unsigned long long beyond_the_drivers_ids = 1ULL << 63;
        return {substitute, false, beyond_the_drivers_ids + thread_number(), {substitute, rejoin}};
    }

private:
    /// A thread that is given the id of one that has ended takes over its substitute.
    stream_t find() {
        const std::lock_guard<std::mutex> lock(mutex_);
        stream_t& found = streams_[std::this_thread::get_id()];
        if (!found) api_.check(api_.cuStreamCreate(&found, cu::non_blocking), "cuStreamCreate");
        return found;
    }

    const driver& api_;
    std::mutex mutex_;
    std::map<std::thread::id, stream_t> streams_;
};

} // namespace cuferry::detail
