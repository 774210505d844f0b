// What the walks run: one node for each type of the type tree, which its kind in types/kinds fills in.
#pragma once

#include <algorithm>
#include <vector>

#include "walk/attributes.h"
#include "walk/bools.h"
#include "walk/conversion.h"

namespace cuferry::native {

/// Each has its file in primitives/.
enum class primitive : std::uint8_t {
    number,
    record,
    pointer,
    run,
    strided,
    table,
    sparse,
    adapted,
    choice,
    growable
};

struct node;

struct member {
    nb::object name;
    const node* type;
    size_t offset;
    /// The total size of the members before it, which places its column.
    size_t before;
    /// Where an instance of the record's class keeps it, as a slot or a tuple's item; or 0.
    ptrdiff_t slot;
    /// Its position among the members with no slot, which is most often its position in a __dict__.
    size_t in_dict;
    /// Its type, if that is a number but no enum or bit-field. The busiest loops then need not look at the
    /// node.
    number scalar = number::none;
    /// For a bit-field: its first bit within the byte at `offset`, and its width.
    unsigned shift, width;
    /// For a counted pointer: the member that holds its length. That member `is_count`.
    const member* count;
    bool is_count;
    /// Whether an earlier member has the same count.
    bool shares_count;
    /// Whether a dict lacks its key where it would be None.
    bool omitted;
};

/// One dimension of an array on the device.
struct axis {
    size_t extent, stride;
};

/// One alternative of a choice. With no `type` it is empty.
struct arm {
    const node* type = nullptr;
    size_t offset = 0;
};

enum class text_class : std::uint8_t { none, str, bytes };

/// Nodes are never destroyed, and equal types share one, so their addresses compare as types do.
struct node {
    nb::object type;
    primitive what = primitive::number;
    size_t size = 0, align = 1;
    bool is_finished = false, is_view = false;
    /// Whether it has no pointer, so that its own bytes are the whole value.
    bool flat = true;
    /// Whether it reaches a pointer; whether any known type points to it; whether it can hold its own type
    /// by value, through a run.
    bool links = false, pointed = false, recursive = false;
    /// Whether all the flat elements that it leads to are numbers, and cannot be text.
    bool flat_is_numbers = false;

    /// If it has a dtype, NumPy sees it as an array of `item`, a number or a record, along `item_axes`.
    const node* item = nullptr;
    std::vector<axis> item_axes;
    nb::object dtype;
    /// Copies arrays of `item`, if that holds a bool.
    const bool_copier* bools = nullptr;

    /// What a fixed array, a pointer, a run or a strided array holds.
    const node* element = nullptr;

    // A number. An enum has a dict from each value to its member.
    number scalar = number::none;
    nb::object names;
    /// The class of those names.
    PyTypeObject* enum_class = nullptr;

    // A record has members or, as a fixed array, axes. `cls` is the class of its host objects, or null.
    std::vector<member> members;
    std::vector<axis> axes;
    nb::object cls;
    bool tuple = false, frozen = false;
    /// Whether every member lies in a slot or a tuple item, so that reading one runs no Python code.
    bool direct = false;
    /// Whether those with no slot lie in the __dict__, as of the version of the class that `examine_class`
    /// saw.
    mutable bool uses_dict = false;
    mutable unsigned class_version = 0;

    // The Python functions of an adapted value, or of a record whose class needs them. _native.pyi has their
    // meanings. The `complete` of a lower `height` runs first.
    nb::object convert, make, setter, complete;
    size_t height = 0;

    // A run.
    text_class text = text_class::none;
    bool counted = false, by_column = false;

    /// Whether it is the record of a map's key and value.
    bool is_entry = false;

    // A growable run. An index is the hash table of the one before it.
    size_t capacity = 0;
    bool is_index = false;

    // A strided array.
    bool fortran = false, pitched = false;

    // A choice. Its tag is the index of an arm. What it knows of their host objects is in `names`.
    std::vector<arm> arms;
    size_t tag_offset = 0, tag_size = 0;
    /// Whether it is a poly; whether it holds or leads to one.
    bool by_class = false, reaches_classes = false;

    bool is_number() const { return what == primitive::number; }
    /// Whether it is a struct or a tuple. Only their objects have identities.
    bool has_members() const { return what == primitive::record && !element; }
    bool is_numbers() const { return item && item->is_number(); }

