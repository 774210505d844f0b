// How the packer writes spans, text, matrices and columns.
#include "packer.h"
#include "quick.h"

namespace cuferry::native {
namespace {

constexpr size_t pitch_multiple = 512, largest_image = size_t(1) << 56;

size_t length_of(PyObject* source) {
    return is_sequence(source) ? size_t(PySequence_Fast_GET_SIZE(source))
                               : size_t(PyArray_DIM(as_array(source), 0));
}

form form_of(PyObject* source) { return is_sequence(source) ? form::objects : form::array; }

size_t times(size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > largest_image)
        throw misfit{"it needs " + std::to_string(count) + " times " + std::to_string(size) +
                         " bytes, which is more than any device has.",
                     "OutOfMemoryError"};
    return bytes;
}

grid grid_for(const node& view, size_t rows, size_t cols) {
    const size_t size = view.element->size, dense = times(view.fortran ? rows : cols, size);
    const size_t pitch = view.pitched ? round_up(dense, pitch_multiple) : dense;
    return view.fortran ? grid{rows, cols, size, pitch, 1} : grid{rows, cols, pitch, size, 0};
}

} // namespace

/// A list, a tuple, a readable array, or one of the sources of convert/sources.py.
nb::object packer::open(const node& element, PyObject* value, size_t rank, nb::handle context) {
    if (is_sequence(value) || is_readable(value, element, rank)) return nb::borrow(value);
    nb::object source = hooks.as_elements(value, element.type, rank, context);
    if (PyArray_Check(source.ptr()) && !is_readable(source.ptr(), element, rank))
        hooks.refuse_array(source, element.type, rank);
    return source;
}

place packer::reserve(const region& wanted, size_t bytes, bool in_leaves, size_t align) {
    if (in_leaves) {
        table_.leaves.push(wanted);
        return table_.leaves.back().start = place_run(leaves_end_, bytes, align);
    }
    if (wanted.was != form::pointees) align = run_align(bytes, align);
    const size_t used = out_.frame.size(), offset = (used + align - 1) & -align;
    frame_align_ = std::max(frame_align_, align);
    char* const added = out_.frame.extend(offset + bytes - used);
    // The grain is small so that this wakes every helper that the walk is about to need.
    if (bytes)
        parallel_for(offset + bytes - used, size_t(96) << 10,
                     [&](size_t begin, size_t end) { std::memset(added + begin, 0, end - begin); });
    origins_[2] = address_of(out_.frame.begin());
    region* const last = table_.frame.empty() ? nullptr : &table_.frame.back();
    if (wanted.was == form::pointees && last && last->was == form::pointees &&
        last->element == wanted.element) {
        last->count += wanted.count;
    } else {
        table_.frame.push(wanted);
        table_.frame.back().start = in_frame + offset;
    }
    return in_frame + offset;
}

place packer::reserve_run(const node& element, size_t count, place slot, form was) {
    const place start = reserve({0, count, slot, &element, 0, was, arrangement::run},
                                times(count, element.size), element.flat, element.align);
    if (count) point(slot, start);
    return start;
}

/// Makes host memory stand for these leaves, until the next call.
void packer::snapshot(place start, size_t bytes) {
    constexpr size_t shared = size_t(1) << 20;
    auto& all = out_.snapshots;
    if (all.empty() || all.back().size() + bytes > all.back().capacity()) {
        const size_t previous = all.empty() ? 0 : all.back().capacity();
        all.emplace_back().make_room(std::max(bytes, std::min(2 * previous, shared)));
    }
    char* const memory = all.back().extend(bytes);
    origins_[0] = address_of(memory) - start;
    out_.pieces.push({start, bytes, memory, nullptr});
}

void packer::fill_leaf(const node& element, PyObject* source, size_t count, place start) {
    const size_t bytes = count * element.size;
    if (!bytes) return;
    if (is_sequence(source)) {
        snapshot(start, bytes);
        const bool plain = !tracking_ || element.item->what == kind::scalar;
        if (plain && write_all_quickly(element, PySequence_Fast_ITEMS(source), count, at(start))) return;
        std::memset(at(start), 0, bytes);
        return write_items(element, source, count, start);
    }
    const axis along{count, element.size};
    PyArrayObject* const array = as_array(source);
    void* const data = PyArray_DATA(array);
    if (is_verbatim(source, element, 1)) {
        out_.sources.hold(source);
        return out_.pieces.push({start, bytes, data, element.bools});
    }
    auto reader = std::make_unique<array_reader>(array, element, &along, 1);
    out_.sources.hold(source);
    if (reader->verbatim()) return out_.pieces.push({start, bytes, data, element.bools});
    // Rows of one list are nearly always read alike.
    if (out_.readers.empty() || !out_.readers.back()->covers(*reader))
        out_.readers.push_back(std::move(reader));
    out_.pieces.push({start, bytes, data, out_.readers.back().get()});
}

