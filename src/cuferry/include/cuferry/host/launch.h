// A checked launch, which also runs without a GPU under -DCUFERRY_CPU.
#pragma once

#if defined(CUFERRY_CPU) || defined(__CUDACC__)

#include <array>
#include <tuple>

#include "../engine/launch.h"
#include "cpu_runtime_api.h"
#include "device_value.h"
#include "mirror.h"

namespace cuferry {

struct launch_config {
    dim3 grid, block;
    size_t shared = 0;
    CUstream_st* stream = nullptr;
    /// Keeps all blocks on the device at once, which `this_grid().sync()` needs.
    bool cooperative = false;
};

namespace detail {

template <class Parameter>
constexpr bool only_reads = false;
template <class T>
constexpr bool only_reads<const T*> = true;
template <template <class> class Run, class T>
constexpr bool only_reads<Run<const T>> = true;

/// Turns arguments into a kernel's parameters, and notes the blocks that the kernel will use.
struct launch_access {
    stream_t stream;
    std::vector<block*> used = {};
    turn all = {};

    /// A value's table of row pointers is reached only through the value, so it needs no turn of its own.
    template <class T>
    void include(const device_value<T>* value) {
        all.include(access::image_of(*value).memory.turn_lock());
    }
    template <class T>
    void include(const mirror<T>* value) {
        all.include(value->state().turn_lock);
    }
    void include(const volatile void*) {}

    template <class Parameter, class Argument>
    Parameter bind(Argument&& argument) {
        return bind_to<Parameter>(std::forward<Argument>(argument), std::addressof(argument));
    }

    template <class Parameter, class Argument>
    Parameter bind_to(Argument&& argument, const volatile void*) {
        static_assert(std::is_convertible_v<Argument, Parameter>,
                      "cuferry: an argument does not fit the kernel's parameter. A host container needs "
                      "to_device first.");
        if constexpr (!std::is_convertible_v<Argument, Parameter>)
            std::abort(); // Keeps the assertion the only error.
        else if constexpr (std::is_arithmetic_v<Parameter>)
            return static_cast<Parameter>(argument);
        else
            return std::forward<Argument>(argument);
    }

    template <class Parameter, class Argument, class T>
    Parameter bind_to(Argument&&, const device_value<T>* value) {
        image& held = access::image_of(*value);
        used.push_back(&held.memory);
        if constexpr (!std::is_pointer_v<Parameter>) {
            return bind<Parameter>(access::root_of(*value));
        } else if constexpr (std::is_convertible_v<view<T>, Parameter>) {
            return access::root_of(*value);
        } else if constexpr (std::is_convertible_v<view<T>*, Parameter>) {
            return reinterpret_cast<view<T>*>(pointer_to(held.memory.start()));
        } else {
            return elements_of<Parameter>(held, load<stored_t<T>>(held.root()));
        }
    }

    template <class Parameter, class Argument, class T>
    Parameter bind_to(Argument&&, const mirror<T>* value) {
        constexpr bool fixed = std::is_const_v<std::remove_reference_t<Argument>>;
        const auto elements =
            value->template device_side<std::conditional_t<only_reads<Parameter> || fixed, const T, T>>(
                stream);
        used.push_back(&value->state_->memory());
        if constexpr (std::is_pointer_v<Parameter>)
            return bind<Parameter>(elements.data());
        else
            return bind<Parameter>(elements);
    }

    template <class Parameter, class T>
    Parameter elements_of(image&, const span<T>& run) {
        return bind<Parameter>(run.data());
    }

