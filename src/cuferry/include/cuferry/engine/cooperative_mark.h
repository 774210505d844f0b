// Tells checked kernels that their launch is cooperative, which they cannot find out themselves.
#pragma once

#include "device.h"

namespace cuferry::detail {

/// Counts the launch that is queued in its lifetime in a `launch_label::cooperative`. A kernel does the
/// counting, so that it stays right when streams or graphs overlap. Needs a `device::scope`.
class cooperative_mark {
public:
    /// `counter` is the kernel that adds its `int` to the count.
    cooperative_mark(const device& owner, handle counter, stream_t on)
        : api_(owner.api), counter_(counter), on_(on) {
        api_.check(add(1), "cuLaunchKernel");
    }
    ~cooperative_mark() { add(-1); }
    cooperative_mark(const cooperative_mark&) = delete;
    cooperative_mark& operator=(const cooperative_mark&) = delete;

private:
    int add(int change) const {
        void* parameters[] = {&change};
        return api_.cuLaunchKernel(counter_, 1, 1, 1, 1, 1, 1, 0, on_, parameters, nullptr);
    }

    const driver& api_;
    const handle counter_;
    const stream_t on_;
};

} // namespace cuferry::detail
