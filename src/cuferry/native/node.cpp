#include "node.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <structmember.h>

#include <unordered_set>
#include <utility>

namespace cuferry::native {
namespace {

/// Where instances keep an attribute, if it is a plain slot that nothing intercepts.
ptrdiff_t slot_of(nb::handle cls, nb::handle name) {
    const auto* const type = reinterpret_cast<PyTypeObject*>(cls.ptr());
    const nb::object found = nb::getattr(cls, name, nb::none());
    if (type->tp_getattro != PyObject_GenericGetAttr || !Py_IS_TYPE(found.ptr(), &PyMemberDescr_Type))
        return 0;
    const PyMemberDef* const slot = reinterpret_cast<PyMemberDescrObject*>(found.ptr())->d_member;
    const bool ours = PyType_IsSubtype(const_cast<PyTypeObject*>(type), PyDescr_TYPE(found.ptr()));
    return ours && slot->type == T_OBJECT_EX ? slot->offset : 0;
}

using field = std::tuple<nb::str, const node*, size_t, unsigned, unsigned, std::optional<size_t>>;

void as_number(node& self, nb::object dtype, std::optional<nb::dict> names) {
    if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("expected a dtype");
    self.what = kind::scalar;
    self.dtype = std::move(dtype);
    self.scalar = number_of(self.descr());
    if (names) self.cls = *names;
}

void as_record(node& self, const std::vector<field>& fields, std::optional<nb::type_object> cls,
               nb::object dtype, bool frozen) {
    self.what = kind::record;
    if (cls) self.cls = *cls;
    if (!dtype.is_none()) self.dtype = std::move(dtype);
    self.frozen = frozen;
    self.tuple = cls && PyType_IsSubtype(self.host_class(), &PyTuple_Type);
    self.direct = cls.has_value();
    self.members.resize(fields.size());
    size_t before = 0;
    member* next = self.members.data();
    for (const auto& [name, type, offset, shift, width, count] : fields) {
        member& each = *next++;
        PyObject* interned = name.inc_ref().ptr();
        PyUnicode_InternInPlace(&interned);
        each.name = nb::steal(interned);
        each.type = type, each.offset = offset, each.shift = shift, each.width = width;
        each.before = std::exchange(before, before + type->size);
        each.slot = cls && !self.tuple ? slot_of(self.cls, each.name) : 0;
        self.direct = self.direct && (self.tuple || each.slot);
        if (!count) continue;
        each.count = &self.members.at(*count);
        each.shares_count = std::exchange(self.members[*count].is_count, true);
    }
}

void as_fixed_array(node& self, const node& element, const std::vector<std::pair<size_t, size_t>>& axes,
                    std::optional<nb::type_object> cls, bool opaque) {
    self.what = cls ? kind::vector : kind::array;
    self.element = &element;
    if (cls) self.cls = *cls;
    for (const auto& [extent, stride] : axes) self.axes.push_back({extent, stride});
    if (!opaque || self.size > 1) self.item_axes = self.axes;
}

void as_pointer(node& self, node& target) {
    self.what = kind::pointer;
    self.element = &target;
    target.pointed = true;
}

void as_run(node& self, const node& element, const std::optional<std::string>& text, bool counted,
            bool by_column) {
    self.what = by_column        ? kind::columns
                : counted        ? kind::counted
                : !text          ? kind::span
                : *text == "str" ? kind::str
                                 : kind::bytes;
    self.element = &element;
}

void as_strided(node& self, const node& element, bool fortran, bool pitched) {
    self.what = kind::matrix;
    self.element = &element, self.fortran = fortran, self.pitched = pitched;
}

/// Whether `wanted` holds for a node that `from` holds or leads to, short of following a pointer.
template <class Wanted>
bool reaches(const node& from, Wanted&& wanted) {
    std::unordered_set<const node*> seen;
    for (std::vector<const node*> pending{&from}; !pending.empty();) {
        const node& next = *pending.back();
        pending.pop_back();
        const auto add = [&](const node* inner) {
            if (inner && seen.insert(inner).second) pending.push_back(inner);
        };
        if (next.what != kind::pointer) add(next.element);
        for (const member& each : next.members) add(each.type);
    }
    return std::any_of(seen.begin(), seen.end(), [&](const node* each) { return wanted(*each); });
}

/// Works out what follows from a node's parts, and first from theirs.
void finish(node& self, std::unordered_set<const node*>& unfinished) {
    if (!unfinished.erase(&self)) return;
    const auto finished = [&](const node* part) -> const node& {
        return finish(*const_cast<node*>(part), unfinished), *part;
    };
    const auto is_pointer = [](const node& each) { return each.what == kind::pointer; };
    self.links = is_pointer(self) || reaches(self, is_pointer);
    self.flat = !is_pointer(self) && !self.is_view();
    if (self.what == kind::array || self.what == kind::vector) {
        const node& element = finished(self.element);
        self.flat = element.flat, self.item = element.item, self.bools = element.bools;
        self.item_axes.insert(self.item_axes.end(), element.item_axes.begin(), element.item_axes.end());
    } else if (self.flat) {
        for (const member& each : self.members) self.flat &= finished(each.type).flat;
        self.recursive = reaches(self, [&](const node& each) { return &each == &self; });
        if (self.dtype.is_valid()) self.item = &self, self.bools = bool_copier::of(self);
    }
}

} // namespace

nb::object fetch(const node& record, const member& each, PyObject* value) {
    if (is_direct(record, value)) return nb::borrow(peek(record, each, value));
    PyObject* const found = has_items(value) ? PyObject_GetItem(value, each.name.ptr())
                                             : PyObject_GetAttr(value, each.name.ptr());
    if (found) return nb::steal(found);
    if (!has_items(value) && !PyErr_ExceptionMatches(PyExc_AttributeError)) throw nb::python_error();
    PyErr_Clear();
    return {};
}

void bind_nodes(nb::module_& module) {
    using namespace nb::literals;
    nb::class_<node>(module, "Node")
        .def("as_number", &as_number, "dtype"_a, "names"_a = nb::none())
        .def("as_record", &as_record, "members"_a, "cls"_a.none(), "dtype"_a.none(), "frozen"_a = false)
        .def("as_array", &as_fixed_array, "element"_a, "axes"_a, "cls"_a = nb::none(), "opaque"_a = false)
        .def("as_pointer", &as_pointer, "target"_a)
        .def("as_run", &as_run, "element"_a, "text"_a = nb::none(), "counted"_a = false,
             "by_column"_a = false)
        .def("as_strided", &as_strided, "element"_a, "fortran"_a = false, "pitched"_a = false)
        .def_ro("type", &node::type)
        .def_ro("flat", &node::flat)
        .def_prop_ro("is_view", &node::is_view);
    module.def(
        "new_node",
        [](nb::object type, size_t size, size_t align) {
            auto* const fresh = new node;
            fresh->type = std::move(type);
            fresh->size = size;
            fresh->align = align;
            return fresh;
        },
        nb::rv_policy::reference);
    module.def("finish_nodes", [](const std::vector<node*>& nodes) {
        std::unordered_set<const node*> unfinished(nodes.begin(), nodes.end());
        for (node* each : nodes) finish(*each, unfinished);
    });
}

} // namespace cuferry::native
