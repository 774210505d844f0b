#include "packing.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include "quick.h"

namespace cuferry::native {

void packing::relocate(const layout& in, address base) {
    parallel_for(relocations.size(), 8192, [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end; ++i) {
            char* const pointer = slot(relocations[i]);
            store(pointer, base + in.offset_of(load<place>(pointer)));
        }
    });
    relocations.clear();
}

nb::bytes packing::root_bytes() const {
    constexpr size_t largest_parameter = 32764;
    if (root->is_view()) return nb::bytes(head, root->size);
    return nb::bytes(frame.begin(), root->size <= largest_parameter ? root->size : 0);
}

namespace {

/// Sources that lie in the target itself, as `host()` arrays do, are copied before any is overwritten.
void detach_from(packing& self, const allocation& target) {
    if (target.kind() == memory::device) return;
    for (piece& each : self.pieces) {
        if (address_of(each.host) - target.start() >= target.bytes()) continue;
        char* const copy = self.snapshots.emplace_back().extend(each.bytes);
        fill({each.offset, each.end(), &each, &each + 1, false}, copy);
        each = {each.offset, each.bytes, copy, nullptr};
    }
}

/// Values that borrow each other could never be freed.
void refuse_cycles(const packing& self, const lease& to) {
    for (const loan& each : self.table->loans) {
        work_on reached;
        reached.add(each.memory);
        reached.add(to.get());
        if (reached.uses(*to.get()) > 1)
            throw misfit{"a value cannot borrow itself, or a value that borrows it. Borrow a copy from "
                         "cf.to_device().",
                         "ArgumentError", self.table->path_of(each.slot)};
    }
}

void send(packing& self, const lease& to, const layout& in, address base, gaps between, u64 stream) {
    self.relocate(in, base);
    const std::shared_ptr<block> memory = to.get();
    detach_from(self, memory->memory);
    transfer_on(memory, stream, true, [&](device& owner, stream_t on) {
        upload(owner, base, self.pieces.begin(), self.pieces.size(), between, on, check_signals);
    });
}

void lend(const lease& to, const layout& table) {
    std::vector<std::shared_ptr<block>> borrowed;
    for (const loan& each : table.loans) borrowed.push_back(each.memory);
    std::sort(borrowed.begin(), borrowed.end());
    borrowed.erase(std::unique(borrowed.begin(), borrowed.end()), borrowed.end());
    to.get()->borrowed.swap(borrowed);
}

/// Makes the block hold this image, for the first time or in place of one with the same layout.
nb::bytes place_in(packing& self, lease& to, u64 stream) {
    if (const auto old = to.table) {
        require_same(self, *old);
        refuse_cycles(self, to);
    }
    send(self, to, *self.table, to.get()->memory.start(), gaps::padding, stream);
    lend(to, *self.table);
    to.table = self.table;
    return self.root_bytes();
}

/// Flat elements, into any range of a block.
void write_at(packing& self, const lease& to, address start, u64 stream) {
    check_range(to, start, self.table->bytes);
    send(self, to, *self.table, start, gaps::padding, stream);
}

/// Each packing replaces a run of elements that starts at its address. None is sent unless all fit.
void replace_parts(const lease& to, nb::list packings, nb::list starts, ptrdiff_t stride, u64 stream) {
    const address base = to.get()->memory.start();
    const std::shared_ptr<layout> table = to.table;
    for (nb::handle each : packings) refuse_cycles(nb::cast<packing&>(each), to);
    std::vector<loan> before = table->loans;
    try {
        for (size_t i = 0; i < packings.size(); ++i)
            table->loans = refit(nb::cast<packing&>(packings[i]), *table,
                                 table->place_at(nb::cast<address>(starts[i]) - base), stride);
    } catch (...) {
        table->loans = std::move(before);
        throw;
    }
    lend(to, *table);
    for (nb::handle each : packings) send(nb::cast<packing&>(each), to, *table, base, gaps::keep, stream);
}

/// The image on the host, with offsets for addresses.
nb::object render(packing& self) {
    self.relocate(*self.table, 0);
    npy_intp bytes = npy_intp(self.table->bytes);
    nb::object array = checked(PyArray_ZEROS(1, &bytes, NPY_UINT8, 0));
    char* const out = PyArray_BYTES(as_array(array));
    without_gil([&] {
        parallel_for(self.table->bytes, size_t(2) << 20, [&](size_t begin, size_t end) {
            const piece* const first =
                std::partition_point(self.pieces.begin(), self.pieces.end(),
                                     [&](const piece& each) { return each.end() <= begin; });
            const piece* const last =
                std::partition_point(first, const_cast<const piece*>(self.pieces.end()),
                                     [&](const piece& each) { return each.offset < end; });
            fill({begin, end, first, last, false}, out + begin);
        });
    });
    return array;
}

/// For a root that needs no memory of its own: its bytes, and the blocks that it borrows.
nb::object by_value(packing& self) {
    const layout& table = *self.table;
    for (const auto* all : {&table.leaves, &table.frame})
        for (const region& each : *all)
            if (each.count && each.was != form::single)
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
        .def_prop_ro("root_offset",
                     [](const packing& self) {
                         const bool in_leaves = self.root->is_view() && self.root->element->flat;
                         return in_leaves ? 0 : self.table->frame_start;
                     })
        .def_prop_ro("root_form",
                     [](const packing& self) {
                         for (const auto* all : {&self.table->frame, &self.table->leaves})
                             if (!all->empty() && (*all)[0].slot == in_head) return int((*all)[0].was);
                         return int(form::array);
                     })
        .def_prop_ro("head", &packing::root_bytes)
        .def("place_in", &place_in)
        .def("write_at", &write_at)
        .def("render", &render)
        .def("by_value", &by_value);
    module.def("pack", &pack, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
    module.def("alike", &alike);
    module.def("replace_parts", &replace_parts);
}

} // namespace cuferry::native
