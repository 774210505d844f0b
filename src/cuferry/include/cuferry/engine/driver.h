// The part of the CUDA driver API that cuferry calls, as a table of C functions.
// The table links no CUDA library, and the CPU back end fills the same one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "../error.h"

struct CUstream_st;

namespace cuferry::detail {

using std::size_t;
using address = unsigned long long;
using handle = void*;
/// `cudaStream_t`. Null is the legacy default stream.
using stream_t = CUstream_st*;

/// Values from cuda.h.
namespace cu {
constexpr int abi_version = 12000;
constexpr int invalid_value = 1, out_of_memory = 2, invalid_context = 201, context_is_destroyed = 709;
constexpr int launch_failed = 719, not_ready = 600, cooperative_launch_too_large = 720, not_supported = 801;
constexpr int multiprocessors = 16, managed_memory = 83, concurrent_managed_access = 89,
              memory_pools_supported = 115;
constexpr int host_memory = 1, device_memory = 2, unified_memory = 4;
constexpr int pointer_memory_type = 2, pointer_is_managed = 8, pointer_device_ordinal = 9;
constexpr int pool_internal_dependencies = 3, pool_release_threshold = 4;
constexpr int capture_relaxed = 2, stream_capture_implicit = 906;
constexpr unsigned non_blocking = 1, disable_timing = 2, attach_global = 1, portable = 1;
constexpr std::uintptr_t legacy_stream = 1, per_thread_stream = 2;

/// `CUDA_MEMCPY2D`.
struct copy_2d {
    struct side {
        size_t x, y;
        int memory_type;
        void* host;
        address start;
        handle array;
        size_t pitch;
    } from, to;
    size_t width, height;
};

/// `CUmemPoolProps`, for plain device memory.
struct pool_properties {
    int allocation_type = 1, handle_types = 0, location_type = 1, ordinal = 0;
    void* reserved[9] = {};
};

/// Whether the device, the MPS server or another device has ended this process's use of CUDA.
constexpr bool is_device_failure(int status) { return status == 226 || status == 810 || status == 911; }

/// Whether a status is one that no later call recovers from. Most mean that a kernel crashed.
constexpr bool is_fault(int status) {
    return status == 700 || status == 702 || status == 710 || (status >= 714 && status <= 719) ||
           status == 721 || is_device_failure(status);
}
} // namespace cu

// clang-format off
#define CUFERRY_DRIVER_CALLS(X)                                                                   \
    X(cuGetErrorString, int, const char**)                                                        \
    X(cuDeviceGet, int*, int)                                                                     \
    X(cuDeviceGetAttribute, int*, int, int)                                                       \
    X(cuDevicePrimaryCtxRetain, handle*, int)                                                     \
    X(cuCtxGetCurrent, handle*)                                                                   \
    X(cuCtxGetId, handle, unsigned long long*)                                                    \
    X(cuCtxSetCurrent, handle)                                                                    \
    X(cuCtxSynchronize, void)                                                                     \
    X(cuMemGetInfo, size_t*, size_t*)                                                             \
    X(cuMemPoolCreate, handle*, const cu::pool_properties*)                                       \
    X(cuMemPoolDestroy, handle)                                                                   \
    X(cuMemPoolSetAttribute, handle, int, void*)                                                  \
    X(cuMemPoolTrimTo, handle, size_t)                                                            \
    X(cuMemAllocFromPoolAsync, address*, size_t, handle, stream_t)                                \
    X(cuMemFreeAsync, address, stream_t)                                                          \
    X(cuMemAlloc, address*, size_t)                                                               \
    X(cuMemAllocManaged, address*, size_t, unsigned)                                              \
    X(cuMemFree, address)                                                                         \
    X(cuMemHostAlloc, void**, size_t, unsigned)                                                   \
    X(cuMemFreeHost, void*)                                                                       \
    X(cuMemHostRegister, void*, size_t, unsigned)                                                 \
    X(cuMemHostUnregister, void*)                                                                 \
    X(cuMemPrefetchAsync, address, size_t, int, stream_t)                                         \
    X(cuMemcpyAsync, address, address, size_t, stream_t)                                          \
    X(cuMemcpy2DAsync, const cu::copy_2d*, stream_t)                                              \
    X(cuMemsetD8Async, address, unsigned char, size_t, stream_t)                                  \
    X(cuMemsetD32Async, address, unsigned, size_t, stream_t)                                      \
    X(cuPointerGetAttributes, unsigned, int*, void**, address)                                    \
    X(cuStreamCreate, stream_t*, unsigned)                                                        \
    X(cuStreamDestroy, stream_t)                                                                  \
    X(cuStreamGetId, stream_t, unsigned long long*)                                               \
    X(cuStreamGetCtx, stream_t, handle*)                                                          \
    X(cuStreamIsCapturing, stream_t, int*)                                                        \
    X(cuStreamQuery, stream_t)                                                                    \
    X(cuStreamSynchronize, stream_t)                                                              \
    X(cuStreamWaitEvent, stream_t, handle, unsigned)                                              \
    X(cuThreadExchangeStreamCaptureMode, int*)                                                    \
    X(cuEventCreate, handle*, unsigned)                                                           \
    X(cuEventDestroy, handle)                                                                     \
    X(cuEventRecord, handle, stream_t)                                                            \
    X(cuEventQuery, handle)                                                                       \
    X(cuEventSynchronize, handle)                                                                 \
    X(cuLaunchKernel, handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      stream_t, void**, void**)                                                                   \
    X(cuLaunchCooperativeKernel, handle, unsigned, unsigned, unsigned, unsigned, unsigned,        \
      unsigned, unsigned, stream_t, void**)                                                       \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, handle, int, size_t)
