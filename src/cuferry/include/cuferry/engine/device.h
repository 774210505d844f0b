// One GPU, or its stand-in: its primary context, memory pool and staging ring.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <set>

#include "bypass.h"
#include "driver.h"
#include "dropped.h"
#include "process.h"
#include "queue.h"
#include "ring.h"

namespace cuferry {

enum class memory { device, managed, pinned };

namespace detail {

/// Where an address lives. Memory that the driver does not know has `type` 0.
struct location {
    int type = 0, managed = 0, ordinal = -1;
};

struct counters {
    std::atomic<size_t> uploads{0}, uploaded_bytes{0}, downloads{0}, downloaded_bytes{0};
    std::atomic<size_t> allocations{0}, allocated_bytes{0};
};

/// Create one for each ordinal and never destroy it: values may be dropped during exit.
/// Apart from the constructor, every call here and on an `allocation` needs a `device::scope`.
class device {
public:
    /// Makes the device's context current on this thread, and puts back any other afterwards.
    class scope {
    public:
        explicit scope(const device& owner) : api_(owner.api) {
            if (owner.inherited())
                throw error(
                    "this process was forked after its parent used the device, so it cannot use the "
                    "parent's device or values. Start workers with the 'spawn' or 'forkserver' method.");
            if (owner.was_reset()) owner.refuse_after_reset();
            api_.check(api_.cuCtxGetCurrent(&previous_), "cuCtxGetCurrent");
            if (previous_ == owner.context_) return;
            api_.check(api_.cuCtxSetCurrent(owner.context_), "cuCtxSetCurrent");
            // No context means device 0 to every library, so only that one may stay.
            restore_ = previous_ || owner.ordinal != 0;
        }
        ~scope() {
            if (restore_) api_.cuCtxSetCurrent(previous_);
        }
        scope(const scope&) = delete;
        scope& operator=(const scope&) = delete;

    private:
        const driver& api_;
        handle previous_ = nullptr;
        bool restore_ = false;
    };

    /// `after_reset` tells the user how to go on once the device has been reset.
    device(const driver& table, int index, const char* after_reset)
        : api(table), ordinal(index), staging(api), aside(api, staging), dropped(api, freeing_stream_),
          substitutes_(api), after_reset_(after_reset) {
        api.check(api.cuDeviceGet(&id_, ordinal), "cuDeviceGet");
        api.check(api.cuDevicePrimaryCtxRetain(&context_, id_), "cuDevicePrimaryCtxRetain");
        api.check(api.cuCtxGetId(context_, &context_id_), "cuCtxGetId");
        const scope current(*this);
        concurrent_managed_ = attribute(cu::concurrent_managed_access);
        api.check(api.cuStreamCreate(&freeing_stream_, cu::non_blocking), "cuStreamCreate");
        if (attribute(cu::memory_pools_supported) && setting("CUFERRY_POOL", 1)) create_pool();
    }

    const driver api;
    const int ordinal;
    ring staging;
    bypass aside;
    dropped_memory dropped;
    counters count;

    bool inherited() const { return generation_ != fork_generation(); }
    /// `cudaDeviceReset` and `cuDevicePrimaryCtxReset` end the context, and every handle with it.
    bool was_reset() const {
        unsigned long long now = 0;
        const int status = api.cuCtxGetId(context_, &now);
        return status == 0 ? now != context_id_
                           : status == cu::context_is_destroyed || status == cu::invalid_context;
    }
    bool alive() const { return !inherited() && !was_reset(); }
    bool pooled() const { return pool_ != nullptr; }
    /// Without this, the host must keep off all managed memory while any kernel runs.
    bool concurrent_managed() const { return concurrent_managed_; }
    /// A stream that holds nothing but frees, so that they delay no other work.
    stream_t freeing_stream() const { return freeing_stream_; }

