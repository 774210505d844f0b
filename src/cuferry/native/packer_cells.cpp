// How the packer writes nested values that arrive column by column, as Arrow's do.
// convert/columnar.py has converted the cells and checked the offsets.
#include "packer.h"

namespace cuferry::native {

packer::column packer::column_from(const node& type, nb::handle described) {
    column made;
    if (type.flat) {
        made.cells = PyArray_BYTES(as_array(described));
    } else if (type.what == kind::record) {
        for (const member& each : type.members)
            made.children.push_back(each.is_count ? column{} : column_from(*each.type, described[each.name]));
    } else {
        made.offsets = static_cast<const std::int64_t*>(PyArray_DATA(as_array(described[0])));
        made.children.push_back(column_from(*type.element, described[1]));
    }
    return made;
}

size_t packer::write_cell_run(const node& element, const column& cells, size_t first, size_t count,
                              place slot) {
    const place start = reserve_run(element, count, slot, element.flat ? form::array : form::objects);
    if (!count) return 0;
    if (!element.flat)
        return tasks_.push({&element, nullptr, &cells, first, count, start, slot, 0, 0}), count;
    out_.pieces.push({start, count * element.size, cells.cells + first * element.size, element.bools});
    return count;
}

void packer::write_cell(const node& type, const column& cells, size_t row, place where) {
    if (type.flat) return copy_flat(type, cells.cells + row * type.size, at(where));
    if (type.what == kind::record) {
        for (const member& each : type.members) {
            const column& inner = cells.children[size_t(&each - type.members.data())];
            if (each.is_count) continue;
            under([&] { return each.step(); },
                  [&] {
                      write_cell(*each.type, inner, row, where + each.offset);
                      if (each.count)
                          write_count(each, size_t(inner.offsets[row + 1] - inner.offsets[row]), {where});
                  });
        }
        return;
    }
    const auto first = size_t(cells.offsets[row]), count = size_t(cells.offsets[row + 1]) - first;
    if (type.what == kind::str || type.what == kind::bytes)
        return add_text(type, cells.children[0].cells + first, count, where);
    write_cell_run(*type.element, cells.children[0], first, count, where);
    if (type.what == kind::span) store(at(where) + 8, count);
}

} // namespace cuferry::native