grid packer::borrow(const node& element, nb::handle described, place slot) {
    const nb::object shape = described.attr("grid");
    const auto part = [&](int i) { return nb::cast<size_t>(shape[i]); };
    table_.loans.push_back({slot,
                            nb::cast<address>(described.attr("start")),
                            {part(0), part(1), part(2), part(3), 0},
                            &element,
                            described.attr("original"),
                            nb::cast<const lease&>(described.attr("block")).get(),
                            nb::cast<bool>(described.attr("readonly"))});
    store(at(slot), table_.loans.back().start);
    return table_.loans.back().shape;
}

size_t packer::write_run(const node& view, PyObject* value, place slot) {
    const node& element = *view.element;
    if (!is_verbatim(value, element, 1)) return write_other_run(view, value, slot);
    const size_t count = size_t(PyArray_DIM(as_array(value), 0));
    const place start = reserve_run(element, count, slot, form::array);
    if (count)
        out_.pieces.push(
            {start, count * element.size, PyArray_DATA(as_array(out_.sources.hold(value))), element.bools});
    return count;
}

size_t packer::write_other_run(const node& view, PyObject* value, place slot) {
    const node& element = *view.element;
    if (value == Py_None && view.what == kind::counted) return 0;
    if (PyUnicode_Check(value) && element.scalar == number::i8) return write_text(view, value, slot);
    const nb::object source = open(element, value, 1, context_);
    if (hooks.loan_class.is_class_of(source)) return borrow(element, source, slot).cols;
    if (hooks.blank_class.is_class_of(source) || hooks.cells_class.is_class_of(source)) {
        const auto count = nb::cast<size_t>(source.attr("shape")[0]);
        if (hooks.blank_class.is_class_of(source))
            return reserve_run(element, count, slot, form(nb::cast<int>(source.attr("form")))), count;
        out_.sources.hold(source);
        columns_.push_back(std::make_unique<column>(column_from(element, source.attr("column"))));
        return write_cell_run(element, *columns_.back(), 0, count, slot);
    }
    const size_t count = length_of(source.ptr());
    const place start = reserve_run(element, count, slot, form_of(source.ptr()));
    if (element.flat)
        fill_leaf(element, source.ptr(), count, start);
    else if (count)
        tasks_.push({&element, out_.sources.hold(source), nullptr, 0, count, start, slot, 0, lineage_});
    return count;
}

size_t packer::write_text(const node& view, PyObject* value, place slot) {
    Py_ssize_t length = 0;
    const char* text = view.what != kind::bytes && PyUnicode_Check(value)
                           ? PyUnicode_AsUTF8AndSize(value, &length)
                           : nullptr;
    nb::object source = nb::borrow(value);
    if (!text) {
        PyErr_Clear();
        if (view.what != kind::bytes || !PyBytes_Check(value)) source = hooks.as_text(source, view.type);
        text = PyBytes_AS_STRING(source.ptr());
        length = PyBytes_GET_SIZE(source.ptr());
    }
    out_.sources.hold(source);
    add_text(view, text, size_t(length), slot);
    return size_t(length);
}

void packer::add_text(const node& view, const char* text, size_t count, place slot) {
    // A terminator follows, outside the span, so that a kernel can print the text.
    static char terminator = 0;
    const place start =
        reserve({0, count, slot, view.element, 0, form::text, arrangement::run}, count + 1, true, 1);
    if (count) out_.pieces.push({start, count, const_cast<char*>(text), nullptr});
    out_.pieces.push({start + count, 1, &terminator, nullptr});
    point(slot, start);
    if (view.what != kind::counted) store(at(slot) + 8, count);
}

void packer::write_matrix(const node& view, PyObject* value, place slot) {
    const node& element = *view.element;
    const nb::object source = open(element, value, 2, context_);
    grid shape{};
    if (hooks.loan_class.is_class_of(source)) {
        shape = borrow(element, source, slot);
    } else {
        const nb::object measured = hooks.measure_matrix(source, element.type);
        shape = grid_for(view, nb::cast<size_t>(measured[0]), nb::cast<size_t>(measured[1]));
        const size_t bytes = times(shape.lines(), shape.pitch());
        table_.grids.push_back(shape);
        const region wanted{0,
                            shape.rows * shape.cols,
                            slot,
                            &element,
                            std::uint32_t(table_.grids.size() - 1),
                            form(nb::cast<int>(measured[2])),
                            arrangement::matrix};
        const place start = reserve(wanted, bytes, true, view.pitched ? pitch_multiple : element.align);
        if (bytes) point(slot, start);
        if (bytes && !hooks.blank_class.is_class_of(source)) fill_matrix(element, source.ptr(), shape, start);
    }
    std::memcpy(at(slot) + 8, &shape, 32);
}

