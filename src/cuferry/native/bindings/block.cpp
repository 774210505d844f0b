#include "bindings/block.h"

#include <cuferry/engine/staging.h>

#include <unordered_map>
#include <unordered_set>

#include "bindings/reports.h"

#include "bindings/lent_arrays.h"

namespace cuferry::native {

namespace {
/// How many turns this thread holds.
thread_local int turns_held = 0;
/// One block for each array of another library, so that work on it is ordered whichever value borrows it.
auto& adoptions = *new std::unordered_map<address, std::weak_ptr<block>>;
} // namespace

std::shared_ptr<block> adopted_at(address start) {
    const auto found = adoptions.find(start);
    return found == adoptions.end() ? nullptr : found->second.lock();
}

void block::require_in_place() const {
    if (moved())
        throw misfit{
            "a borrowed tensor has been resized, which freed the memory that was borrowed. Borrow it "
            "again, with to_device() or update().",
            "StateError"};
}

void block::mark_exported(bool only_numbers) {
    memory.mark_exported(only_numbers);
    expose_borrowed();
}

void block::expose_borrowed() {
    if (!views_move_unseen()) return;
    for (const auto& each : borrowed)
        if (!std::exchange(each->exposed, true)) each->expose_borrowed();
}

bool work_on::try_turn() {
    const auto awaited = [](const auto& each) { return each->waiting != 0; };
    if (!turns_held && std::any_of(blocks_.begin(), blocks_.end(), awaited)) return false;
    turn_.emplace();
    for (const auto& each : blocks_) turn_->include(each->memory.turn_lock());
    turn_->try_take() ? void(++turns_held) : turn_.reset();
    return turn_.has_value();
}

bool work_on::take_turn() {
    if (turns_held) return turn_.has_value();
    while (!try_turn()) {
        // In a forked child the holder may be a thread of the parent. The scope refuses to go on there.
        const device::scope current(*owner());
        turn line;
        turn_.emplace();
        for (const auto& each : blocks_) {
            ++each->waiting;
            line.include(each->next_in_line);
            turn_->include(each->memory.turn_lock());
        }
        without_gil([&] {
            line.take();
            turn_->take();
            line.leave();
        });
        for (const auto& each : blocks_) --each->waiting;
        ++turns_held;
        // An update may have changed what the blocks borrow in the meantime.
        const size_t known = blocks_.size();
        for (size_t i = 0; i < known; ++i)
            for (const auto& next : blocks_[i]->borrowed)
                if (std::find(blocks_.begin(), blocks_.end(), next) == blocks_.end()) add(next);
        if (blocks_.size() == known) break;
        end_turn();
    }
    return true;
}

void work_on::end_turn() {
    if (turn_) --turns_held;
    turn_.reset();
}

std::vector<stream_t> work_on::lenders_streams() const {
    std::vector<PyObject*> asked;
    std::vector<stream_t> streams;
    for (const auto& each : blocks_) {
        const nb::handle ask = each->current_stream;
        if (!ask || std::find(asked.begin(), asked.end(), ask.ptr()) != asked.end()) continue;
        asked.push_back(ask.ptr());
        const stream_t stream = stream_at(nb::cast<u64>(ask(each->memory.owner().ordinal)));
        if (std::find(streams.begin(), streams.end(), stream) == streams.end()) streams.push_back(stream);
    }
    return streams;
}

void work_on::add(const std::shared_ptr<block>& used) {
    if (blocks_.empty()) blocks_.reserve(8);
    if (std::find(blocks_.begin(), blocks_.end(), used) != blocks_.end()) return again_.push_back(used.get());
    blocks_.push_back(used);
    if (used->borrowed.empty()) return;
    std::unordered_set<const block*> seen;
    for (const auto& each : blocks_) seen.insert(each.get());
    for (size_t i = blocks_.size() - 1; i < blocks_.size(); ++i)
        for (const auto& next : blocks_[i]->borrowed)
            seen.insert(next.get()).second ? blocks_.push_back(next) : again_.push_back(next.get());
}

bool work_on::check(const device& on) const {
    bool viewed = false;
    for (const auto& each : blocks_) {
        if (const device& other = each->memory.owner(); &other != &on)
            raise("ArgumentError", "this mixes memory of device " + std::to_string(other.ordinal) +
                                       " with device " + std::to_string(on.ordinal) +
                                       ". Put everything on one device with device=.");
        viewed = viewed || each->viewers;
    }
    return viewed;
}

void work_on::wait() {
    for (const auto& each : blocks_) {
        each->memory.wait();
        each->memory.touched_by_host();
    }
}

void check_range(const lease& in, address at, size_t bytes) {
    const allocation& memory = in.get()->memory;
    if (bytes &&
        (at < memory.start() || bytes > memory.bytes() || at - memory.start() > memory.bytes() - bytes))
        raise("RangeError", "a copy of " + std::to_string(bytes) + " bytes runs outside its value.");
}

void wait_for(const lease& self) {
    work_on job;
    job.add(self.get());
    with_reports(*job.owner(), [&] {
        without_gil([&] {
            const device::scope current(*job.owner());
            job.wait();
        });
    });
}

static void fetch(const lease& self, address at, const piece& whole, u64 stream) {
    read_with_reports(self, stream, [&] {
        transfer_on(self.get(), stream, false, [&](device& owner, stream_t on) {
            download(owner, at, &whole, whole.bytes != 0, on, check_signals);
        });
        return nb::none();
    });
}

const char* view_bytes(const lease& image, const allocation& held, address at, size_t bytes) {
    constexpr size_t stretch = 4096;
    block& in = *image.get();
    if (std::exchange(in.views_version, in.version) != in.version || in.views_move_unseen() ||
        held.kind() != memory::device)
        in.views_seen.clear();
    const size_t inner = (at - held.start()) % stretch;
    const address first = at - inner;
    if (in.views_seen[first].size() < inner + bytes) {
        std::string fresh(std::min<size_t>(stretch + bytes, held.start() + held.bytes() - first), '\0');
        if (in.memory.views_exported()) wait_for(image);
        fetch(image, first, {0, fresh.size(), fresh.data(), nullptr}, 0);
        in.views_seen[first] = std::move(fresh);
    }
    return in.views_seen[first].data() + inner;
}

lease new_block(device& owner, memory kind, size_t bytes, const queue& on, bool oversubscribe) {
    lease fresh{std::make_shared<block>(owner, kind, bytes, on, oversubscribe)};
    fresh.held->oversubscribes = oversubscribe;
    fresh.held->memory.touched_by_host();
    return fresh;
}

namespace {

lease allocate(device& owner, int kind, size_t bytes, u64 stream, bool oversubscribe) {
    lent_arrays::release();
    lease fresh;
    without_gil([&] {
        const device::scope current(owner);
        fresh = new_block(owner, memory(kind), bytes, owner.transfer_queue(stream_at(stream)), oversubscribe);
    });
    return fresh;
}

/// Another library's memory, which is ready in the order of `stream`.
lease adopt(device& owner, address start, size_t bytes, nb::handle keeper, u64 stream,
            nb::handle current_stream, nb::handle in_place) {
    lent_arrays::release();
    static size_t prune_at = 64;
    if (adoptions.size() >= prune_at) {
        for (auto it = adoptions.begin(); it != adoptions.end();)
            it = it->second.expired() ? adoptions.erase(it) : ++it;
        prune_at = 2 * adoptions.size() + 64;
    }
    lease adopted{adopted_at(start)};
    const block* const old = adopted.held.get();
    const bool serves = old && old->memory.bytes() >= bytes && &old->memory.owner() == &owner &&
                        !old->moved() && (in_place.is_none() || old->in_place);
    if (!serves) {
        std::shared_ptr<void> kept(nb::make_tuple(keeper, in_place).release().ptr(), release_anywhere);
        adoptions[start] = adopted.held = std::make_shared<block>(owner, start, bytes, std::move(kept));
        if (!in_place.is_none()) adopted.held->in_place = in_place;
    }
    if (!current_stream.is_none()) adopted.held->current_stream = current_stream;
    work_on job;
    job.add(adopted.held);
    job.pass_through(owner, stream_at(stream));
    without_gil([&] {
        const device::scope current(owner);
        owner.dropped.sweep();
    });
    return adopted;
}

piece piece_of(const lease& in, address at, nb::handle array, bool written) {
    if (!PyArray_Check(array.ptr()) || !PyArray_IS_C_CONTIGUOUS(as_array(array)) ||
        (written && !PyArray_ISWRITEABLE(as_array(array))))
        throw nb::type_error("expected a contiguous array");
    const piece whole{0, size_t(PyArray_NBYTES(as_array(array))), PyArray_DATA(as_array(array)), nullptr};
    check_range(in, at, whole.bytes);
    return whole;
}

void write(const lease& self, address at, nb::handle array, u64 stream) {
    const piece whole = piece_of(self, at, array, false);
    transfer_on(self.get(), stream, true, [&](device& owner, stream_t on) {
        upload(owner, at, &whole, whole.bytes != 0, gaps::keep, on, check_signals);
    });
}

void read(const lease& self, address at, nb::handle array, u64 stream) {
    fetch(self, at, piece_of(self, at, array, true), stream);
}

void copy_between(const lease& to, address to_at, size_t to_pitch, const lease& from, address from_at,
                  size_t from_pitch, size_t width, size_t rows, u64 stream) {
    if (!width || !rows) return;
    check_range(to, to_at, (rows - 1) * to_pitch + width);
    check_range(from, from_at, (rows - 1) * from_pitch + width);
    work_on job;
    job.add(to.get());
    job.add(from.get());
    job.take_turn();
    to.get()->require_in_place();
    from.get()->require_in_place();
    ++to.get()->version;
    device& owner = to.get()->memory.owner();
    job.run(owner, stream_at(stream), true,
            [&](stream_t on) { copy_rows(owner, to_at, to_pitch, from_at, from_pitch, width, rows, on); });
}

bool overlap(const lease& one, const lease& other) {
    const allocation &a = one.get()->memory, &b = other.get()->memory;
    return a.start() < b.start() + b.bytes() && b.start() < a.start() + a.bytes();
}

/// Makes `stream` wait for the work on a block that another library is about to use.
void export_to(const lease& self, u64 stream, bool only_numbers) {
    work_on job;
    job.add(self.get());
    self.get()->require_in_place();
    self.get()->mark_exported(only_numbers);
    job.pass_through(self.get()->memory.owner(), stream_at(stream));
}

/// It costs a short call much less than a `with` block does.
nb::object call_in_turn(const lease& self, nb::handle function, nb::handle argument) {
    work_on job;
    job.add(self.get());
    job.take_turn();
    return checked(PyObject_CallOneArg(function.ptr(), argument.ptr()));
}

/// The Python class `Turn`: a `with` block in which no other thread works on these blocks.
void bind_turn(nb::module_& module) {
    nb::class_<work_on>(module, "Turn")
        .def("__init__",
             [](work_on* self, nb::args blocks) {
                 for (nb::handle each : blocks) nb::cast<const lease&>(each).get();
                 new (self) work_on;
                 for (nb::handle each : blocks) self->add(nb::cast<const lease&>(each).get());
             })
        .def("__enter__", [](work_on& self) { self.take_turn(); })
        .def("__exit__", [](work_on& self, nb::args) { self.end_turn(); });
}

/// The base of an array over managed or pinned memory.
struct viewer {
    std::shared_ptr<block> viewed;

