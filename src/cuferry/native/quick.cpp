#include "quick.h"

namespace cuferry::native {
namespace {

[[gnu::always_inline]] inline bool write_one(const node& type, PyObject* value, char* out) {
    return type.what == kind::scalar ? put_number(type.scalar, value, out) : write_quickly(type, value, out);
}

bool write_along(const node& element, const axis* along, const axis* last, PyObject* value, char* out) {
    if (along == last) return write_one(element, value, out);
    if (!is_sequence(value) || size_t(PySequence_Fast_GET_SIZE(value)) != along->extent) return false;
    PyObject* const* const items = PySequence_Fast_ITEMS(value);
    for (size_t i = 0; i < along->extent; ++i)
        if (!write_along(element, along + 1, last, items[i], out + i * along->stride)) return false;
    return true;
}

} // namespace

bool write_quickly(const node& type, PyObject* value, char* out) {
    if (type.what == kind::scalar) return put_number(type.scalar, value, out);
    if (type.what != kind::record) {
        if (is_verbatim(value, type, 0)) return copy_flat(type, PyArray_DATA(as_array(value)), out), true;
        return write_along(*type.element, type.axes.data(), type.axes.data() + type.axes.size(), value, out);
    }
    if (!is_direct(type, value)) return false;
    for (const member& each : type.members) {
        PyObject* const held = peek(type, each, value);
        if (!held || each.width || !write_one(*each.type, held, out + each.offset)) return false;
    }
    return true;
}

bool alike(nb::handle list) {
    if (!is_sequence(list.ptr())) return false;
    PyObject* const* const values = PySequence_Fast_ITEMS(list.ptr());
    const auto count = size_t(PySequence_Fast_GET_SIZE(list.ptr()));
    if (count < 2) return true;
    PyObject* const first = values[0];
    const bool arrays = PyArray_Check(first);
    if (!arrays && (PyArray_IsScalar(first, Void) || nb::hasattr(nb::handle(first).type(), "__dlpack__")))
        return false;
    std::atomic<bool> same{true};
    parallel_for(count, count < 16384 ? count : 2048, [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end; ++i) {
            if (i + 16 < end) __builtin_prefetch(values[i + 16]);
            if (Py_TYPE(values[i]) != Py_TYPE(first) ||
                (arrays && (PyArray_DESCR(as_array(values[i])) != PyArray_DESCR(as_array(first)) ||
                            PyArray_NDIM(as_array(values[i])) != PyArray_NDIM(as_array(first)))))
                return void(same = false);
        }
    });
    return same;
}

bool write_all_quickly(const node& element, PyObject* const* values, size_t count, char* out) {
    std::atomic<bool> done{true};
    parallel_for(count, element.what == kind::scalar ? 32768 : 8192, [&](size_t begin, size_t end) {
        std::memset(out + begin * element.size, 0, (end - begin) * element.size);
        if (!done) return;
        for (size_t i = begin; i < end; ++i) {
            prefetch_ahead(element, values, i, end);
            if (!write_one(element, values[i], out + i * element.size)) return void(done = false);
        }
    });
    return done;
}

} // namespace cuferry::native
