#include "image/packing.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include "bindings/block.h"
#include "bindings/lent_arrays.h"
#include "image/stored.h"
#include "walk/quick.h"

namespace cuferry::native {

void packing::relocate(const layout& in, address base) {
    parallel_for(relocations.size(), 8192, [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end; ++i) {
            char* const pointer = slot(relocations[i]);
            store(pointer, base + in.offset_of(load<place>(pointer)));
        }
    });
    for (const auto& write : spans) write(frame.begin(), base);
    relocations.clear(), spans.clear();
}

nb::bytes packing::root_bytes(const char* head, const char* frame) const {
    constexpr size_t largest_parameter = 32764;
    if (root->is_view) return nb::bytes(head, root->size);
    return nb::bytes(frame, root->size <= largest_parameter ? root->size : 0);
}

void render_range(const packing& image, size_t begin, size_t end, char* out) {
    const piece* const all = image.pieces.end();
    const piece* const first = std::partition_point(all - image.pieces.size(), all,
                                                    [&](const piece& each) { return each.end() <= begin; });
    const piece* const last =
        std::partition_point(first, all, [&](const piece& each) { return each.offset < end; });
    fill({begin, end, first, last, false}, out);
}

void render_all(const packing& image, char* out) {
    without_gil([&] {
        parallel_for(image.table->bytes, size_t(2) << 20,
                     [&](size_t begin, size_t end) { render_range(image, begin, end, out + begin); });
    });
}

namespace {

/// The image on the host, with offsets for addresses.
nb::object render(packing& self) {
    self.relocate(*self.table, 0);
    npy_intp bytes = npy_intp(self.table->bytes);
    nb::object array = checked(PyArray_ZEROS(1, &bytes, NPY_UINT8, 0));
    char* const out = PyArray_BYTES(as_array(array));
    render_all(self, out);
    return array;
}

bool never_falls(nb::handle offsets) {
    PyArrayObject* const array = as_array(offsets);
    std::atomic<bool> in_order{true};
    const auto check = [&](const auto* all) {
        parallel_for(std::max<size_t>(length_of(offsets.ptr()), 1) - 1, 32768, [&](size_t begin, size_t end) {
            if (!std::is_sorted(all + begin, all + end + (begin < end))) in_order = false;
        });
    };
    PyArray_ITEMSIZE(array) == 8 ? check(static_cast<const std::int64_t*>(PyArray_DATA(array)))
                                 : check(static_cast<const std::int32_t*>(PyArray_DATA(array)));
    return in_order;
}

size_t root_offset(const packing& self) {
    return self.root->is_view && self.root->element->flat ? 0 : self.table->frame_start;
}

int root_form(const packing& self) {
    for (const auto* all : {&self.table->frame, &self.table->flat})
        if (!all->empty() && (*all)[0].slot == in_head) return int((*all)[0].was);
    return int(form::array);
}

/// A stream on which a new value's allocation and upload go around the work on `busy`, or null.
stream_t way_around(const packing& self, device& owner, stream_t busy) {
    if (self.pieces.empty()) return nullptr;
    const bool small = extent_of(self.pieces.begin(), self.pieces.size()) < transfer::worth_a_call;
    if (!owner.aside.is_held_up(busy, small)) return nullptr;
    // The device reads large pinned arrays itself, and the stream's work may be what fills them.
    const auto is_direct = [&](const piece& each) { return transfer::is_pinned(owner, each); };
    if (std::any_of(self.pieces.begin(), self.pieces.end(), is_direct)) return nullptr;
    return owner.aside.enter(busy, self.table->bytes);
}

/// Uploads into a new block. It is one call, since calls are much of a small upload's time.
nb::tuple send_new(packing& self, device& owner, int kind, u64 stream, bool oversubscribe) {
    lent_arrays::release();
    lease fresh;
    stream_t aside = nullptr;
    without_gil([&] {
        const device::scope current(owner);
        const queue on = owner.transfer_queue(stream_at(stream));
        aside = way_around(self, owner, on.stream);
        fresh = new_block(owner, memory(kind), self.table->bytes, aside ? owner.queue_of(aside) : on,
                          oversubscribe);
    });
    const nb::bytes head = place_in(self, fresh, aside ? address_of(aside) : stream);
    allocation& held = fresh.held->memory;
    if (aside)
        without_gil([&] {
            const device::scope current(owner);
            held.begin(owner.transfer_queue(stream_at(stream)));
        });
    return nb::make_tuple(std::move(fresh), held.start() + root_offset(self), head, root_form(self));
}

/// For a root that needs no memory of its own: its bytes, and the blocks that it borrows.
nb::object by_value(packing& self) {
    const layout& table = *self.table;
    for (const auto* all : {&table.flat, &table.frame})
        for (const region& each : *all)
            if ((each.count || each.is_row()) && each.was != form::single)
                return nb::str(
                    table.path_of(each.was == form::pointees ? table.pointee_slots[0] : each.slot).c_str());
    for (const place at : self.relocations) store(self.slot(at), address(0)); // Only empty text is left.
    nb::list blocks;
    for (const loan& each : table.loans) blocks.append(lease{each.memory});
    return nb::make_tuple(self.root_bytes(), blocks);
}

} // namespace

void bind_packings(nb::module_& module) {
    nb::class_<packing>(module, "Packing")
        .def_prop_ro("nbytes", [](const packing& self) { return self.table->bytes; })
        .def_prop_ro("frame_start", [](const packing& self) { return self.table->frame_start; })
        .def_prop_ro("root_form", &root_form)
        .def_prop_ro("head", [](const packing& self) { return self.root_bytes(); })
        .def("send", &send_new)
        .def("place_in", &place_in)
        .def("write_at", &write_at)
        .def("render", &render)
        .def("by_value", &by_value);
    module.def("pack", &pack, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
    module.def("never_falls", &never_falls);
    module.def("alike", &alike);
    module.def("count_in_parallel",
               [](bool allowed) { return references::allowed = allowed, references::counts_in_parallel(); });
}

} // namespace cuferry::native