// clang-format on

struct driver {
#define CUFERRY_MEMBER(name, ...) int (*name)(__VA_ARGS__) = nullptr;
    CUFERRY_DRIVER_CALLS(CUFERRY_MEMBER)
#undef CUFERRY_MEMBER
    /// False for the table of the CPU back end.
    bool loaded = false;

    /// `find(name)` gives a call's address at `cu::abi_version`, with the legacy default stream.
    template <class Find>
    static driver load(Find&& find) {
        driver api;
        const auto fill = [&](auto& call, const char* name) {
            call = reinterpret_cast<std::remove_reference_t<decltype(call)>>(find(name));
            if (!call)
                throw error(std::string("the CUDA driver lacks ") + name + ". Update it to 12.0 or later.");
        };
#define CUFERRY_FILL(name, ...) fill(api.name, #name);
        CUFERRY_DRIVER_CALLS(CUFERRY_FILL)
#undef CUFERRY_FILL
        api.loaded = true;
        return api;
    }

    void check(int status, const char* call, size_t bytes = 0) const {
        if (status != 0) fail(status, call, bytes);
    }

    [[noreturn]] void fail(int status, const char* call, size_t bytes, const std::string& advice = {}) const {
        const char* text = nullptr;
        if (cuGetErrorString(status, &text) != 0 || !text) text = "unknown error";
        const std::string cause = std::string(text) + " (CUDA status " + std::to_string(status) + ")";
        if (cu::is_device_failure(status))
            throw error("the device failed: " + cause + ". " + call +
                            " only noticed it. This process cannot use the device again; start a new one.",
                        status);
        if (cu::is_fault(status))
            throw error(
                "a kernel crashed: " + cause + ". " + call +
                    " only noticed it. This process cannot use the device again; run it under "
                    "compute-sanitizer to find the line." +
                    (status == cu::launch_failed
                         ? " If the kernel calls grid.sync(), launch it with the option `cooperative`."
                         : ""),
                status);
        const std::string size = bytes ? " of " + std::to_string(bytes) + " bytes" : "";
        throw error(call + size + " failed: " + cause + "." + advice, status);
    }
};

/// An event for one use. Waits that were queued for it outlive it.
class scoped_event {
public:
    explicit scoped_event(const driver& api) : api_(api) {
        api_.check(api_.cuEventCreate(&event_, cu::disable_timing), "cuEventCreate");
    }
    ~scoped_event() { api_.cuEventDestroy(event_); }
    scoped_event(const scoped_event&) = delete;
    scoped_event& operator=(const scoped_event&) = delete;

    /// Makes `waiting` wait for the work that `awaited` has now, and returns the driver's status.
    int join(stream_t waiting, stream_t awaited) const {
        const int status = api_.cuEventRecord(event_, awaited);
        return status ? status : api_.cuStreamWaitEvent(waiting, event_, 0);
    }

private:
    const driver& api_;
    handle event_ = nullptr;
};

inline stream_t special_stream(std::uintptr_t which) { return reinterpret_cast<stream_t>(which); }

inline address address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

inline char* pointer_to(address at) { return reinterpret_cast<char*>(static_cast<std::uintptr_t>(at)); }

constexpr size_t round_up(size_t size, size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

} // namespace cuferry::detail
