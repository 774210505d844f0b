// The common cases, written with no Python code and no change to any object. While one thread
// holds the GIL for them, any number may do this at once.
#pragma once

#include "walk/arrays.h"

namespace cuferry::native {

/// A span or a pointer within an element, which the bulk passes fill in.
struct port {
    size_t offset;
    bool is_span;
    /// What it leads to, with what the passes need of that type at hand.
    const node* target;
    size_t size, align;
    const converter* bools;
    text_class text = text_class::none;
    /// Whether the elements of a span can be written from a list with no Python code.
    bool takes_lists = false;
};

struct port_list {
    /// Whether objects that are held by value have identities.
    bool tracking;
    std::vector<port> all = {};

    /// These return false if the bulk passes cannot write the type.
    bool find(const node& type, size_t offset);
    bool find_inside(const node& part, size_t offset) {
        return !(tracking && part.pointed && part.has_members()) && find(part, offset);
    }
    bool add(size_t offset, bool is_span, const node& target) {
        all.push_back({offset, is_span, &target, target.size, target.align, target.bools});
        return all.size() <= 64;
    }
    bool add_span(size_t offset, const node& run) {
        const bool fits = add(offset, true, *run.element);
        all.back().text = run.text;
        all.back().takes_lists = port_list{tracking}.find_inside(*run.element, 0);
        return fits;
    }
};

/// Writes the flat parts, and adds the object at each port to `found`. Padding is left as it is. False if
/// `value` is unusual or wrong: the packer then deals with it.
[[gnu::always_inline]] inline bool pack_quickly(const node& type, PyObject* value, char* out,
                                                PyObject**& found);
bool pack_flat_quickly(const node& type, PyObject* value, char* out);

/// Writes the elements, with zeros for padding, and returns false if any one failed.
bool pack_all_quickly(const node& element, PyObject* const* values, size_t count, char* out);
/// The same on this thread alone, once a search for ports has examined the classes.
bool pack_some_quickly(const node& element, PyObject* const* values, size_t count, char* out);

/// Whether the items of a list or tuple have one class and, if they are arrays, one dtype and rank.
/// False for other classes whose instances differ in type.
bool alike(nb::handle values);

[[gnu::always_inline]] inline void prefetch_shape(PyObject* array) {
    __builtin_prefetch(PyArray_DIMS(as_array(array)));
    __builtin_prefetch(&reinterpret_cast<PyArrayObject_fields*>(array)->flags);
}

/// Starts loading the members of `next[8]`, and the shapes of the arrays that `next[4]` holds.
template <PyObject* (*value_of)(const member&, PyObject*)>
[[gnu::always_inline]] inline void prefetch_members(const node& record, PyObject* const* next) {
    PyObject *const sooner = next[8], *const soonest = next[4];
    for (const member& each : record.members) __builtin_prefetch(value_of(each, sooner));
    if (record.flat || !is_direct(record, soonest)) return;
    for (const member& each : record.members)
        if (PyObject* const held = each.type->is_view ? value_of(each, soonest) : nullptr)
            if (PyArray_CheckExact(held)) prefetch_shape(held);
}

/// Starts loading what a walk will soon read of `values[index]` and those after it.
[[gnu::always_inline]] inline void prefetch_ahead(const node& element, PyObject* const* values, size_t index,
                                                  size_t count) {
    if (index + 16 >= count) return;
    PyObject* const* const next = values + index;
    __builtin_prefetch(next[16]);
    __builtin_prefetch(reinterpret_cast<const char*>(next[16]) + 64);
    if (PyArray_CheckExact(next[8])) return prefetch_shape(next[8]);
    if (!is_direct(element, next[8])) return;
    if (element.direct) return prefetch_members<peek_slot>(element, next);
    __builtin_prefetch(reinterpret_cast<const char*>(next[16]) - 32);
    if (is_direct(element, next[12])) prefetch_attributes(next[12]);
    prefetch_members<peek>(element, next);
}

} // namespace cuferry::native
