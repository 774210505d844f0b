// What it takes to leave a graph capture alone, whichever thread and stream it is on.
#pragma once

#include "driver.h"

namespace cuferry::detail {

/// Lets this thread free memory and ask about events. During a capture, either would otherwise end it.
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

/// While a blocking stream is being captured, any use of the legacy stream ends the capture, in every mode.
inline bool legacy_stream_is_usable(const driver& api) {
    int capturing = 0;
    return api.cuStreamIsCapturing(nullptr, &capturing) != cu::stream_capture_implicit;
}

} // namespace cuferry::detail
