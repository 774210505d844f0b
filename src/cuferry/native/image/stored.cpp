// The tables of a stored image: written from a packing, and checked before they become one again.
// docs/files.md describes each format.
#include "image/stored.h"

#include <nanobind/stl/unique_ptr.h>

#include "primitives/dispatch.h"

namespace cuferry::native {
namespace {

constexpr size_t grid_words = 5, highest_rank = 16;
/// In the place of a shape's order, which a tensor's strides tell.
constexpr u64 tensor_mark = 2;

/// Format 2 adds a capacity to each region.
size_t region_words(int format) {
    if (format != 1 && format != 2) throw nb::value_error("there is no such format");
    return format == 1 ? 7 : 8;
}

nb::object new_words(size_t count, u64*& words) {
    auto length = npy_intp(count);
    nb::object array = checked(PyArray_SimpleNew(1, &length, NPY_UINT64));
    words = static_cast<u64*>(PyArray_DATA(as_array(array)));
    return array;
}

template <class T>
nb::object words_of(const T* first, size_t count) {
    u64* words = nullptr;
    nb::object array = new_words(count * (sizeof(T) / 8), words);
    if (count) std::memcpy(words, first, count * sizeof(T));
    return array;
}

std::vector<const node*> nodes_of(nb::handle list) {
    std::vector<const node*> nodes;
    for (nb::handle each : list) nodes.push_back(nb::cast<const node*>(each));
    return nodes;
}

/// Adds a shape of format 2, and returns the index of its first word.
u64 add_shape(std::vector<u64>& shapes, const grid& shape, arrangement arranged) {
    const u64 first = shapes.size();
    if (!shape.axes.empty()) {
        shapes.insert(shapes.end(), {shape.axes.size(), tensor_mark});
        for (const axis& each : shape.axes) shapes.push_back(each.extent);
        for (const axis& each : shape.axes) shapes.push_back(each.stride);
    } else if (arranged == arrangement::columns)
        shapes.insert(shapes.end(), {1, 0, shape.rows, shape.row_stride});
    else
        shapes.insert(shapes.end(),
                      {2, shape.fortran, shape.rows, shape.cols, shape.row_stride, shape.col_stride});
    return first;
}

/// Regions, shapes, pointee slots and relocations. A region names its element by its index in `types`.
nb::tuple tables_of(const packing& self, nb::handle types, int format) {
    const layout& table = *self.table;
    const auto nodes = nodes_of(types);
    u64* next = nullptr;
    const nb::object regions =
        new_words((table.flat.size() + table.frame.size()) * region_words(format), next);
    std::vector<u64> shapes;
    for (const auto* all : {&table.flat, &table.frame})
        for (const region& each : *all) {
            const auto type = u64(std::find(nodes.begin(), nodes.end(), each.element) - nodes.begin());
            const u64 detail = format == 1 || each.arranged == arrangement::run
                                   ? each.detail
                                   : add_shape(shapes, table.grids[each.detail], each.arranged);
            for (const u64 word :
                 {each.start, each.count, each.slot, type, detail, u64(each.was), u64(each.arranged)})
                *next++ = word;
            if (format == 2) *next++ = each.count;
        }
    if (format == 1)
        for (const grid& each : table.grids)
            shapes.insert(shapes.end(),
                          {each.rows, each.cols, each.row_stride, each.col_stride, each.fortran});
    return nb::make_tuple(regions, words_of(shapes.data(), shapes.size()),
                          words_of(table.pointee_slots.begin(), table.pointee_slots.size()),
                          words_of(self.relocations.begin(), self.relocations.size()));
}

void require(bool condition, const char* what) {
    if (!condition) throw misfit{std::string("the image is damaged: ") + what + ".", "ImageError"};
}

struct words {
    const char* first;
    size_t count;