    int attribute(int which) const {
        int value = 0;
        api.check(api.cuDeviceGetAttribute(&value, which, id_), "cuDeviceGetAttribute");
        return value;
    }

    queue queue_of(stream_t stream) const {
        if (address_of(stream) <= cu::legacy_stream) return {};
        int capturing = 0;
        api.check(api.cuStreamIsCapturing(stream, &capturing), "cuStreamIsCapturing");
        if (!capturing && address_of(stream) == cu::per_thread_stream) {
            if (api.loaded) wait_when_this_thread_ends();
            return substitutes_.for_this_thread();
        }
        handle context = context_;
        if (!capturing) api.check(api.cuStreamGetCtx(stream, &context), "cuStreamGetCtx");
        if (context != context_)
            throw error("the stream does not belong to device " + std::to_string(ordinal) +
                        ", which holds the value. Use a stream of that device.");
        unsigned long long id = 0;
        if (!capturing) api.check(api.cuStreamGetId(stream, &id), "cuStreamGetId");
        return {stream, capturing != 0, id + 1};
    }

    /// The queue for a transfer, which a graph could not replay: its staging chunks are reused.
    queue transfer_queue(stream_t stream) const {
        const queue on = queue_of(stream);
        if (on.capturing)
            throw error(
                "a transfer or allocation cannot be captured in a CUDA graph. Do it before the capture.");
        return on;
    }

    location locate(address at) const {
        location found;
        int which[] = {cu::pointer_memory_type, cu::pointer_is_managed, cu::pointer_device_ordinal};
        void* answers[] = {&found.type, &found.managed, &found.ordinal};
        return api.cuPointerGetAttributes(3, which, answers, at) == 0 ? found : location{};
    }

    size_t free_bytes() const {
        size_t free = 0, total = 0;
        api.check(api.cuMemGetInfo(&free, &total), "cuMemGetInfo");
        return free;
    }

    void synchronize() { api.check(dropped.drain(), "cuCtxSynchronize"); }
    void synchronize(stream_t stream) {
        api.check(api.cuStreamSynchronize(stream), "cuStreamSynchronize");
        dropped.sweep();
    }

    /// Returns to the driver the device memory that no value is using.
    void trim() {
        synchronize();
        synchronize(); // The first one's releases may have queued frees.
        if (pool_) api.check(api.cuMemPoolTrimTo(pool_, 0), "cuMemPoolTrimTo");
    }

    /// Frees what a reset leaves behind: the ring, the pool, and what dropped values had from it. It needs
    /// no scope. The driver may refuse while the thread has no working context, so it can be called again.
    void free_after_reset() {
        const relaxed_capture relaxed(api);
        staging.free_after_reset();
        dropped.free_after_reset();
        if (pool_ && !pool_destroyed_.exchange(true)) pool_destroyed_ = api.cuMemPoolDestroy(pool_) == 0;
    }

    void prefetch(address at, size_t bytes, stream_t stream) const {
        if (concurrent_managed_ && bytes)
            api.check(api.cuMemPrefetchAsync(at, bytes, id_, stream), "cuMemPrefetchAsync", bytes);
    }

