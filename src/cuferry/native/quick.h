// The common cases of flat values, written with no Python code and no change to any object. While one thread
// holds the GIL for them, any number may do this at once.
#pragma once

#include "arrays.h"

namespace cuferry::native {

/// False if `value` is unusual or wrong: the packer then deals with it. Padding is left as it is.
bool write_quickly(const node& type, PyObject* value, char* out);

/// Writes the elements, with zeros for padding, and returns false if any one failed.
bool write_all_quickly(const node& element, PyObject* const* values, size_t count, char* out);

/// Whether the items of a list or tuple have one class and, if they are arrays, one dtype and rank.
/// False for other classes whose instances differ in type.
bool alike(nb::handle values);

/// Starts loading what a walk will soon read of `values[index]` and those after it.
[[gnu::always_inline]] inline void prefetch_ahead(const node& element, PyObject* const* values, size_t index,
                                                  size_t count) {
    if (index + 16 >= count) return;
    __builtin_prefetch(values[index + 16]);
    __builtin_prefetch(reinterpret_cast<const char*>(values[index + 16]) + 64);
    PyObject* const sooner = values[index + 8];
    if (PyArray_CheckExact(sooner)) {
        __builtin_prefetch(PyArray_DIMS(as_array(sooner)));
    } else if (is_direct(element, sooner)) {
        for (const member& each : element.members) __builtin_prefetch(peek(element, each, sooner));
        if (element.flat || !is_direct(element, values[index + 4])) return;
        for (const member& each : element.members)
            if (PyObject* const held =
                    each.type->is_view() ? peek(element, each, values[index + 4]) : nullptr)
                if (PyArray_CheckExact(held)) __builtin_prefetch(PyArray_DIMS(as_array(held)));
    }
}

} // namespace cuferry::native