    words(nb::handle array, size_t multiple)
        : first(PyArray_BYTES(as_array(array))), count(size_t(PyArray_NBYTES(as_array(array))) / 8) {
        require(count % multiple == 0, "a table ends inside an entry");
    }
    u64 operator[](size_t i) const { return load<u64>(first + 8 * i); }
};

/// Reads the shape of format 2 that starts at word `first`, and returns the index of its grid.
std::uint32_t restore_shape(layout& table, const words& shapes, size_t first, const region& of) {
    if (of.arranged == arrangement::strided && first + 2 <= shapes.count &&
        shapes[first + 1] == tensor_mark) {
        const size_t rank = shapes[first];
        require(rank && rank <= highest_rank && rank <= (shapes.count - first - 2) / 2,
                "a region has a shape that does not suit it");
        std::vector<axis> axes;
        for (size_t i = first + 2; axes.size() < rank; ++i) axes.push_back({shapes[i], shapes[i + rank]});
        table.grids.push_back(grid::of_tensor(axes, of.element->size));
        return std::uint32_t(table.grids.size() - 1);
    }
    const size_t rank = of.arranged == arrangement::columns ? 1 : 2;
    require(first + 2 + 2 * rank <= shapes.count && shapes[first] == rank &&
                (rank == 2 || (!shapes[first + 1] && shapes[first + 2] == of.count)),
            "a region has a shape that does not suit it");
    const auto word = [&](size_t i) { return shapes[first + 2 + i]; };
    table.grids.push_back(rank == 1 ? grid{word(0), 1, word(1), 0, 0}
                                    : grid{word(0), word(1), word(2), word(3), shapes[first + 1]});
    return std::uint32_t(table.grids.size() - 1);
}

void restore_regions(layout& table, nb::tuple tables, const std::vector<const node*>& nodes, int format) {
    const size_t width = region_words(format);
    const words regions(tables[0], width), shapes(tables[1], format == 1 ? grid_words : 1);
    for (size_t i = 0; format == 1 && i < shapes.count; i += grid_words)
        table.grids.push_back({shapes[i], shapes[i + 1], shapes[i + 2], shapes[i + 3], shapes[i + 4]});
    place end = 0;
    for (size_t i = 0; i < regions.count; i += width) {
        require(regions[i + 3] < nodes.size() && regions[i + 4] <= UINT32_MAX &&
                    regions[i + 5] <= u64(form::pointees) && regions[i + 6] <= u64(arrangement::columns),
                "a region has an unknown type");
        region each{regions[i],
                    regions[i + 1],
                    regions[i + 2],
                    nodes[regions[i + 3]],
                    std::uint32_t(regions[i + 4]),
                    form(regions[i + 5]),
                    arrangement(regions[i + 6])};
        const bool is_run = each.arranged == arrangement::run;
        if (format == 2 && !is_run) each.detail = restore_shape(table, shapes, each.detail, each);
        const auto holds_it = [&](const node* row) {
            return row->what == primitive::growable && row->element == each.element &&
                   each.detail == (row->is_index ? region::index_row : region::growable_row);
        };
        require(!each.is_row() || std::any_of(nodes.begin(), nodes.end(), holds_it),
                "a region is marked as a row that its type does not have");
        table.has_rows |= each.is_row();
        // The room that a region takes is that of its capacity.
        region full = each;
        if (format == 2) full.count = regions[i + 7];
        require(full.count == each.count || (full.count > each.count && is_run && each.was <= form::text),
                "a region has a capacity that does not suit it");
        const bool framed = each.start >= in_frame;
        const size_t size = framed ? table.bytes - table.frame_start : table.frame_start;
        const size_t offset = each.start - (framed ? in_frame : 0);
        require(each.start >= end && offset <= size &&
                    with_rule(full.arranged, [&](auto rule) { return rule.is_sound(table, full); }) &&
                    table.extent(full) <= size - offset && (framed || each.element->flat),
                "a region lies outside its place");
        end = each.start + table.extent(full);
        (framed ? table.frame : table.flat).push(each);
    }
}

std::unique_ptr<packing> restore(nb::handle types, nb::handle data, size_t frame_start, nb::bytes head,
                                 nb::tuple tables, int format) try {
    auto out =
        restore_tables(types, size_t(PyArray_NBYTES(as_array(data))), frame_start, head, tables, format);
    char* const bytes = PyArray_BYTES(as_array(out->sources.hold(data)));
    if (frame_start) out->pieces.push({0, frame_start, bytes, nullptr});
    if (const size_t frame_bytes = out->frame.size()) {
        std::memcpy(out->frame.begin(), bytes + frame_start, frame_bytes);
        out->pieces.push({frame_start, frame_bytes, out->frame.begin(), nullptr});
    }
    restore_pointers(*out, tables[3]);
    // A pickle is trusted, and a copy back checks its views. But placing a row rewrites its view at once.
    const auto nodes = nodes_of(types);
    if (std::any_of(nodes.begin(), nodes.end(), [](auto* each) { return each->what == primitive::growable; }))
        audit(*out, [&](size_t, size_t) { return bytes; }, false);
    return out;
} catch (misfit& problem) {
    problem.message += " Pack the value again.";
    throw;
}

/// The value of a packing that `restore` made, with no device. It uses the packing up.
nb::object unpack(packing& image) {
    const layout& table = *image.table;
    buffer<char> memory;
    char* const bytes = memory.extend(table.bytes + 1);
    image.relocate(table, address_of(bytes));
    render_all(image, bytes);
    return reader(nullptr, address_of(bytes), image.table, nb::none(), 0).read_whole(*image.root, image.head);
}

} // namespace

std::unique_ptr<packing> restore_tables(nb::handle types, size_t bytes, size_t frame_start, nb::bytes head,
                                        nb::tuple tables, int format) {
    const auto nodes = nodes_of(types);
    auto out = std::make_unique<packing>();
    layout& table = *out->table;
    const node& root = *(out->root = nodes.at(0));
    table.name = "value", table.bytes = bytes, table.frame_start = frame_start;
    require(frame_start <= bytes && head.size() == (root.is_view ? root.size : 0), "its sizes disagree");
    std::memcpy(out->head, head.c_str(), head.size());

    const words pointees(tables[2], 1);
    if (pointees.count)
        std::memcpy(table.pointee_slots.extend(pointees.count), pointees.first, 8 * pointees.count);
    restore_regions(table, tables, nodes, format);
    const auto& holder = root.is_view && root.element->flat ? table.flat : table.frame;
    require(!holder.empty() && holder[0].slot == in_head && holder[0].was != form::pointees &&
                (root.is_view
                     ? holder[0].element == root.element
                     : holder[0].element == &root && holder[0].start == in_frame && holder[0].count == 1),
            "it has no root");
    out->frame.extend(bytes - frame_start);
    return out;
}

void restore_pointers(packing& out, nb::handle listed) {
    const layout& table = *out.table;
    const words relocations(listed, 1);
    const size_t frame_bytes = out.frame.size();
    place* const kept = out.relocations.extend(relocations.count);
    for (size_t i = 0; i < relocations.count; ++i) {
        const place at = kept[i] = relocations[i];
        require(at == in_head ||
                    (at >= in_frame && at - in_frame < frame_bytes && at - in_frame + 8 <= frame_bytes),
                "a pointer lies outside it");
        const auto offset = load<size_t>(out.slot(at));
        require(offset < table.bytes, "a pointer leads outside it");
        store(out.slot(at), table.place_at(offset));
    }
}

void bind_stored(nb::module_& module) {
    module.def("tables_of", &tables_of);
    module.def("restore", &restore);
    module.def("unpack", &unpack);
    module.def("run_verbatim", &verbatim::run);
}

} // namespace cuferry::native
