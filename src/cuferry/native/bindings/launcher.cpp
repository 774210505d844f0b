// The base of Kernel. Numbers, flat structs, and values and arrays of a kind that Python has approved for a
// parameter are bound here; kernels/kernel.py decides about everything else.
#include <cuferry/engine/launch.h>
#include <nanobind/stl/string.h>

#include "bindings/growth.h"
#include "bindings/launch_shape.h"
#include "bindings/lent_arrays.h"
#include "bindings/reports.h"
#include "image/alignment.h"
#include "walk/quick.h"

namespace cuferry::native {
namespace {

/// What a parameter takes of a value. In the order of `Passing` in kernels/arguments.py.
enum class passing { address, view, struct_bytes, stable_struct_bytes };

/// How a parameter takes the values that have this key.
struct approval {
    nb::object key;
    passing how;
    /// Null unless the kernel's types need more alignment than those values' own.
    std::shared_ptr<const alignment_needs> needs;
};

struct parameter {
    size_t offset, size;
    /// Whether the kernel can write to device memory through it.
    bool writes;
    /// The flat type as which host values were last written, or null.
    const node* host_type;
    std::vector<approval> approved;
    array_form array;
};

struct loaded {
    device* on;
    handle function;
    u64 most_threads, most_shared;
    /// Null unless the module is checked.
    module_label* label;
};

struct launcher {
    std::string name;
    std::vector<parameter> parameters;
    size_t bytes = 0;
    std::vector<loaded> functions;
    /// Where the kernel's own parameters lie. An operator takes each member of a struct as a parameter.
    std::vector<size_t> starts = {};
    /// An operator's tensors follow PyTorch's rules, so nothing holds them after the launch.
    bool is_operator = false, on_host = false;
};

/// One launch's arguments, as the driver takes them.
class arguments {
public:
    arguments(const launcher& of, bool undoable)
        : of_(of), undoable_(undoable), memory_(of.bytes / 8 + of.starts.size() + 1) {
        for (size_t i = 0; i < of.starts.size(); ++i) pointers()[i] = memory_.data() + of.starts[i] / 8;
    }

    /// `written` is filled only for a launch that may be undone.
    work_on job, written;
    void** pointers() { return memory_.data() + of_.bytes / 8; }

    char* at(size_t index) { return reinterpret_cast<char*>(memory_.data()) + of_.parameters[index].offset; }

    bool bind_quickly(size_t index, PyObject* value) {
        const parameter& wanted = of_.parameters[index];
        if (wanted.approved.empty() || !nb::isinstance<value_handle>(value))
            return wanted.host_type && pack_flat_quickly(*wanted.host_type, value, at(index));
        if (!nb::inst_ready(value)) return false;
        value_handle& given = *nb::inst_ptr<value_handle>(value);
        for (const auto& [key, how, needs] : wanted.approved) {
            if (!key.is(given.key) || !given.memory->held) continue;
            if (needs && !needs->are_met(*given.memory->held)) return false;
            if (how >= passing::struct_bytes && !given.head_is_current()) return false;
            if (how == passing::stable_struct_bytes) unchanged_.push_back({&given, given.memory->held});
            std::memcpy(at(index),
                        how == passing::address ? static_cast<void*>(&given.start) : given.head.data(),
                        wanted.size);
            use(index, given.memory->held);
            return true;
        }
        return false;
    }

    /// `bound` is a `Bound` of kernels/arguments.py.
    void bind(size_t index, nb::handle bound) {
        const auto bytes = nb::cast<nb::bytes>(bound[0]);
        if (bytes.size() != of_.parameters[index].size)
            throw std::logic_error("an argument has the wrong size");
        std::memcpy(at(index), bytes.c_str(), bytes.size());
        for (nb::handle each : bound[1]) use(index, nb::cast<const lease&>(each).get());
        if (!bound[2].is_none()) beforehand_.push_back(bound[2]);
        if (!bound[3].is_none()) afterwards_.push_back(bound[3]);
    }

    /// A kernel cannot change a struct that it gets by value, so the host's copy of that stays good.
    void may_write() {
        for (const auto& each : job.blocks()) each->require_in_place();
        for (const nb::object& each : beforehand_) each();
        job.may_write();
        for (const auto& [given, memory] : unchanged_)
            if (job.uses(*memory) == 1 && given->head_version + 1 == memory->version)
                given->head_version = memory->version;
    }

    /// A graph keeps the parameters' bytes, so rooms that those point into can never move again.
    void note_capture(const device& owner, stream_t on) {
        for (const auto& each : job.blocks()) {
            if (!each->growing || !owner.queue_of(on).capturing) continue;
            rooms& all = *each->growing->rooms;
            all.captured |= std::any_of(memory_.data(), pointers(), [&](void* held) {
                return address_of(held) - all.start() < all.bytes();
            });
        }
    }

