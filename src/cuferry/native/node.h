// What the walks run: one node for each type of the type tree, which its kind in types/kinds fills in.
#pragma once

#include <vector>

#include "bools.h"
#include "numbers.h"

namespace cuferry::native {

enum class kind { scalar, vector, array, record, pointer, counted, span, str, bytes, matrix, columns };

struct node;

struct member {
    nb::object name;
    const node* type;
    size_t offset;
    /// The total size of the members before it, which places its column.
    size_t before;
    /// Where an instance of the record's class keeps it, or 0.
    ptrdiff_t slot;
    /// For a bit-field: its first bit within the byte at `offset`, and its width.
    unsigned shift, width;
    /// For a counted pointer: the member that holds its length. That member `is_count`.
    const member* count;
    bool is_count;
    /// Whether an earlier member has the same count.
    bool shares_count;

    std::string step() const { return "." + text_of(name); }
};

/// One dimension of an array on the device.
struct axis {
    size_t extent, stride;
};

/// Nodes are never destroyed, and equal types share one, so their addresses compare as types do.
struct node {
    nb::object type;
    kind what = kind::scalar;
    size_t size = 0, align = 1;
    bool flat = true;
    /// Whether it reaches a pointer; whether any known type points to it; whether it can hold its own kind
    /// by value, through a span.
    bool links = false, pointed = false, recursive = false;

    number scalar = number::none;
    const node* element = nullptr;
    std::vector<axis> axes;
    std::vector<member> members;
    bool fortran = false, pitched = false;

    /// The class of host objects, or null; for an enum, a dict from value to member.
    nb::object cls;
    bool tuple = false, frozen = false;
    /// Whether every member lies in a slot or a tuple item, so that reading one runs no Python code.
    bool direct = false;

    /// A flat type as NumPy sees it: an array of `item`, a scalar or record, along `item_axes`.
    const node* item = nullptr;
    std::vector<axis> item_axes;
    nb::object dtype;
    /// Copies arrays of `item`, if that holds a bool.
    const bool_copier* bools = nullptr;

    PyTypeObject* host_class() const { return reinterpret_cast<PyTypeObject*>(cls.ptr()); }
    PyArray_Descr* descr() const { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }
    bool is_view() const { return what > kind::pointer; }
    size_t column_bytes() const { return members.back().before + members.back().type->size; }
};

/// Copies one value that NumPy holds as the device does.
inline void copy_flat(const node& type, const void* from, char* to) {
    std::memcpy(to, from, type.size);
    if (type.bools) type.bools->fix(to, type.size);
}

/// The value of a member in an instance of exactly the record's class, if it is `direct`. Null if unset.
inline PyObject* peek(const node& record, const member& each, PyObject* instance) {
    if (!record.tuple) return load<PyObject*>(reinterpret_cast<const char*>(instance) + each.slot);
    const Py_ssize_t index = &each - record.members.data();
    return index < PyTuple_GET_SIZE(instance) ? PyTuple_GET_ITEM(instance, index) : nullptr;
}

inline bool is_direct(const node& record, PyObject* value) {
    return record.direct && Py_TYPE(value) == record.host_class();
}

/// Whether the members of this object are items, not attributes.
inline bool has_items(PyObject* value) { return PyDict_Check(value) || PyArray_IsScalar(value, Void); }

/// The value of a member in any object. Null if it has none.
nb::object fetch(const node& record, const member& each, PyObject* value);

void bind_nodes(nb::module_& module);

} // namespace cuferry::native
