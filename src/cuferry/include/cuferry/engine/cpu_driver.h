// The driver table of the CPU back end.
#pragma once

#include "cpu_machine.h"
#include "launch.h"

namespace cuferry::detail {

/// What a function handle points to on the CPU back end.
struct cpu_kernel {
    int (*entry)(const unsigned grid[3], const unsigned block[3], unsigned shared_bytes, void** parameters,
                 bool cooperative);
    std::vector<size_t> parameter_sizes;
};

/// The blocks of a cooperative launch. Each waiting thread costs two of a process's 65,530 memory mappings.
constexpr int cpu_resident_blocks(int block_threads) { return std::min(16384 / block_threads, 256); }

/// Queues a kernel. `run` returns 0, or the status of its crash.
inline int cpu_launch(const launch_request& request, stream_t on, std::function<int()> run) {
    if (request.cooperative && request.blocks() > size_t(cpu_resident_blocks(request.block_threads())))
        return cu::cooperative_launch_too_large;
    cpu_machine& machine = cpu_machine::get();
    if (const int status = machine.admit()) return status;
    return machine.submit(on, [&machine, run = std::move(run)] { machine.fault = run(); });
}

namespace cpu_calls {

using mark = cpu_machine::mark;

inline cpu_machine& machine() { return cpu_machine::get(); }

/// A range may be pageable host memory, but may not run off the end of a block.
inline bool overruns(address at, size_t bytes) {
    cpu_machine::block found{};
    return machine().find(at, 1, found) && !machine().find(at, bytes, found);
}

inline int copy_rows(address to, size_t to_pitch, address from, size_t from_pitch, size_t width, size_t rows,
                     stream_t on) {
    if (const int status = machine().admit()) return status;
    if (width > to_pitch || width > from_pitch || overruns(to, (rows - 1) * to_pitch + width) ||
        overruns(from, (rows - 1) * from_pitch + width))
        return cu::invalid_value;
    return machine().submit(on, [=] {
        for (size_t row = 0; row < rows; ++row)
            std::memmove(pointer_to(to + row * to_pitch), pointer_to(from + row * from_pitch), width);
    });
}

inline int launch(handle function, const launch_request& request, stream_t on, void** parameters) {
    const cpu_kernel& kernel = *static_cast<cpu_kernel*>(function);
    std::vector<std::string> values;
    for (size_t i = 0; i < kernel.parameter_sizes.size(); ++i)
        values.emplace_back(static_cast<const char*>(parameters[i]), kernel.parameter_sizes[i]);
    return cpu_launch(request, on, [entry = kernel.entry, request, values = std::move(values)]() mutable {
        std::vector<void*> pointers;
        for (std::string& value : values) pointers.push_back(value.data());
        return entry(request.grid.data(), request.block.data(), request.shared_bytes, pointers.data(),
                     request.cooperative);
    });
}

inline int pointer_attributes(unsigned count, int* which, void** answers, address at) {
    cpu_machine::block found{};
    if (!machine().find(at, 1, found)) return cu::invalid_value;
    for (unsigned i = 0; i < count; ++i) {
        int& answer = *static_cast<int*>(answers[i]);
        if (which[i] == cu::pointer_memory_type)
            answer = found.kind == memory::pinned ? cu::host_memory : cu::device_memory;
        if (which[i] == cu::pointer_is_managed) answer = found.kind == memory::managed;
        if (which[i] == cu::pointer_device_ordinal) answer = found.ordinal;
    }
    return 0;
}

inline int error_text(int status, const char** text) {
    switch (status) {
    case cu::invalid_value: *text = "invalid argument"; break;
    case cu::out_of_memory: *text = "out of memory"; break;
    case 700: *text = "illegal memory access"; break;
    case 702: *text = "the launch timed out"; break;
    case 710: *text = "failed assertion"; break;
    default: *text = cu::is_fault(status) ? "launch failure" : "unknown error";
    }
    return 0;
}

/// Events are recorded and waited for from different threads.
struct event {
    std::mutex mutex;
    mark point;

