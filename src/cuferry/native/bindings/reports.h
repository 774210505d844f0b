// What kernels have to tell Python: bad accesses and, on the CPU back end, their output and failed
// assertions.
#pragma once

#include <functional>

#include "bindings/block.h"

namespace cuferry::native {

/// The blocks of a launch. It keeps none of them alive.
struct reach {
    std::vector<std::weak_ptr<block>> blocks;
};

/// The `launch_label` of a checked module on one device.
class module_label;

/// Runs `launch` with `number` in the label. It needs a `device::scope`, and no GIL.
void labelled(module_label& label, unsigned number, stream_t on, bool cooperative,
              const std::function<void()>& launch);

bool is_checked(const device& owner);

/// Lets Python print or raise what there is to report.
void deliver_reports(device& owner);

/// Runs `work`, which waits for kernels. If it fails, a report says more than its error would.
template <class Work>
void with_reports(device& owner, Work&& work) {
    try {
        work();
    } catch (const std::exception&) {
        deliver_reports(owner);
        throw;
    }
    deliver_reports(owner);
}

/// Runs `read`, unless a kernel that it would wait for has made a bad access.
template <class Read>
nb::object read_with_reports(const lease& from, u64 stream, Read&& read) {
    device& owner = from.get()->memory.owner();
    if (is_checked(owner))
        with_reports(owner, [&] {
            transfer_on(from.get(), stream, false,
                        [](device& on, stream_t queued) { on.synchronize(queued); });
        });
    nb::object result;
    with_reports(owner, [&] { result = read(); });
    return result;
}

} // namespace cuferry::native
