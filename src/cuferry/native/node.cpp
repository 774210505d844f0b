#include "node.h"

#include <structmember.h>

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

std::vector<axis> axes_from(nb::handle pairs) {
    std::vector<axis> axes;
    for (nb::handle pair : pairs) axes.push_back({nb::cast<size_t>(pair[0]), nb::cast<size_t>(pair[1])});
    return axes;
}

void define_members(node& record, nb::handle members) {
    record.direct = record.cls.is_valid();
    record.members.resize(nb::len(members));
    size_t before = 0;
    member* next = record.members.data();
    for (nb::handle described : members) {
        member& each = *next++;
        PyObject* name = described.attr("name").ptr();
        Py_INCREF(name);
        PyUnicode_InternInPlace(&name);
        each.name = nb::steal(name);
        each.type = nb::cast<const node*>(described.attr("node"));
        each.offset = nb::cast<size_t>(described.attr("offset"));
        each.before = std::exchange(before, before + each.type->size);
        each.shift = nb::cast<unsigned>(described.attr("shift"));
        each.width = nb::cast<unsigned>(described.attr("width"));
        each.slot = record.cls.is_valid() && !record.tuple ? slot_of(record.cls, each.name) : 0;
        record.direct = record.direct && (record.tuple || each.slot);
        if (const int count = nb::cast<int>(described.attr("count_at")); count >= 0) {
            each.count = &record.members.at(size_t(count));
            each.shares_count = std::exchange(record.members[size_t(count)].is_count, true);
        }
    }
}

void define(node& self, nb::handle plan) {
    const auto optional = [&](const char* name) {
        nb::object value = plan.attr(name);
        return value.is_none() ? nb::object() : value;
    };
    self.what = kind(nb::cast<int>(plan.attr("kind")));
    self.scalar = number(nb::cast<int>(plan.attr("number")));
    self.flat = nb::cast<bool>(plan.attr("flat"));
    self.links = nb::cast<bool>(plan.attr("links"));
    self.recursive = nb::cast<bool>(plan.attr("recursive"));
    self.fortran = nb::cast<bool>(plan.attr("fortran"));
    self.pitched = nb::cast<bool>(plan.attr("pitched"));
    self.frozen = nb::cast<bool>(plan.attr("frozen"));
    self.element = nb::cast<const node*>(plan.attr("element"));
    self.item = nb::cast<const node*>(plan.attr("item"));
    self.axes = axes_from(plan.attr("axes"));
    self.item_axes = axes_from(plan.attr("item_axes"));
    self.dtype = optional("dtype");
    self.cls = optional("cls");
    self.tuple = self.cls.is_valid() && PyType_Check(self.cls.ptr()) &&
                 PyType_IsSubtype(self.host_class(), &PyTuple_Type);
    if (self.what == kind::pointer) const_cast<node*>(self.element)->pointed = true;
    if (self.what == kind::record) define_members(self, plan.attr("members"));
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
    nb::class_<node>(module, "Node")
        .def("define", &define)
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
}

} // namespace cuferry::native
