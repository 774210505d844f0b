// How the reader makes arrays, lists, text, matrices and columns.
#include "reader.h"

namespace cuferry::native {
namespace {

nb::object slice(size_t first, size_t count) { return nb::slice(first, first + count); }

/// The array that was lent, or the part of it that a kernel left.
nb::object original(const node& view, const contents& found) {
    const loan& lent = *found.lent;
    const grid& left = found.shape;
    if (left.rows == lent.shape.rows && left.cols == lent.shape.cols) return lent.original;
    const bool matrix = view.what == kind::matrix;
    if (!PyMapping_Check(lent.original.ptr())) {
        const nb::tuple words =
            matrix ? nb::make_tuple(found.start, left.rows, left.cols, left.row_stride, left.col_stride)
                   : nb::make_tuple(found.start, left.cols);
        return hooks.make_part(lease{lent.memory}, view.type, words, lent.readonly);
    }
    const nb::object cols = slice(found.first_col, left.cols);
    return lent.original[matrix ? nb::make_tuple(slice(found.first_row, left.rows), cols) : cols];
}

} // namespace

bool reader::was_resized(const contents& found, place slot) const {
    const region* const sent = found.of && found.of->slot == slot ? found.of : table_->region_for(slot);
    if ((sent ? sent->count : 0) != found.shape.rows * found.shape.cols) table_->resized = true;
    return table_->resized;
}

nb::object reader::read_view(const node& view, const char* bytes, place slot, PyObject* old, size_t count) {
    const node& element = *view.element;
    const contents found = checker_.check(view, bytes, slot, count);
    if (found.lent) return original(view, found);
    if (view.what == kind::str || view.what == kind::bytes || found.was() == form::text)
        return read_text(view, found);
    const bool resized = old && was_resized(found, slot);
    if (view.what == kind::matrix) return read_matrix(element, found, old, resized);
    if (view.what == kind::columns) return read_columns(element, found, slot, old, resized);
    if (view.what == kind::counted && count == view_checker::uncounted && !found.start &&
        !table_->region_for(slot))
        return nb::none();
    if (!as_objects(element, found.was(), old))
        return read_run(element, found.shape.cols, found.at, old, resized);
    return read_list({&element, nullptr, old, {found.at}, ptrdiff_t(element.size), slot}, found.shape.cols,
                     resized);
}

nb::object reader::read_text(const node& view, const contents& found) {
    const size_t count = found.shape.cols;
    image_.need(found.at, count);
    const char* const text = count ? image_.at(found.at) : "";
    if (view.what == kind::bytes) return nb::bytes(text, count);
    if (PyObject* const decoded = PyUnicode_DecodeUTF8(text, Py_ssize_t(count), nullptr))
        return nb::steal(decoded);
    PyErr_Clear();
    throw misfit{"a kernel left text that is not UTF-8. Declare the member as bytes to read any bytes.",
                 "ImageError"};
}

/// The array that device bytes go to: `old` itself if it can take them as they are, or else a new one.
nb::object reader::array_for(const node& element, const axis* along, size_t rank, PyObject* old) {
    if (!old || !is_like_new_array(old, element, along, rank)) return arrays_.make(element, along, rank);
    journal_.meet(old, current_);
    journal_.overwrite(old, current_);
    return nb::borrow(old);
}

/// The object that stands where `array` does once `old`, if it can, has taken its values.
nb::object reader::settle(nb::object array, PyObject* old, bool resized) {
    if (!old || array.ptr() == old) return array;
    held_.hold(array);
    const bool fills = nb::cast<bool>(hooks.takes_array(old, array, resized));
    if (!fills && !PyArray_Check(old)) return array;
    journal_.meet(old, current_);
    if (!fills) return journal_.replace(old, std::move(array));
    journal_.fill(old, array, current_);
    return nb::borrow(old);
}

nb::object reader::read_run(const node& element, size_t count, place where, PyObject* old, bool resized) {
    const axis along{count, element.size};
    nb::object array = array_for(element, &along, 1, old);
    journal_.download(element, where, count * element.size, PyArray_BYTES(as_array(array)),
                      array.ptr() != old);
    return settle(std::move(array), old, resized);
}

/// A list with no items yet. `old` becomes null unless it is a list or tuple whose place it can take.
nb::object reader::new_list(size_t count, PyObject*& old, bool resized) {
    if (old && (!is_sequence(old) || size_t(PySequence_Fast_GET_SIZE(old)) != count) &&
        !nb::cast<bool>(hooks.takes_list(old, count, resized)))
        old = nullptr;
    if (old && PyList_Check(old)) journal_.meet(old, current_);
    return checked(PyList_New(Py_ssize_t(count)));
}

nb::object reader::settle_list(nb::object list, PyObject* old) {
    // A tuple gives way to a list, unless it is `into` itself, which then has to keep its items.
    if (!old || (PyTuple_Check(old) && old != into_)) return list;
    journal_.set_items(old, list);
    return nb::borrow(old);
}

nb::object reader::read_list(const task& elements, size_t count, bool resized) {
    task next = elements;
    nb::object list = new_list(count, next.old, resized);
    PyObject* const old = next.old;
    next.list = list.ptr();
    if (old) next.old = held_.hold(checked(PySequence_Tuple(old)));
    if (count) {
        if (!next.first.stride)
            image_.need(next.first.start, (count - 1) * size_t(next.step) + next.element->size);
        tasks_.push(next);
    }
    return settle_list(std::move(list), old);
}

nb::object reader::read_along(const node& element, const axis* along, size_t rank, place where, PyObject* old,
                              bool resized) {
    if (!rank || !as_objects(element, form::objects, old)) {
        nb::object array = array_for(element, along, rank, old);
        journal_.download(element, where, size_t(PyArray_NBYTES(as_array(array))),
                          PyArray_BYTES(as_array(array)), array.ptr() != old);
        return settle(std::move(array), old, resized);
    }
    nb::object list = new_list(along->extent, old, resized);
    const nb::tuple before = old ? nb::tuple(nb::handle(old)) : nb::tuple();
    for (size_t i = 0; i < along->extent; ++i) {
        const target to{list.ptr(), nullptr, i, true};
        const place at = where + i * along->stride;
        PyObject* inner = i < before.size() ? PyTuple_GET_ITEM(before.ptr(), i) : nullptr;
        under([&] { return subscript(i); },
              [&] {
                  if (rank == 1) return read_to(to, element, at, inner);
                  if (inner && !is_sequence(inner)) inner = nullptr;
                  put(to, read_along(element, along + 1, rank - 1, at, inner, resized));
              });
    }
    return settle_list(std::move(list), old);
}

nb::object reader::read_matrix(const node& element, const contents& found, PyObject* old, bool resized) {
    const grid& shape = found.shape;
    const size_t line_bytes = shape.width() * element.size, lines = line_bytes ? shape.lines() : 0;
    if (as_objects(element, found.was(), old)) {
        if (lines) image_.need(found.at, (lines - 1) * shape.pitch() + line_bytes);
        const axis axes[] = {{shape.rows, shape.row_stride}, {shape.cols, shape.col_stride}};
        return read_along(element, axes, 2, found.at, old, resized);
    }
    const axis axes[] = {{shape.rows, shape.fortran ? element.size : line_bytes},
                         {shape.cols, shape.fortran ? line_bytes : element.size}};
    nb::object array = array_for(element, axes, 2, old);
    char* const out = PyArray_BYTES(as_array(array));
    const bool fresh = array.ptr() != old;
    if (shape.pitch() == line_bytes)
        journal_.download(element, found.at, lines * line_bytes, out, fresh);
    else
        for (size_t line = 0; line < lines; ++line)
            journal_.download(element, found.at + line * shape.pitch(), line_bytes, out + line * line_bytes,
                              fresh);
    return settle(std::move(array), old, resized);
}

nb::object reader::read_columns(const node& record, const contents& found, place slot, PyObject* old,
                                bool resized) {
    const size_t count = found.shape.rows;
    const record_place first{found.at, found.shape.row_stride, found.first_row};
    const bool into_table = old && PyDict_Check(old) && record.flat;
    if (!into_table && as_objects(record, found.was(), old)) {
        for (const member& each : record.members) image_.need(first.of(each), count * each.type->size);
        return read_list({&record, nullptr, old, first, 0, slot}, count, resized);
    }
    const bool as_table = into_table || (found.was() == form::table && !(old && PyArray_Check(old)));
    const axis along{count, record.size};
    if (into_table) journal_.meet(old, current_);
    nb::object result = into_table ? nb::borrow(old) : as_table ? nb::dict() : new_array(record, &along, 1);
    for (size_t i = 0; i < record.members.size(); ++i) {
        const member& each = record.members[i];
        const nb::object before = into_table ? fetch(record, each, old) : nb::object();
        nb::object column =
            under([&] { return each.step(); },
                  [&] { return read_run(*each.type, count, first.of(each), before.ptr(), resized); });
        if (into_table)
            put({old, &record, i, false}, std::move(column));
        else if (as_table)
            result[each.name] = column;
        else
            journal_.gather(nb::object(result[each.name]), column);
    }
    return as_table ? result : settle(std::move(result), old, resized);
}

} // namespace cuferry::native
