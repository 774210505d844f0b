#include "bindings/reports.h"

#include <cuferry/engine/bad_access_text.h>
#include <cuferry/engine/cooperative_mark.h>
#include <cuferry/engine/cpu_console.h>
#include <nanobind/stl/string.h>

#include <array>
#include <cstring>
#include <map>

namespace cuferry::native {

class module_label {
public:
    module_label(device& owner, address variable, handle counter, bad_access* report)
        : owner_(owner), variable_(variable), counter_(counter), report_(report) {}

    /// Only the words that change are sent. Another stream has not waited for those before, and a graph may
    /// change them unseen.
    void around(unsigned number, stream_t on, bool cooperative, const std::function<void()>& launch) {
        const queue order = owner_.queue_of(on);
        const std::lock_guard<std::mutex> lock(mutex_);
        several_streams_ |= stream_ && *stream_ != order.id;
        const launch_label label{report_, number | unsigned(several_streams_) << 31, 0};
        words wanted;
        std::memcpy(wanted.data(), &label, sizeof wanted);
        captured_ |= order.capturing;
        const bool known = std::exchange(stream_, std::nullopt) == order.id && !captured_;
        for (size_t i = 0; i < wanted.size(); ++i)
            if (!known || wanted[i] != sent_[i]) set_word(i, wanted[i], on);
        sent_ = wanted, stream_ = order.id;
        std::optional<cooperative_mark> mark;
        if (cooperative && counter_) mark.emplace(owner_, counter_, on);
        // With no count, the end of the last such launch cannot be known, so the mark stays.
        if (cooperative && !counter_) set_word(wanted.size(), 1, on);
        launch();
    }

private:
    using words = std::array<unsigned, offsetof(launch_label, cooperative) / sizeof(unsigned)>;

    void set_word(size_t index, unsigned value, stream_t on) const {
        owner_.api.check(owner_.api.cuMemsetD32Async(variable_ + 4 * index, value, 1, on),
                         "cuMemsetD32Async");
    }

    device& owner_;
    const address variable_;
    /// Null if the module has no kernel for a `cooperative_mark`.
    const handle counter_;
    bad_access* const report_;
    std::mutex mutex_;
    words sent_{};
    std::optional<unsigned long long> stream_;
    bool captured_ = false;
    /// Launches may then overlap, and see each other's numbers. The highest bit of a number tells Python so.
    bool several_streams_ = false;
};

namespace {

// These are used under the GIL, and last as long as the process, as modules do.
std::map<const device*, bad_access*>& bad_accesses = *new std::map<const device*, bad_access*>;
std::map<address, module_label>& module_labels = *new std::map<address, module_label>;
nb::handle report_reader;

/// A report lies in the host's memory, so a look at it costs no call to the driver.
bad_access* new_report(device& owner, bool on_host) {
    if (on_host) return new bad_access{};
    const device::scope current(owner);
    const relaxed_capture relaxed(owner.api);
    void* memory = nullptr;
    owner.api.check(owner.api.cuMemHostAlloc(&memory, sizeof(bad_access), cu::portable), "cuMemHostAlloc");
    return new (memory) bad_access{};
}

address label_at(device& owner, address variable, address counter, bool on_host) {
    if (!is_checked(owner)) bad_accesses.emplace(&owner, new_report(owner, on_host));
    return address_of(
        &module_labels.try_emplace(variable, owner, variable, pointer_to(counter), bad_accesses[&owner])
             .first->second);
}

/// A reset frees the report, and a forked child does not inherit it.
bool has_bad_access(const device& owner) {
    return is_checked(owner) && owner.alive() &&
           __atomic_load_n(&bad_accesses[&owner]->count, __ATOMIC_ACQUIRE);
}

nb::object take_bad_access(device& owner) {
    if (!has_bad_access(owner)) return nb::none();
    // Kernels on other streams may still be writing it. If one has crashed, the next call says so.
    without_gil([&] {
        const device::scope current(owner);
        owner.api.cuCtxSynchronize();
    });
    return has_bad_access(owner) ? nb::cast(std::exchange(*bad_accesses[&owner], {})) : nb::none();
}

nb::bytes take_from_console(bool failure) {
    const std::string text = cpu_console::get().take(cpu_console::channel(failure));
    return nb::bytes(text.data(), text.size());
}

nb::list live_blocks(const reach& self) {
    nb::list live;
    for (const auto& each : self.blocks)
        if (lease held{each.lock()}; held.held) live.append(nb::cast(std::move(held)));
    return live;
}

} // namespace

void labelled(module_label& label, unsigned number, stream_t on, bool cooperative,
              const std::function<void()>& launch) {
    label.around(number, on, cooperative, launch);
}

bool is_checked(const device& owner) { return bad_accesses.count(&owner); }

void deliver_reports(device& owner) {
    const cpu_console& console = cpu_console::get();
    if (report_reader &&
        (has_bad_access(owner) || console.has(cpu_console::output) || console.has(cpu_console::failure)))
        report_reader(owner.ordinal);
}

void bind_reports(nb::module_& module) {
    nb::class_<reach>(module, "Reach").def("blocks", &live_blocks);
    nb::class_<bad_access>(module, "BadAccess")
        .def_ro("launch", &bad_access::launch)
        .def_ro("size", &bad_access::size)
        .def_ro("data", &bad_access::data)
        .def_ro("view", &bad_access::view)
        .def_ro("view_bytes", &bad_access::view_bytes)
        .def_prop_ro("of_span", &is_of_span)
        .def_prop_ro("of_column", [](const bad_access& self) { return self.what == asked::column; })
        .def_prop_ro("of_elements", &is_of_elements)
        .def("message", &message_of);
    module.def("label_at", &label_at);
    module.def("take_bad_access", &take_bad_access);
    module.def("set_report_reader", [](nb::object reader) { report_reader = reader.release(); });
    module.def("cpu_listener", [] { return reinterpret_cast<std::uintptr_t>(&cpu_console::listen); });
    module.def("cpu_take", &take_from_console);
}

} // namespace cuferry::native
