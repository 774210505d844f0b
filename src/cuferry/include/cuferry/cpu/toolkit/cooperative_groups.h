// Stands in for CUDA's header of this name, with the grid, the block, and tiles of a warp or less.
#pragma once

#include "../shim.h"

namespace cooperative_groups {

class thread_block {
public:
    static void sync() { __syncthreads(); }
    static unsigned thread_rank() {
        return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    }
    static unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
    static unsigned size() { return num_threads(); }
    static dim3 group_index() { return blockIdx; }
    static dim3 thread_index() { return threadIdx; }
    static dim3 dim_threads() { return blockDim; }
    static dim3 group_dim() { return blockDim; }
};

class grid_group {
public:
    static bool is_valid() { return cuferry::cpu::launch_is_cooperative(); }
    static void sync() { cuferry::cpu::meet_grid(); }
    static unsigned long long block_rank() {
        return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    }
    static unsigned long long thread_rank() {
        return block_rank() * thread_block::size() + thread_block::thread_rank();
    }
    static unsigned long long num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
    static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
    static unsigned long long size() { return num_threads(); }
    static dim3 block_index() { return blockIdx; }
    static dim3 dim_blocks() { return gridDim; }
    static dim3 group_dim() { return gridDim; }
};

template <unsigned Size, class Parent = void>
class thread_block_tile {
    static_assert(Size && Size <= 32 && !(Size & (Size - 1)),
                  "cuferry: on the CPU back end, a tile has 1, 2, 4, 8, 16 or 32 threads.");

public:
    thread_block_tile() = default;
    template <class Other>
    thread_block_tile(const thread_block_tile<Size, Other>&) {}

    static void sync() { __syncwarp(lanes()); }
    static unsigned thread_rank() { return thread_block::thread_rank() % Size; }
    static constexpr unsigned num_threads() { return Size; }
    static constexpr unsigned size() { return Size; }
    static unsigned meta_group_rank() { return thread_block::thread_rank() / Size; }
    static unsigned meta_group_size() { return (thread_block::size() + Size - 1) / Size; }

    template <class T>
    static T shfl(T value, int rank) {
        return __shfl_sync(lanes(), value, rank, Size);
    }
    template <class T>
    static T shfl_up(T value, unsigned delta) {
        return __shfl_up_sync(lanes(), value, delta, Size);
    }
    template <class T>
    static T shfl_down(T value, unsigned delta) {
        return __shfl_down_sync(lanes(), value, delta, Size);
    }
    template <class T>
    static T shfl_xor(T value, unsigned flip) {
        return __shfl_xor_sync(lanes(), value, int(flip), Size);
    }
    static unsigned ballot(int vote) { return __ballot_sync(lanes(), vote) >> first_lane(); }
    static int any(int vote) { return __any_sync(lanes(), vote); }
    static int all(int vote) { return __all_sync(lanes(), vote); }

private:
    static unsigned first_lane() { return thread_block::thread_rank() % 32 / Size * Size; }
    static unsigned lanes() { return ~0u >> (32 - Size) << first_lane(); }
};

inline grid_group this_grid() { return {}; }
inline thread_block this_thread_block() { return {}; }

template <unsigned Size>
thread_block_tile<Size, thread_block> tiled_partition(const thread_block&) {
    return {};
}

template <class Group>
void sync(const Group& group) {
    group.sync();
}

} // namespace cooperative_groups
