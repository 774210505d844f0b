// The rules by which CUDA ends a graph capture, so that tests on the CPU back end see a call that breaks one.
// No graph is made: work on the captured stream is queued as usual, as if the graph were launched once.
#pragma once

#include <atomic>

#include "driver.h"
#include "process.h"

namespace cuferry::detail {

/// There is one capture at a time.
class cpu_capture {
public:
    /// `mode` is a `CUstreamCaptureMode`. Of this back end's own streams, only the per-thread ones block.
    void begin(stream_t on, int mode) {
        mode_ = mode, thread_ = thread_number(), broken_ = false;
        stream_ = on;
    }

    /// Tells whether the capture lasted.
    bool end() { return stream_.exchange(nullptr) && !broken_; }

    static int& thread_mode() {
        static thread_local int mode = global;
        return mode;
    }

    int is_capturing(stream_t on, int* answer) const {
        *answer = on && on == stream_ && (!blocking() || thread_ == thread_number());
        return address_of(on) <= cu::legacy_stream && blocking() ? cu::stream_capture_implicit : 0;
    }

    /// The status of an allocation, a free or a wait, which the modes of the thread and the capture may
    /// forbid.
    int unsafe_call() {
        if (!stream_ || mode_ == cu::capture_relaxed || thread_mode() == cu::capture_relaxed) return 0;
        return thread_ == thread_number() || (mode_ == global && thread_mode() == global) ? refuse() : 0;
    }

    int wait_for_device() { return stream_ ? refuse() : 0; }

    void use_legacy_stream() {
        if (blocking()) broken_ = true;
    }

private:
    static constexpr int global = 0, not_permitted = 900;

    bool blocking() const { return address_of(stream_) == cu::per_thread_stream; }
    int refuse() { return broken_ = true, not_permitted; }

    std::atomic<stream_t> stream_{nullptr};
    std::atomic<int> mode_{global};
    std::atomic<unsigned long long> thread_{0};
    std::atomic<bool> broken_{false};
};

} // namespace cuferry::detail