void packer::fill_matrix(const node& element, PyObject* source, const grid& shape, place start) {
    const size_t line_bytes = shape.width() * element.size;
    axis axes[] = {{shape.rows, shape.row_stride}, {shape.cols, shape.col_stride}};
    if (length_of(source) != shape.rows) changed_size();
    if (is_sequence(source) && shape.fortran) {
        snapshot(start, shape.lines() * shape.pitch());
        std::memset(at(start), 0, shape.lines() * shape.pitch());
        return write_along(element, axes, 2, source, start);
    }
    if (is_sequence(source)) {
        for (size_t r = 0; r < shape.rows; ++r) {
            if (length_of(source) != shape.rows) changed_size();
            const nb::object given = nb::borrow(PySequence_Fast_GET_ITEM(source, r));
            under([&] { return subscript(r); },
                  [&] {
                      const nb::object row = open(element, given.ptr(), 1, nb::none());
                      if (length_of(row.ptr()) != shape.cols) changed_size();
                      fill_leaf(element, row.ptr(), shape.cols, start + r * shape.row_stride);
                  });
        }
        return;
    }
    PyArrayObject* const array = as_array(out_.sources.hold(source));
    if (size_t(PyArray_DIM(array, 1)) != shape.cols) changed_size();
    const bool dense = shape.pitch() == line_bytes;
    const size_t pieces = dense ? 1 : shape.lines();
    const ptrdiff_t step = PyArray_STRIDE(array, int(shape.fortran));
    char* const data = PyArray_BYTES(array);
    if (!dense) axes[shape.fortran].stride = array_reader::skipped;
    const array_reader& reader =
        *out_.readers.emplace_back(std::make_unique<array_reader>(array, element, axes, 2));
    for (size_t line = 0; line < pieces; ++line)
        out_.pieces.push({start + line * shape.pitch(), dense ? line_bytes * shape.lines() : line_bytes,
                          data + ptrdiff_t(line) * step,
                          reader.verbatim() ? static_cast<const converter*>(element.bools) : &reader});
}

void packer::write_columns(const node& view, PyObject* value, place slot) {
    const node& record = *view.element;
    const nb::object source = is_sequence(value) ? nb::borrow(value) : hooks.as_columns(value, record.type);
    const bool objects = is_sequence(source.ptr());
    const size_t count = objects ? length_of(source.ptr()) : nb::cast<size_t>(source.attr("shape")[0]);
    // Every column starts at a multiple of the stride, so the stride aligns them all.
    const size_t stride = round_up(count, std::max<size_t>(record.align, count >= 1024 ? 128 : 16));
    const size_t bytes = times(stride, record.column_bytes());
    table_.grids.push_back({count, 1, stride, 0, 0});
    const region wanted{0,
                        count,
                        slot,
                        &record,
                        std::uint32_t(table_.grids.size() - 1),
                        objects ? form::objects : form(nb::cast<int>(source.attr("form"))),
                        arrangement::columns};
    const place start = reserve(wanted, bytes, record.flat, std::max<size_t>(record.align, 16));
    store(at(slot) + 8, count);
    store(at(slot) + 16, stride);
    if (!count) return;
    point(slot, start);
    if (objects && !record.flat) {
        tasks_.push({&record, out_.sources.hold(source), nullptr, 0, count, start, slot, stride, lineage_});
    } else if (objects) {
        snapshot(start, bytes);
        std::memset(at(start), 0, bytes);
        write_items(record, source.ptr(), count, start, stride);
    } else if (!hooks.blank_class.is_class_of(source)) {
        const nb::object columns = source.attr("columns");
        for (const member& each : record.members)
            under([&] { return each.step(); },
                  [&] {
                      const nb::object given = columns[each.name];
                      const nb::object cells = open(*each.type, given.ptr(), 1, nb::none());
                      if (length_of(cells.ptr()) != count) changed_size();
                      fill_leaf(*each.type, cells.ptr(), count, start + stride * each.before);
                  });
    }
}

} // namespace cuferry::native