    PyTypeObject* host_class() const { return reinterpret_cast<PyTypeObject*>(cls.ptr()); }
    PyArray_Descr* descr() const { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }
    /// Whether its members go by position, not by name.
    bool positional() const { return host_class() == &PyTuple_Type; }
    std::string step(const member& to) const {
        return positional() ? subscript(size_t(&to - members.data())) : "." + text_of(to.name);
    }
    size_t column_bytes() const { return members.back().before + members.back().type->size; }
};

/// How many of `wanted` lie in a row from `offset` in a value of `type`; 0 if none starts there. With no
/// `wanted`, it looks for a view or pointer. The steps that it takes are added to `path`, if there is one.
size_t locate(const node& type, size_t offset, const node* wanted, std::string* path);

/// Copies one value that NumPy holds as the device does.
inline void copy_item(const node& type, const void* from, char* to) {
    std::memcpy(to, from, type.size);
    if (type.bools) type.bools->fix(to, type.size);
}

/// Whether an object is of exactly the record's class, and keeps each member where `peek` looks.
[[gnu::always_inline]] inline bool is_direct(const node& record, PyObject* value) {
    if (Py_TYPE(value) != record.host_class()) return false;
    if (!record.direct) return record.uses_dict && Py_TYPE(value)->tp_version_tag == record.class_version;
    return !record.tuple || size_t(PyTuple_GET_SIZE(value)) == record.members.size();
}

/// Finds out whether a record `uses_dict`, unless its class is unchanged. It needs the GIL.
inline void examine_class(const node& record) {
    PyTypeObject* const cls = record.host_class();
    if (record.direct || !cls || (record.class_version && record.class_version == cls->tp_version_tag))
        return;
    const auto is_plain = [&](const member& each) {
        return each.slot || !is_intercepted(cls, each.name.ptr());
    };
    record.uses_dict = has_plain_dict(cls) && !PyType_IsSubtype(cls, &PyDict_Type) &&
                       !PyType_IsSubtype(cls, &PyVoidArrType_Type) &&
                       std::all_of(record.members.begin(), record.members.end(), is_plain);
    record.class_version = cls->tp_version_tag;
}

/// Writes a number as `put_number` does, unless it may be of another enum, whose names Python must compare.
[[gnu::always_inline]] inline bool put_own_number(const node& type, PyObject* value, char* out) {
    if (type.enum_class && Py_TYPE(value) != type.enum_class && !PyLong_CheckExact(value)) return false;
    return put_number(type.scalar, value, out);
}

[[gnu::always_inline]] inline PyObject* peek_slot(const member& each, PyObject* instance) {
    return load<PyObject*>(reinterpret_cast<const char*>(instance) + each.slot);
}

/// The value of a member in such an object. Null if only Python can tell.
[[gnu::always_inline]] inline PyObject* peek(const member& each, PyObject* instance) {
    return each.slot ? peek_slot(each, instance) : peek_attribute(instance, each.name.ptr(), each.in_dict);
}

/// Sets such a member, for a class that runs no code when it is set. False if Python raised an error.
[[gnu::always_inline]] inline bool store_plainly(const member& each, PyObject* instance, PyObject* value) {
    PyObject* const old = peek(each, instance);
    if (old == value) return true;
    if (!each.slot) return PyObject_GenericSetAttr(instance, each.name.ptr(), value) == 0;
    store(reinterpret_cast<char*>(instance) + each.slot, Py_NewRef(value));
    Py_XDECREF(old);
    return true;
}

/// Whether the members of this object are items, not attributes.
inline bool has_items(PyObject* value) { return PyDict_Check(value) || PyArray_IsScalar(value, Void); }

/// The value of a member in any object. Null if it has none.
inline nb::object fetch(const node& record, const member& each, PyObject* value) {
    if (PyObject* const seen = is_direct(record, value) ? peek(each, value) : nullptr)
        return nb::borrow(seen);
    if (const auto index = size_t(&each - record.members.data()); record.positional() && is_sequence(value))
        return nb::borrow(index < length_of(value) ? PySequence_Fast_GET_ITEM(value, index) : nullptr);
    PyObject* const found = (has_items(value) ? PyObject_GetItem : PyObject_GetAttr)(value, each.name.ptr());
    if (found) return nb::steal(found);
    if (!has_items(value) && !PyErr_ExceptionMatches(PyExc_AttributeError)) throw nb::python_error();
    PyErr_Clear();
    return {};
}

} // namespace cuferry::native
