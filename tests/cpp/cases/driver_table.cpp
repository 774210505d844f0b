// engine/driver.h restates part of cuda.h. This compiles only if the two agree.
#include <cuda.h>
#include <cudaTypedefs.h>

#include <cuferry/host/runtime.h>

namespace cu = cuferry::detail::cu;

/// What the calling convention sees of a type.
template <class T>
constexpr int passing() {
    if constexpr (std::is_pointer_v<T>) {
        using Target = std::remove_pointer_t<T>;
        if constexpr (std::is_scalar_v<Target>) return 100 + int(sizeof(Target));
        return 100;
    } else {
        return std::is_class_v<T> ? -1 : int(sizeof(T));
    }
}

template <class Ours, class Theirs, class... A, class... B>
constexpr bool agree(Ours (*)(A...), Theirs (*)(B...)) {
    if constexpr (sizeof...(A) != sizeof...(B))
        return false;
    else
        return sizeof(Ours) == sizeof(Theirs) && ((passing<A>() == passing<B>()) && ...);
}

static_assert(!agree((int (*)(int*)) nullptr, (int (*)(long*)) nullptr));

// The test defines, for each call, THEIRS_name as the newest typedef that is not above `abi_version`.
// It also asserts that the faults are the statuses that cuda.h calls fatal.
#include "typedefs.h"
#define AGREES(name, ...) static_assert(agree((int (*)(__VA_ARGS__)) nullptr, THEIRS_##name{}), #name);
namespace cuferry::detail {
CUFERRY_DRIVER_CALLS(AGREES)
AGREES(cuCtxGetDevice, int*)
AGREES(cuDeviceGetCount, int*)
} // namespace cuferry::detail

static_assert(cu::invalid_value == CUDA_ERROR_INVALID_VALUE && cu::out_of_memory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(cu::not_ready == CUDA_ERROR_NOT_READY && CU_GET_PROC_ADDRESS_LEGACY_STREAM == 1);
static_assert(cu::invalid_context == CUDA_ERROR_INVALID_CONTEXT && cu::launch_failed == CUDA_ERROR_LAUNCH_FAILED);
static_assert(cu::context_is_destroyed == CUDA_ERROR_CONTEXT_IS_DESTROYED);
static_assert(cu::cooperative_launch_too_large == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
static_assert(cu::not_supported == CUDA_ERROR_NOT_SUPPORTED && cu::portable == CU_MEMHOSTREGISTER_PORTABLE);
static_assert(cu::stream_capture_implicit == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
static_assert(cu::multiprocessors == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(cu::managed_memory == CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
static_assert(cu::concurrent_managed_access == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
static_assert(cu::memory_pools_supported == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
static_assert(cu::host_memory == CU_MEMORYTYPE_HOST && cu::device_memory == CU_MEMORYTYPE_DEVICE);
static_assert(cu::unified_memory == CU_MEMORYTYPE_UNIFIED);
static_assert(cu::pointer_memory_type == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
static_assert(cu::pointer_is_managed == CU_POINTER_ATTRIBUTE_IS_MANAGED);
static_assert(cu::pointer_device_ordinal == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(cu::pool_internal_dependencies == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES);
static_assert(cu::pool_release_threshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
static_assert(cu::capture_relaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(cu::non_blocking == CU_STREAM_NON_BLOCKING && cu::disable_timing == CU_EVENT_DISABLE_TIMING);
static_assert(cu::attach_global == CU_MEM_ATTACH_GLOBAL && cu::portable == CU_MEMHOSTALLOC_PORTABLE);

#define SAME_PLACE(ours, member, theirs, other)                                                              \
    static_assert(offsetof(ours, member) == offsetof(theirs, other))
static_assert(sizeof(cu::copy_2d) == sizeof(CUDA_MEMCPY2D));
SAME_PLACE(cu::copy_2d, from.memory_type, CUDA_MEMCPY2D, srcMemoryType);
SAME_PLACE(cu::copy_2d, from.start, CUDA_MEMCPY2D, srcDevice);
SAME_PLACE(cu::copy_2d, from.pitch, CUDA_MEMCPY2D, srcPitch);
SAME_PLACE(cu::copy_2d, to.memory_type, CUDA_MEMCPY2D, dstMemoryType);
SAME_PLACE(cu::copy_2d, to.start, CUDA_MEMCPY2D, dstDevice);
SAME_PLACE(cu::copy_2d, to.pitch, CUDA_MEMCPY2D, dstPitch);
SAME_PLACE(cu::copy_2d, width, CUDA_MEMCPY2D, WidthInBytes);
SAME_PLACE(cu::copy_2d, height, CUDA_MEMCPY2D, Height);

static_assert(sizeof(cu::pool_properties) == sizeof(CUmemPoolProps));
SAME_PLACE(cu::pool_properties, location_type, CUmemPoolProps, location.type);
SAME_PLACE(cu::pool_properties, ordinal, CUmemPoolProps, location.id);
static_assert(cu::pool_properties().allocation_type == CU_MEM_ALLOCATION_TYPE_PINNED);
static_assert(cu::pool_properties().location_type == CU_MEM_LOCATION_TYPE_DEVICE);