    static mark read(handle self) {
        const std::lock_guard<std::mutex> lock(static_cast<event*>(self)->mutex);
        return static_cast<event*>(self)->point;
    }
};

/// Makes a call that a graph capture may forbid.
template <class Call>
int unless_captured(Call&& call) {
    const int status = machine().capture.unsafe_call();
    return status ? status : call();
}

inline void add_memory_calls(driver& api) {
    api.cuMemGetInfo = [](size_t* free, size_t* total) {
        return *free = machine().free_bytes(), *total = machine().capacity, 0;
    };
    api.cuMemPoolCreate = [](handle* pool, const cu::pool_properties*) {
        return ++machine().pools, *pool = &machine(), 0;
    };
    api.cuMemPoolDestroy = [](handle) { return --machine().pools, 0; };
    api.cuMemPoolSetAttribute = [](handle, int, void*) { return 0; };
    api.cuMemPoolTrimTo = [](handle, size_t) { return 0; };
    api.cuMemAlloc = [](address* at, size_t bytes) { return machine().allocate(at, bytes, memory::device); };
    api.cuMemAllocFromPoolAsync = [](address* at, size_t bytes, handle, stream_t) {
        return machine().allocate(at, bytes, memory::device, true);
    };
    api.cuMemAllocManaged = [](address* at, size_t bytes, unsigned flags) {
        return flags ? machine().allocate(at, bytes, memory::managed) : cu::invalid_value;
    };
    api.cuMemHostAlloc = [](void** host, size_t bytes, unsigned) {
        address at = 0;
        const int status = machine().allocate(&at, bytes, memory::pinned);
        return *host = pointer_to(at), status;
    };
    api.cuMemFreeAsync = [](address at, stream_t on) { return machine().free_later(at, on); };
    api.cuMemFree = [](address at) { return unless_captured([&] { return machine().free(at); }); };
    api.cuMemFreeHost = [](void* host) {
        return unless_captured([&] { return machine().free(address_of(host)); });
    };
    api.cuMemHostRegister = [](void* host, size_t bytes, unsigned) {
        return machine().pin(address_of(host), bytes);
    };
    api.cuMemHostUnregister = api.cuMemFreeHost;
    api.cuMemPrefetchAsync = [](address, size_t, int, stream_t) { return 0; };
    api.cuPointerGetAttributes = pointer_attributes;
    api.cuMemcpyAsync = [](address to, address from, size_t bytes, stream_t on) {
        return copy_rows(to, bytes, from, bytes, bytes, 1, on);
    };
    api.cuMemcpy2DAsync = [](const cu::copy_2d* rows, stream_t on) {
        return copy_rows(rows->to.start, rows->to.pitch, rows->from.start, rows->from.pitch, rows->width,
                         rows->height, on);
    };
    api.cuMemsetD8Async = [](address at, unsigned char value, size_t bytes, stream_t on) {
        if (const int status = machine().admit()) return status;
        if (overruns(at, bytes)) return cu::invalid_value;
        return machine().submit(on, [=] { std::memset(pointer_to(at), value, bytes); });
    };
    api.cuMemsetD32Async = [](address at, unsigned value, size_t count, stream_t on) {
        return machine().submit(on, [=] {
            for (size_t i = 0; i < count; ++i)
                std::memcpy(pointer_to(at) + i * sizeof value, &value, sizeof value);
        });
    };
}

inline void add_order_calls(driver& api) {
    api.cuCtxSynchronize = [] {
        const int status = machine().capture.wait_for_device();
        return status ? status : machine().run_all();
    };
    api.cuStreamCreate = [](stream_t* fresh, unsigned) { return *fresh = machine().create_stream(), 0; };
    api.cuStreamDestroy = [](stream_t on) { return machine().destroy_stream(on), 0; };
    api.cuStreamGetId = [](stream_t on, unsigned long long* id) {
        const mark end = machine().end_of(on);
        return end.on ? *id = end.on->id, 0 : cu::invalid_value;
    };
    api.cuStreamGetCtx = [](stream_t on, handle* context) {
        const mark end = machine().end_of(on);
        if (!end.on) return cu::invalid_value;
        return *context = end.on->context ? end.on->context : cpu_machine::context(), 0;
    };
    api.cuStreamIsCapturing = [](stream_t on, int* answer) {
        return machine().capture.is_capturing(on, answer);
    };
    api.cuThreadExchangeStreamCaptureMode = [](int* mode) {
        return std::swap(*mode, cpu_capture::thread_mode()), 0;
    };
    api.cuStreamQuery = [](stream_t on) {
        return unless_captured([&] { return machine().passed(machine().end_of(on)) ? 0 : cu::not_ready; });
    };
    api.cuStreamSynchronize = [](stream_t on) {
        return unless_captured([&] { return machine().run_to(machine().end_of(on)); });
    };
    api.cuStreamWaitEvent = [](stream_t on, handle awaited, unsigned) {
        return machine().put(on, [point = event::read(awaited)] { machine().run_to(point); });
    };
    api.cuEventCreate = [](handle* fresh, unsigned) { return *fresh = new event, 0; };
    api.cuEventDestroy = [](handle self) { return delete static_cast<event*>(self), 0; };
    api.cuEventRecord = [](handle self, stream_t on) {
        const std::lock_guard<std::mutex> lock(static_cast<event*>(self)->mutex);
        return static_cast<event*>(self)->point = machine().end_of(on), 0;
    };
    api.cuEventQuery = [](handle self) {
        return unless_captured([&] { return machine().passed(event::read(self)) ? 0 : cu::not_ready; });
    };
    api.cuEventSynchronize = [](handle self) {
        return unless_captured([&] { return machine().run_to(event::read(self)); });
    };
}

} // namespace cpu_calls

inline driver cpu_driver() {
    driver api;
    api.cuGetErrorString = cpu_calls::error_text;
    api.cuDeviceGet = [](int* id, int ordinal) { return *id = ordinal, 0; };
    api.cuDeviceGetAttribute = [](int* value, int which, int) {
        return *value = which != cpu_machine::get().missing_attribute, 0;
    };
    api.cuDevicePrimaryCtxRetain = [](handle* context, int id) {
        return *context = pointer_to(address(id) + 1), 0;
    };
    api.cuCtxGetCurrent = [](handle* context) { return *context = cpu_machine::context(), 0; };
    api.cuCtxGetId = [](handle, unsigned long long* id) { return *id = cpu_machine::get().context_id, 0; };
    api.cuCtxSetCurrent = [](handle context) { return cpu_machine::context() = context, 0; };
    api.cuLaunchKernel = [](handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                            unsigned bz, unsigned shared_bytes, stream_t on, void** parameters, void**) {
        return cpu_calls::launch(function, {{gx, gy, gz}, {bx, by, bz}, shared_bytes, false}, on, parameters);
    };
    api.cuLaunchCooperativeKernel = [](handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                       unsigned by, unsigned bz, unsigned shared_bytes, stream_t on,
                                       void** parameters) {
        return cpu_calls::launch(function, {{gx, gy, gz}, {bx, by, bz}, shared_bytes, true}, on, parameters);
    };
    api.cuOccupancyMaxActiveBlocksPerMultiprocessor = [](int* blocks, handle, int threads, size_t) {
        return *blocks = cpu_resident_blocks(threads), 0;
    };
    cpu_calls::add_memory_calls(api);
    cpu_calls::add_order_calls(api);
    return api;
}

} // namespace cuferry::detail