    /// `bytes` must not be 0. Pool memory is usable in the order of `stream`.
    address allocate(memory kind, size_t bytes, stream_t stream, bool oversubscribe) {
        dropped.too_much() ? synchronize() : dropped.sweep();
        if (kind == memory::managed) admit_managed(bytes, oversubscribe);
        address at = 0;
        const char* call = nullptr;
        int status = try_allocate(at, call, kind, bytes, stream);
        if (status == cu::out_of_memory) {
            trim();
            status = try_allocate(at, call, kind, bytes, stream);
        }
        if (status == cu::out_of_memory && kind != memory::pinned) {
            trim(); // A pool keeps what it gathered for a request that then failed.
            api.fail(status, call, bytes, " The device has " + std::to_string(free_bytes()) + " bytes free.");
        }
        api.check(status, call, bytes);
        return at;
    }

private:
    /// If a thread ends with work on its per-thread stream while a pool is in use, driver 580 deadlocks in
    /// the next `cuCtxSynchronize` or `cuStreamCreate`. A `thread_local` is destroyed before the driver
    /// hears of the end. The main thread ends with the process, which needs no wait.
    void wait_when_this_thread_ends() const {
        static thread_local bool is_exempt = syscall(SYS_gettid) == getpid();
        if (is_exempt) return;
        struct waiter {
            std::set<const device*> used;
            ~waiter() {
                is_exempt = true; // A later destructor may still use the device.
                for (const device* each : used) {
                    if (!each->alive() || each->api.cuCtxSetCurrent(each->context_) != 0) continue;
                    const relaxed_capture relaxed(each->api);
                    each->api.cuStreamSynchronize(special_stream(cu::per_thread_stream));
                }
            }
        };
        static thread_local waiter at_end;
        at_end.used.insert(this);
    }

    [[noreturn]] void refuse_after_reset() const {
        throw error(
            "device " + std::to_string(ordinal) +
                " was reset (by cudaDeviceReset or cuDevicePrimaryCtxReset), which destroyed the values "
                "and streams that were on it. " +
                after_reset_,
            cu::context_is_destroyed);
    }

    void create_pool() {
        cu::pool_properties properties;
        properties.ordinal = ordinal;
        api.check(api.cuMemPoolCreate(&pool_, &properties), "cuMemPoolCreate");
        size_t free = 0, total = 0;
        api.check(api.cuMemGetInfo(&free, &total), "cuMemGetInfo");
        // Enough that repeated transfers reuse memory, and little enough to leave the card to other
        // libraries.
        std::uint64_t kept = total / 8;
        api.check(api.cuMemPoolSetAttribute(pool_, cu::pool_release_threshold, &kept),
                  "cuMemPoolSetAttribute");
        int allowed = 0; // Reuse must never make one stream wait for another.
        api.check(api.cuMemPoolSetAttribute(pool_, cu::pool_internal_dependencies, &allowed),
                  "cuMemPoolSetAttribute");
    }

    void admit_managed(size_t bytes, bool oversubscribe) {
        if (!attribute(cu::managed_memory))
            throw error("this device has no managed memory. Use pinned memory.");
        if (oversubscribe || bytes <= free_bytes()) return;
        trim();
        if (const size_t free = free_bytes(); bytes > free)
            throw error("a managed allocation of " + std::to_string(bytes) + " bytes is more than the " +
                            std::to_string(free) + " bytes free on the device, so kernels would page. " +
                            "Set the option `oversubscribe` to allow it.",
                        cu::out_of_memory);
    }

    int try_allocate(address& at, const char*& call, memory kind, size_t bytes, stream_t stream) const {
        if (kind == memory::managed)
            return call = "cuMemAllocManaged", api.cuMemAllocManaged(&at, bytes, cu::attach_global);
        if (kind == memory::device && pool_)
            return call = "cuMemAllocFromPoolAsync", api.cuMemAllocFromPoolAsync(&at, bytes, pool_, stream);
        if (kind == memory::device) return call = "cuMemAlloc", api.cuMemAlloc(&at, bytes);
        void* host = nullptr;
        const int status = api.cuMemHostAlloc(&host, bytes, cu::portable);
        call = "cuMemHostAlloc";
        at = address_of(host);
        return status;
    }

    const unsigned generation_ = fork_generation();
    mutable substitute_streams substitutes_;
    const char* const after_reset_;
    int id_ = 0;
    unsigned long long context_id_ = 0;
    std::atomic<bool> pool_destroyed_{false};
    handle context_ = nullptr, pool_ = nullptr;
    stream_t freeing_stream_ = nullptr;
    bool concurrent_managed_ = false;
};

} // namespace detail
} // namespace cuferry
