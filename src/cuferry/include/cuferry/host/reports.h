// What kernels have to report, thrown at the next wait or read: bad accesses under -DCUFERRY_CHECKED, and
// failed assertions under -DCUFERRY_CPU.
#pragma once

#include "../engine/device.h"

#ifdef CUFERRY_CPU
#include "../engine/cpu_console.h"
#endif

#ifdef CUFERRY_CHECKED
#include <functional>
#include <list>

#include "../engine/cooperative_mark.h"
#include "function_name.h"
#include "program_report.h"
#endif

namespace cuferry::detail {

#ifdef CUFERRY_CHECKED

/// Gives the path of a bad access's view in one value, or nothing.
using path_finder = std::function<std::string(const device&, const bad_access&)>;

struct checked_program {
    /// Never destroyed: a global value may outlive it otherwise.
    static checked_program& get() {
        static checked_program* const only = new checked_program;
        return *only;
    }

    std::recursive_mutex mutex;
    std::list<path_finder> values;
    /// By their numbers.
    std::vector<const void*> kernels{nullptr};
};

/// While it lives, a value is asked about each bad access.
class listed_value {
public:
    explicit listed_value(path_finder find) {
        const std::lock_guard lock(program_.mutex);
        place_ = program_.values.insert(program_.values.end(), std::move(find));
    }
    ~listed_value() {
        const std::lock_guard lock(program_.mutex);
        program_.values.erase(place_);
    }
    listed_value(const listed_value&) = delete;
    listed_value& operator=(const listed_value&) = delete;

private:
    checked_program& program_ = checked_program::get();
    std::list<path_finder>::iterator place_;
};

/// Runs `launch`, and has the reports name `kernel` meanwhile. Needs a `device::scope`.
template <class Launch>
void labelled(const device& owner, const void* kernel, stream_t on, bool cooperative, Launch&& launch) {
    checked_program& program = checked_program::get();
    const std::lock_guard lock(program.mutex);
    std::vector<const void*>& known = program.kernels;
    const size_t number = size_t(std::find(known.begin(), known.end(), kernel) - known.begin());
    if (number == known.size()) known.push_back(kernel);
    std::list<cooperative_mark> marks;
    for (const listed_report* each = listed_report::all; each; each = each->next) {
        // Any launch loads the counter: a later load would wait for kernels that may be waiting in turn.
        void* const counter = each->counter && each->locate() ? each->counter() : nullptr;
        if (counter && cooperative) marks.emplace_back(owner, counter, on);
    }
    const auto label = [&](size_t as) {
        for (const listed_report* each = listed_report::all; each; each = each->next)
            if (const address at = address_of(each->locate()))
                owner.api.cuMemsetD32Async(at + offsetof(program_report, launch), unsigned(as), 1, on);
    };
    label(number);
    const std::shared_ptr<void> afterwards(nullptr, [&](void*) { label(0); });
    launch();
}

/// Waits for `on`, and throws if any kernel has made a bad access. Needs a `device::scope`.
inline void throw_bad_access(device& owner, stream_t on) {
    const driver& api = owner.api;
    for (const listed_report* each = listed_report::all; each; each = each->next) {
        const address at = address_of(each->locate());
        bad_access found{};
        const auto fetch = [&] {
            api.check(api.cuMemcpyAsync(address_of(&found), at, sizeof found, on), "cuMemcpyAsync",
                      sizeof found);
            owner.synchronize(on);
            return found.count != 0;
        };
        if (!at || !fetch()) continue;
        owner.synchronize(); // Kernels on other streams may still be writing it.
        checked_program& program = checked_program::get();
        const std::lock_guard lock(program.mutex);
        if (!fetch()) continue;
        api.check(api.cuMemsetD8Async(at, 0, sizeof found, on), "cuMemsetD8Async", sizeof found);
        owner.synchronize(on);
        std::string path;
        for (const path_finder& find : program.values)
            if (path.empty()) path = find(owner, found);
        throw error(message_of(found, function_name(program.kernels.at(found.launch)), path));
    }
}

#else

template <class Launch>
void labelled(const device&, const void*, stream_t, bool, Launch&& launch) {
    launch();
}
inline void throw_bad_access(device&, stream_t) {}

#endif

/// For after a wait. Needs a `device::scope`.
inline void throw_reports(device& owner, stream_t on) {
#ifdef CUFERRY_CPU
    if (const std::string failed = cpu_console::get().take(cpu_console::failure); !failed.empty())
        throw error(failed, cu::assertion_failed);
#endif
    throw_bad_access(owner, on);
}

} // namespace cuferry::detail
