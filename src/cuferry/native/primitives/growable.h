// A run with a capacity, whose flat elements lie in the rooms. Growth rewrites its bytes on the device, so
// even as the root it lies in the frame, and it is no view to the rest of the walks.
#pragma once

#include "image/rooms.h"
#include "primitives/run.h"

namespace cuferry::native {

struct growable_rule : view_rule {
    static constexpr bool is_view = false;

    static void bind(nb::class_<node>& nodes) {
        const auto define = [](node& self, const node& element, size_t capacity, bool index) {
            self.what = primitive::growable;
            self.element = &element, self.capacity = capacity, self.is_index = index;
        };
        nodes.def("as_growable", define, "element"_a, "capacity"_a, "index"_a);
    }

    static void pack(packer& out, const node& row, PyObject* value, place slot) {
        finish_row(out, row, run_rule::pack_elements(out, row, value, slot), slot);
    }

    static void pack_cell(packer& out, const node& row, const column& cells, size_t index, place slot) {
        run_rule::pack_cell(out, row, cells, index, slot);
        finish_row(out, row, load<size_t>(out.at(slot) + 8), slot);
    }

    static void finish_row(packer& out, const node& row, size_t count, place slot) {
        region* const placed = out.last_flat_region();
        if (!placed || placed->slot != slot)
            throw misfit{"a Growable owns its elements, so it cannot borrow a device array. Give them on the "
                         "host."};
        placed->detail = row.is_index ? region::index_row : region::growable_row;
        out.note_row();
        store(out.at(slot) + 8, count);
        store(out.at(slot) + 16, std::max(count, row.capacity));
    }

    static bool pack_quickly(const node&, PyObject*, char*, PyObject**&) { return false; }
    static bool find_ports(const node&, size_t, port_list&) { return false; }

    [[gnu::noinline]] static void read(reader& in, const target& to, const node& row, place slot,
                                       PyObject* old) {
        if (!in.table->rooms) return run_rule::read(in, to, row, slot, old);
        const node& element = *row.element;
        const room found = checked_row(*in.table, in.image, element, slot);
        const place start = in.table->place_in_rooms(found.data);
        const axis along{found.length(), element.size};
        in.put(to,
               as_objects(element, in.table->rooms->types[found.type].was, old)
                   ? in.read_list({&element, nullptr, old, {start}, ptrdiff_t(element.size), slot},
                                  along.extent, true)
                   : in.read_array(element, &along, 1, start, old, true),
               old);
    }

    static void survey(surveyor&, const node&, PyObject*) {}
    static void trace(current_views& all, const node& row, place slot) { all.add_row(*row.element, slot); }
};

} // namespace cuferry::native