    /// Gives the number by which a bad access will name this launch.
    unsigned note_launch(nb::handle kernel, PyObject* values) {
        nb::list bytes;
        for (size_t i = 0; i < of_.parameters.size(); ++i)
            bytes.append(nb::bytes(at(i), of_.parameters[i].size));
        return nb::cast<unsigned>(kernel.attr("_log").attr("note")(
            nb::handle(values), bytes, reach{{job.blocks().begin(), job.blocks().end()}}));
    }

    void launched() {
        for (const nb::object& each : afterwards_) each();
    }

private:
    void use(size_t index, const std::shared_ptr<block>& used) {
        job.add(used);
        if (undoable_ && of_.parameters[index].writes) written.add(used);
    }

    const launcher& of_;
    const bool undoable_;
    std::vector<void*> memory_;
    std::vector<std::pair<value_handle*, std::shared_ptr<block>>> unchanged_;
    std::vector<nb::object> beforehand_, afterwards_;
};

/// The only device there is, once Python has found that there is one.
device* sole_device = nullptr;

loaded function_on(nb::handle self, device* on, u64 shared) {
    launcher& kernel = *nb::inst_ptr<launcher>(self);
    for (auto each = kernel.functions.rbegin(); each != kernel.functions.rend(); ++each)
        if (each->on == on && shared <= each->most_shared) return *each;
    const nb::object found = self.attr("_load")(on ? nb::cast(on->ordinal) : nb::none(), shared);
    const loaded fresh{nb::cast<device*>(found[0]), pointer_to(nb::cast<address>(found[1])),
                       nb::cast<u64>(found[2]), nb::cast<u64>(found[3]),
                       reinterpret_cast<module_label*>(nb::cast<u64>(found[4]))};
    if (on) kernel.functions.push_back(fresh);
    return fresh;
}

/// Launches with arguments that are bound, and whose turn this thread holds. False if it was undone.
bool start(nb::handle self, PyObject* values, arguments& bound, launch_shape shape, u64 stream,
           growth* growing, device* otherwise = sole_device) {
    device* const wanted = bound.job.owner() ? bound.job.owner() : otherwise;
    const loaded target = function_on(self, wanted, shape.shared);
    shape.settle(target.most_threads);
    if (shape.empty()) return true;
    const auto narrow = [](const launch_shape::extents& of) {
        return std::array<unsigned, 3>{unsigned(of[0]), unsigned(of[1]), unsigned(of[2])};
    };
    const launch_request request{narrow(shape.grid), narrow(shape.block), unsigned(shape.shared),
                                 shape.cooperative};
    const unsigned number = target.label ? bound.note_launch(self, values) : 0;
    const auto enqueue = [&](stream_t on) {
        bound.note_capture(*target.on, on);
        const auto go = [&] { launch_kernel(*target.on, target.function, request, bound.pointers(), on); };
        target.label ? labelled(*target.label, number, on, shape.cooperative, go) : go();
    };
    const auto mark = [&] { bound.may_write(); };
    if (!growing)
        mark(), bound.job.run(*target.on, stream_at(stream), true, enqueue);
    else if (!growing->attempt(bound.job, bound.written, *target.on, stream, mark, enqueue))
        return false;
    return bound.launched(), true;
}

/// The launch whose arguments are other libraries' arrays, and values that need no Python. False if they are
/// not.
bool start_with_arrays(nb::handle self, PyObject* values, const launch_shape& shape, u64 named) {
    const launcher& kernel = *nb::inst_ptr<launcher>(self);
    const size_t count = kernel.parameters.size();
    lent_arrays lent(kernel.on_host);
    arguments bound(kernel, false);
    // Other threads may run while arrays are read, and must not between the other values and their turn.
    std::vector<bool> is_array(count);
    for (size_t i = 0; i < count; ++i) {
        PyObject* const value = PyTuple_GET_ITEM(values, i);
        const array_class* const from = array_class::of(value);
        if (from && !(is_array[i] = lent.bind(kernel.parameters[i].array, *from, value, bound.at(i))))
            return false;
    }
    const auto loaded_there = [&](const loaded& each) { return each.on->ordinal == lent.ordinal(); };
    const auto found = std::find_if(kernel.functions.begin(), kernel.functions.end(), loaded_there);
    if (lent.empty() || found == kernel.functions.end()) return false;
    device& owner = *found->on;
    const u64 theirs = lent.current_stream(), stream = named ? named : theirs;
    if (stream != theirs) join_streams(owner, stream, theirs);
    if (!kernel.is_operator) lent.hold(bound.job, owner, stream);
    for (size_t i = 0; i < count; ++i)
        if (!is_array[i] && !bound.bind_quickly(i, PyTuple_GET_ITEM(values, i))) return false;
    return lent.join(bound.job) && bound.job.try_turn() &&
           start(self, values, bound, shape, stream, nullptr, &owner);
}

bool bind_and_start(nb::handle self, PyObject* values, const launch_shape& shape, growth* growing) {
    const launcher& kernel = *nb::inst_ptr<launcher>(self);
    const size_t count = kernel.parameters.size();
    const u64 stream = shape.stream ? nb::cast<u64>(hooks.stream_handle(shape.stream)) : 0;
    // Only a launch that names no stream goes on that of its arguments' library.
    const u64 launch_on = shape.stream && !stream ? cu::legacy_stream : stream;

    {
        arguments bound(kernel, growing);
        size_t i = 0;
        while (i < count && bound.bind_quickly(i, PyTuple_GET_ITEM(values, i))) ++i;
        if (i == count && bound.job.try_turn()) return start(self, values, bound, shape, launch_on, growing);
    }
    if (!growing && start_with_arrays(self, values, shape, launch_on)) return true;

    // Binding may read and copy values, so it belongs to the turn. It may also find more blocks, inside host
    // structs. If another thread has one of those, the launch starts over and waits for them all.
    work_on known;
    for (nb::handle each : self.attr("_blocks_of")(nb::handle(values)))
        known.add(nb::cast<const lease&>(each).get());
    for (;;) {
        const bool may_wait = known.take_turn();
        arguments bound(kernel, growing);
        for (size_t i = 0; i < count; ++i) {
            PyObject* const value = PyTuple_GET_ITEM(values, i);
            if (bound.bind_quickly(i, value)) continue;
            const nb::object checked = self.attr("_bind")(i, nb::handle(values), stream);
            // Python may have approved it just now, and only the quick way keeps a struct's bytes current.
            if (!bound.bind_quickly(i, value)) bound.bind(i, checked);
        }
        if (bound.job.try_turn() || !may_wait) return start(self, values, bound, shape, launch_on, growing);
        known.end_turn();
        for (const auto& each : bound.job.blocks()) known.add(each);
    }
}

void launch(nb::handle self, PyObject* values, PyObject* keywords) {
    if (size_t(PyTuple_GET_SIZE(values)) != nb::inst_ptr<launcher>(self)->parameters.size())
        self.attr("_refuse_count")(PyTuple_GET_SIZE(values));
    const launch_shape shape(keywords);
    if (!shape.grow) return void(bind_and_start(self, values, shape, nullptr));
    for (growth growing(self, values); !bind_and_start(self, values, shape, &growing);) growing.make_room();
}

PyObject* call(PyObject* self, PyObject* values, PyObject* keywords) {
    try {
        if (!nb::inst_ready(self)) throw misfit{"this kernel was never initialised.", "StateError"};
        under([&] { return nb::inst_ptr<launcher>(self)->name + "()"; },
              [&] { launch(self, values, keywords); });
        Py_RETURN_NONE;
    } catch (...) {
        set_error_from(std::current_exception());
    }
    return nullptr;
}

} // namespace

void bind_launcher(nb::module_& module) {
    static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call)}, {0, nullptr}};
    nb::class_<launcher>(module, "Launcher", nb::type_slots(slots))
        .def("__init__",
             [](launcher* self, const std::string& name, nb::handle sizes, nb::handle writes) {
                 launcher& made = *new (self) launcher{name, {}, 0, {}};
                 for (nb::handle each : sizes) {
                     made.parameters.push_back({made.bytes,
                                                nb::cast<size_t>(each),
                                                nb::cast<bool>(writes[made.parameters.size()]),
                                                nullptr,
                                                {},
                                                {}});
                     made.starts.push_back(made.bytes);
                     made.bytes += round_up(made.parameters.back().size, 16);
                 }
             })
        .def("_take_host_type", [](launcher& self, size_t index,
                                   const node& type) { self.parameters.at(index).host_type = &type; })
        .def("_take_arrays",
             [](launcher& self, size_t index, int form, size_t rank, const node& element) {
                 self.parameters.at(index).array = {array_form::kind(form), rank, &element};
             })
        .def("_act_as_operator",
             [](launcher& self, nb::handle sizes, nb::handle places, bool on_host) {
                 self.starts.clear(), self.bytes = 0, self.is_operator = true, self.on_host = on_host;
                 for (nb::handle each : sizes)
                     self.starts.push_back(self.bytes), self.bytes += round_up(nb::cast<size_t>(each), 16);
                 for (size_t i = 0; i < self.parameters.size(); ++i)
                     self.parameters[i].offset =
                         self.starts.at(nb::cast<size_t>(places[i][0])) + nb::cast<size_t>(places[i][1]);
             })
        .def(
            "_approve",
            [](launcher& self, size_t index, nb::object key, int how, const alignment_needs* needs) {
                auto& approved = self.parameters.at(index).approved;
                if (std::any_of(approved.begin(), approved.end(),
                                [&](auto& each) { return each.key.is(key); }))
                    return;
                if (approved.size() == 16) approved.erase(approved.begin());
                approved.push_back({std::move(key), passing(how),
                                    needs ? std::make_shared<alignment_needs>(*needs) : nullptr});
            },
            nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
        .def("_forget", [](launcher& self) { self.functions.clear(); });
    module.def("know_arrays", &array_class::add);
    module.def("set_sole_device", [](device* only) { sole_device = only; });
}

} // namespace cuferry::native