    explicit viewer(const lease& of) : viewed(of.get()) { ++viewed->viewers; }
    viewer(const viewer&) = delete;
    ~viewer() {
        // Device memory is viewed only on the CPU back end, and only its numbers.
        viewed->views_version += viewed->views_version == viewed->version;
        --viewed->viewers, ++viewed->version;
    }
};

nb::object host_bytes(nb::object keeper, address at, npy_intp bytes) {
    nb::object array = checked(PyArray_SimpleNewFromData(1, &bytes, NPY_UINT8, pointer_to(at)));
    if (PyArray_SetBaseObject(as_array(array), keeper.release().ptr()) != 0) throw nb::python_error();
    return array;
}

/// An object of `cls`, which derives from Handle. It calls no `__init__`.
nb::object new_handle(nb::type_object cls, nb::object owner, nb::object key, address start, nb::bytes head) {
    lease* const memory = nb::cast<lease*>(owner);
    const u64 version = memory->get()->version;
    nb::object made = nb::inst_alloc(cls);
    new (nb::inst_ptr<value_handle>(made))
        value_handle{std::move(owner), memory, std::move(key), start, {head.c_str(), head.size()}, version};
    nb::inst_mark_ready(made);
    return made;
}

void bind_handle(nb::module_& module) {
    module.def("new_handle", &new_handle, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
    nb::class_<value_handle>(module, "Handle")
        .def_prop_rw(
            "_block", [](const value_handle& self) { return self.owner; },
            [](value_handle& self, nb::object owner) {
                self.memory = nb::cast<lease*>(owner);
                self.owner = std::move(owner);
            })
        .def_ro("_key", &value_handle::key)
        .def_ro("_start", &value_handle::start)
        .def_prop_ro("_head_is_current",
                     [](const value_handle& self) { return self.memory->get() && self.head_is_current(); })
        .def_prop_ro("_head",
                     [](const value_handle& self) { return nb::bytes(self.head.data(), self.head.size()); })
        .def("_set_head", [](value_handle& self, nb::bytes head, u64 version) {
            self.head.assign(head.c_str(), head.size());
            self.head_version = version;
        });
}

} // namespace

void bind_blocks(nb::module_& module) {
    nb::class_<lease>(module, "Block")
        .def(nb::init<>())
        .def_static("allocate", &allocate)
        .def_static("adopt", &adopt, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
                    nb::arg("current_stream") = nb::none(), nb::arg("in_place") = nb::none())
        .def("share", [](const lease& self) { return lease{self.get(), self.table}; })
        .def("close", [](lease& self) { std::exchange(self, {}); })
        .def("check_open", [](const lease& self) { self.get(); })
        .def("overlaps", &overlap)
        .def(
            "mark_exported",
            [](const lease& self, bool only_numbers) { self.get()->mark_exported(only_numbers); },
            nb::arg("only_numbers") = false)
        .def_prop_ro("exported", [](const lease& self) { return self.get()->memory.exported(); })
        .def_prop_ro("holds_image", [](const lease& self) { return self.get() && self.table; })
        .def_prop_ro("shared", [](const lease& self) { return self.get().use_count() > 1; })
        .def_prop_ro("closed", [](const lease& self) { return !self.held; })
        .def_prop_ro("start", [](const lease& self) { return self.get()->memory.start(); })
        .def_prop_ro("nbytes", [](const lease& self) { return self.get()->memory.bytes(); })
        .def_prop_ro("kind", [](const lease& self) { return int(self.get()->memory.kind()); })
        .def_prop_ro("ordinal", [](const lease& self) { return self.get()->memory.owner().ordinal; })
        .def_prop_ro("version", [](const lease& self) { return self.get()->version; })
        .def("borrow",
             [](const lease& self, const lease& other) { self.get()->borrowed.push_back(other.get()); })
        .def("zero",
             [](const lease& self, address at, size_t bytes, u64 stream) {
                 check_range(self, at, bytes);
                 transfer_on(self.get(), stream, true,
                             [&](device& owner, stream_t on) { zero(owner, at, bytes, on); });
             })
        .def("write", &write)
        .def("read", &read)
        .def("copy", &copy_between)
        .def("wait", &wait_for)
        .def("in_turn", &call_in_turn, nb::arg(), nb::arg().none())
        .def("export", &export_to, nb::arg(), nb::arg("only_numbers") = false);
    nb::class_<viewer>(module, "Viewer").def(nb::init<const lease&>());
    module.def("host_bytes", &host_bytes);
    bind_handle(module);
    bind_turn(module);
}

} // namespace cuferry::native
