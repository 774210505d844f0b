// Starting a kernel through the driver, with or without the promise that all its blocks run at once.
#pragma once

#include <array>

#include "device.h"

namespace cuferry::detail {

struct launch_request {
    std::array<unsigned, 3> grid, block;
    unsigned shared_bytes;
    /// Whether every block is on the device at the same time, which `this_grid().sync()` needs.
    bool cooperative;

    size_t blocks() const { return size_t(grid[0]) * grid[1] * grid[2]; }
    int block_threads() const { return int(block[0] * block[1] * block[2]); }
};

[[noreturn]] inline void refuse_cooperative(const device& on, const launch_request& request,
                                            int blocks_per_multiprocessor) {
    const size_t most = size_t(blocks_per_multiprocessor) * size_t(on.attribute(cu::multiprocessors));
    throw error("a cooperative launch needs all its blocks on the device at once. This one has " +
                    std::to_string(request.blocks()) + " blocks of " +
                    std::to_string(request.block_threads()) + " threads, and the device holds at most " +
                    std::to_string(most) + " such blocks of this kernel (" +
                    std::to_string(most * size_t(request.block_threads())) +
                    " threads). Launch no more than that, and let each thread loop over several elements.",
                cu::cooperative_launch_too_large);
}

/// `function` is a `CUfunction`, or a `cpu_kernel` on the CPU back end. Needs a `device::scope`.
inline void launch_kernel(const device& on, handle function, const launch_request& request, void** parameters,
                          stream_t stream) {
    const driver& api = on.api;
    const auto& [grid, block, shared_bytes, cooperative] = request;
    if (!cooperative)
        return api.check(api.cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                            shared_bytes, stream, parameters, nullptr),
                         "cuLaunchKernel");
    const int status = api.cuLaunchCooperativeKernel(function, grid[0], grid[1], grid[2], block[0], block[1],
                                                     block[2], shared_bytes, stream, parameters);
    int resident = 0;
    if (status == cu::cooperative_launch_too_large &&
        api.cuOccupancyMaxActiveBlocksPerMultiprocessor(&resident, function, request.block_threads(),
                                                        shared_bytes) == 0)
        refuse_cooperative(on, request, resident);
    api.check(status, "cuLaunchCooperativeKernel");
}

} // namespace cuferry::detail