    template <class Parameter, class T>
    Parameter elements_of(image& held, const matrix<T>& of) {
        if constexpr (std::is_convertible_v<T**, Parameter>) {
            image& table = row_pointers_of<T>(held);
            used.push_back(&table.memory);
            return load<T**>(table.root());
        } else {
            const size_t extent = (of.rows() - 1) * of.row_stride() + (of.cols() - 1) * of.col_stride();
            if (of.size() && extent != (of.size() - 1) * sizeof(T))
                throw error("a pitched matrix cannot pass for a bare pointer. Pass view().data() and "
                            "view().pitch().");
            return bind<Parameter>(of.data());
        }
    }
};

inline std::string describe(const launch_config& config) {
    const auto extent = [](dim3 of) {
        return "(" + std::to_string(of.x) + ", " + std::to_string(of.y) + ", " + std::to_string(of.z) + ")";
    };
    return "a launch with grid " + extent(config.grid) + ", block " + extent(config.block) + " and " +
           std::to_string(config.shared) + " bytes of shared memory";
}

inline launch_request request_for(const launch_config& config) {
    const dim3 grid = config.grid, block = config.block;
    return {
        {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, unsigned(config.shared), config.cooperative};
}

#ifdef CUFERRY_CPU

template <class... Parameters, class... Values>
void start(const device& owner, void (*kernel)(Parameters...), const launch_config& config, stream_t on,
           std::tuple<Values...>& values) {
    const launch_request request = request_for(config);
    int status = cu::invalid_value;
    if (cpu::within_limits(config.grid, config.block, config.shared))
        status = cpu_launch(request, on, [kernel, config, values]() mutable {
            cpu::listener = cpu_console::listen;
            const std::shared_ptr<void> afterwards(nullptr, [](void*) { cpu::listener = nullptr; });
            return cpu::run(
                config.grid, config.block, config.shared, [&] { std::apply(kernel, values); },
                config.cooperative);
        });
    if (status == cu::cooperative_launch_too_large)
        refuse_cooperative(owner, request, cpu_resident_blocks(request.block_threads()));
    if (status != 0) owner.api.fail(status, describe(config).c_str(), 0);
}

#else

template <class... Parameters, class... Values>
void start(const device& owner, void (*kernel)(Parameters...), const launch_config& config, stream_t on,
           std::tuple<Values...>& values) {
    auto pointers = std::apply(
        [](Values&... each) { return std::array<void*, sizeof...(Values) + 1>{std::addressof(each)...}; },
        values);
    const void* const function = reinterpret_cast<const void*>(kernel);
    // To the runtime API, null may mean the per-thread stream.
    const cudaStream_t stream = on ? on : cudaStreamLegacy;
    const cudaError_t status =
        config.cooperative
            ? cudaLaunchCooperativeKernel(function, config.grid, config.block, pointers.data(), config.shared,
                                          stream)
            : cudaLaunchKernel(function, config.grid, config.block, pointers.data(), config.shared, stream);
    if (status == cudaSuccess) return;
    cudaGetLastError(); // Or the program's next check would find this failure again.
    const launch_request request = request_for(config);
    int resident = 0;
    if (status == cudaErrorCooperativeLaunchTooLarge &&
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, function, request.block_threads(),
                                                      config.shared) == cudaSuccess)
        refuse_cooperative(owner, request, resident);
    const char* const call = config.cooperative ? "cudaLaunchCooperativeKernel" : "cudaLaunchKernel";
    if (cu::is_fault(status)) owner.api.fail(status, call, 0);
    throw error(call + (" failed for " + describe(config)) + ": " + cudaGetErrorString(status) +
                    " (CUDA status " + std::to_string(int(status)) + ").",
                status);
}

#endif

} // namespace detail

/// Launches `kernel`, and throws if it could not start. An empty grid launches nothing.
/// A `device_value` or `mirror` passes for its view or for a pointer, and is ordered on the stream.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const launch_config& config, Arguments&&... arguments) {
    static_assert(sizeof...(Parameters) == sizeof...(Arguments),
                  "cuferry: the kernel takes another number of arguments.");
    if constexpr (sizeof...(Parameters) == sizeof...(Arguments)) {
        detail::launch_access binder{config.stream};
        (binder.include(std::addressof(arguments)), ...);
        binder.all.take();
        std::tuple<Parameters...> values{binder.bind<Parameters>(std::forward<Arguments>(arguments))...};
        if (!config.grid.x || !config.grid.y || !config.grid.z) return;

        detail::gpu& owner = binder.used.empty() ? detail::gpu::get(-1) : binder.used.front()->owner();
        const detail::device::scope current(owner);
        for (detail::block* each : binder.used) {
            if (&each->owner() == &owner) continue;
            const detail::device::scope usable(each->owner()); // It throws if that device was reset.
            throw error("the arguments are on devices " + std::to_string(owner.ordinal) + " and " +
                        std::to_string(each->owner().ordinal) + ". Put them on one.");
        }
        const detail::queue on = owner.queue_of(detail::as_meant(config.stream));
        for (detail::block* each : binder.used) each->begin(on);
        detail::labelled(owner, reinterpret_cast<const void*>(kernel), on.stream, config.cooperative,
                         [&] { detail::start(owner, kernel, config, on.stream, values); });
        for (detail::block* each : binder.used) each->end(on);
    }
}

} // namespace cuferry

#endif
