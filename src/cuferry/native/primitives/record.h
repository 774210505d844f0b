// A record: values at fixed offsets. They are the members of a struct or tuple, or the items of a fixed
// array.
#pragma once

#include <structmember.h>

#include "primitives/number.h"
#include "primitives/run.h"

namespace cuferry::native {

/// A tuple of this class whose items are not set yet.
inline nb::object new_tuple(PyTypeObject* cls, size_t count) {
    if (cls == &PyTuple_Type) return checked(PyTuple_New(Py_ssize_t(count)));
    nb::object fresh = checked(cls->tp_alloc(cls, Py_ssize_t(count)));
#if PY_VERSION_HEX >= 0x030E0000
    reinterpret_cast<PyTupleObject*>(fresh.ptr())->ob_hash = -1;
#endif
    return fresh;
}

struct record_rule {
    static constexpr bool is_view = false;

    using field = std::tuple<nb::str, const node*, size_t, unsigned, unsigned, std::optional<size_t>>;

    static void bind(nb::class_<node>& nodes) {
        nodes.def("as_record", &define, "members"_a, "cls"_a.none(), "dtype"_a.none(), "frozen"_a = false);
        nodes.def("set_habits", &set_habits, "make"_a.none(), "setter"_a.none(), "complete"_a.none(),
                  "omitted"_a, "height"_a);
    }

    static void set_habits(node& self, nb::object make, nb::object setter, nb::object complete,
                           nb::list omitted, size_t height) {
        if (!make.is_none()) self.make = make;
        if (!setter.is_none()) self.setter = setter;
        if (!complete.is_none()) self.complete = complete;
        self.height = height;
        for (member& each : self.members)
            each.omitted = PySequence_Contains(omitted.ptr(), each.name.ptr()) == 1;
    }

    static void define(node& self, const std::vector<field>& fields, std::optional<nb::type_object> cls,
                       nb::object dtype, bool frozen) {
        if (!cls && dtype.is_none()) throw nb::value_error("a record needs a class or a dtype");
        self.what = primitive::record;
        if (cls) self.cls = *cls;
        if (!dtype.is_none()) self.dtype = std::move(dtype);
        self.frozen = frozen;
        self.tuple = cls && PyType_IsSubtype(self.host_class(), &PyTuple_Type);
        self.direct = cls.has_value();
        self.members.resize(fields.size());
        size_t before = 0, in_dict = 0;
        member* next = self.members.data();
        for (const auto& [name, type, offset, shift, width, count] : fields) {
            member& each = *next++;
            PyObject* interned = name.inc_ref().ptr();
            PyUnicode_InternInPlace(&interned);
            each.name = nb::steal(interned);
            each.type = type, each.offset = offset, each.shift = shift, each.width = width;
            each.before = std::exchange(before, before + type->size);
            const size_t index = size_t(&each - self.members.data());
            each.slot = self.tuple ? ptrdiff_t(offsetof(PyTupleObject, ob_item) + index * sizeof(PyObject*))
                        : cls      ? slot_of(self, each.name)
                                   : 0;
            self.direct = self.direct && each.slot;
            each.in_dict = each.slot ? 0 : in_dict++;
            if (!count) continue;
            each.count = &self.members.at(*count);
            each.shares_count = std::exchange(self.members[*count].is_count, true);
        }
    }

    /// Where instances keep an attribute, if it is in a slot that nothing intercepts and that has none of the
    /// `refused` flags; or else 0.
    static ptrdiff_t slot_of(const node& record, nb::handle name, int refused = 0) {
        const nb::object found = nb::getattr(record.cls, name, nb::none());
        if (record.host_class()->tp_getattro != PyObject_GenericGetAttr ||
            !Py_IS_TYPE(found.ptr(), &PyMemberDescr_Type))
            return 0;
        const PyMemberDef* const slot = reinterpret_cast<PyMemberDescrObject*>(found.ptr())->d_member;
        const bool ours = PyType_IsSubtype(record.host_class(), PyDescr_TYPE(found.ptr()));
        return ours && slot->type == T_OBJECT_EX && !(slot->flags & refused) ? slot->offset : 0;
    }

    template <class Visit>
    static void for_each_part(const node& record, Visit&& visit) {
        for (const member& each : record.members) visit(*each.type);
    }

    static void finish(node& record) {
        for (member& each : record.members) {
            record.flat &= finished(*each.type).flat;
            if (!each.width && !each.type->names.is_valid()) each.scalar = each.type->scalar;
        }
        if (record.dtype.is_valid()) record.item = &record, record.bools = bool_copier::of(record);
    }

    static size_t locate(const node& record, size_t offset, const node* wanted, std::string* path) {
        for (const member& each : record.members) {
            if (each.width || offset - each.offset >= each.type->size) continue;
            if (path) *path += record.step(each);
            return native::locate(*each.type, offset - each.offset, wanted, path);
        }
        return 0;
    }

    static void pack(packer& out, const node& record, PyObject* value, record_place where) {
        out.note_by_value(record, value, where.stride ? packer::in_columns : where.start);
        pack_members(out, record, value, where);
    }
    static void pack(packer& out, const node& record, PyObject* value, place where) {
        pack(out, record, value, record_place{where});
    }

    /// An object that has the record's members, and no others.
    static nb::object stand_in_for(packer& out, const node& record, PyObject* value) {
        if (record.positional() && is_sequence(value) && length_of(value) == record.members.size())
            return checked(PySequence_Tuple(value));
        nb::object stand_in = hooks.as_record(value, record.type);
        if (stand_in.ptr() == value && !has_items(value))
            out.accepted = {&record, nb::borrow(stand_in.type())};
        return stand_in;
    }

    static void pack_members(packer& out, const node& record, PyObject* value, record_place where) {
        const std::uint32_t outer = out.lineage;
        if (record.recursive) out.descend_into(record, value);
        const nb::handle cls = nb::handle(value).type();
        const bool usual =
            (cls.is(record.cls) && (!record.tuple || is_direct(record, value))) ||
            (out.accepted.first == &record && cls.is(out.accepted.second)) ||
            (PyDict_CheckExact(value) && size_t(PyDict_GET_SIZE(value)) == record.members.size());
        nb::object stand_in;
        if (!usual) value = (stand_in = stand_in_for(out, record, value)).ptr();
        examine_class(record);
        const bool direct = is_direct(record, value);
        for (const member& each : record.members) {
            if (each.is_count) continue;
            const node& type = *each.type;
            PyObject* const seen = direct ? peek(each, value) : nullptr;
            if (seen && each.scalar != number::none && put_number(each.scalar, seen, out.at(where.of(each))))
                continue;
            nb::object held = seen ? nb::borrow(seen) : fetch(record, each, value);
            under([&] { return record.step(each); },
                  [&] {
                      if (!held) out.hold(held = hooks.member_default(value, record.type, each.name));
                      if (each.width) return number_rule::pack_bits(each, held.ptr(), out.at(where.of(each)));
                      if (!each.count) return out.write(type, held.ptr(), where.of(each));
                      pack_count(out, each, run_rule::pack_elements(out, type, held.ptr(), where.of(each)),
                                 where);
                  });
        }
        out.lineage = outer;
    }

    static void pack_count(packer& out, const member& run, size_t count, record_place where) {
        const member& counter = *run.count;
        char* const bytes = out.at(where.of(counter));
        if (!range_of(counter.type->scalar).holds(count))
            throw misfit{"its length, " + std::to_string(count) + ", does not fit in `" +
                         text_of(counter.name) + "`, which is " + text_of(counter.type->type) +
                         ". Give the count a wider type."};
        if (const auto before = size_t(load_integer(counter.type->scalar, bytes));
            run.shares_count && before != count)
            throw misfit{"it has " + std::to_string(count) + " elements, but it shares the count `" +
                         text_of(counter.name) + "` with a member that has " + std::to_string(before) + "."};
        std::memcpy(bytes, &count, counter.type->size);
    }

    [[gnu::noinline]] static bool pack_quickly(const node& record, PyObject* value, char* out,
                                               PyObject**& found) {
        if (!record.direct || !is_direct(record, value)) return pack_from_dict(record, value, out, found);
        return pack_each(record, out, found, [=](const member& each) { return peek_slot(each, value); });
    }

    [[gnu::noinline]] static bool pack_from_dict(const node& record, PyObject* value, char* out,
                                                 PyObject**& found) {
        if (is_direct(record, value))
            return pack_each(record, out, found, [&](const member& each) { return peek(each, value); });
        return PyDict_CheckExact(value) && size_t(PyDict_GET_SIZE(value)) == record.members.size() &&
               pack_each(record, out, found, [&](const member& each) {
                   return peek_item(value, each.name.ptr(), size_t(&each - record.members.data()));
               });
    }

    template <class Peek>
    [[gnu::always_inline]] static bool pack_each(const node& record, char* out, PyObject**& found,
                                                 Peek&& value_of) {
        for (const member& each : record.members) {
            PyObject* const held = value_of(each);
            if (!held) return false;
            if (each.scalar != number::none
                    ? !put_number(each.scalar, held, out + each.offset)
                    : each.width || !native::pack_quickly(*each.type, held, out + each.offset, found))
                return false;
        }
        return true;
    }

    static bool find_ports(const node& record, size_t offset, port_list& ports) {
        examine_class(record);
        return std::all_of(record.members.begin(), record.members.end(), [&](const member& each) {
            return !each.width && ports.find_inside(*each.type, offset + each.offset);
        });
    }

    static void pack_cell(packer& out, const node& record, const column& cells, size_t row, place where) {
        if (record.item) return copy_item(record, cells.cells + row * record.size, out.at(where));
        pack_cell(out, record, cells, row, record_place{where});
    }
    static void pack_cell(packer& out, const node& record, const column& cells, size_t row,
                          record_place where) {
        for (const member& each : record.members) {
            const column& inner = cells.children[size_t(&each - record.members.data())];
            if (each.is_count) continue;
            under([&] { return record.step(each); },
                  [&] {
                      out.write_cell(*each.type, inner, row, where.of(each));
                      if (each.count)
                          pack_count(out, each, inner.offsets[row + 1] - inner.offsets[row], where);
                  });
        }
    }

    [[gnu::noinline]] static void read(reader& in, const target& to, const node& record, place where,
                                       PyObject* old) {
        if (record.item && old && PyArray_Check(old))
            return in.put(to, in.read_array(record, nullptr, 0, where, old, false), old);
        if (record.cls.is_valid()) return in.put(to, read_members(in, record, {where}, old), old);
        in.put(to, in.read_array(record, nullptr, 0, where, nullptr, false)[nb::tuple()]);
    }

    static nb::object read_members(reader& in, const node& record, record_place where, PyObject* old) {
        std::uint32_t* const identity = in.identity_of(record, where);
        if (identity && *identity) return nb::borrow(in.object_with(*identity));
        const bool fresh = !takes_in_place(record, old);
        if (!fresh) in.changes.meet(old, in.current);
        nb::object value = fresh ? new_instance(record) : nb::borrow(old);
        if (identity) *identity = in.identify(value);
        if (fresh && record.complete) in.complete_later(record, value, where.start, old);
        const bool plain = !fresh && in.stores_plainly(record);
        for (size_t i = 0; i < record.members.size(); ++i) {
            const member& each = record.members[i];
            const target to{value.ptr(), &record, i, fresh};
            if (plain && each.scalar != number::none && is_direct(record, old)) {
                in.changes.store_member(
                    old, each, get_number(each.scalar, in.image.at(where.of(each)), peek(each, old)));
                continue;
            }
            if (each.type->is_number()) {
                const char* const bytes = in.image.at(where.of(each));
                in.put(to, each.width ? number_rule::read_bits(each, bytes)
                                      : number_rule::object_for(*each.type, bytes));
                continue;
            }
            const nb::object held = fresh ? nb::object() : fetch(record, each, old);
            under([&] { return record.step(each); },
                  [&] {
                      if (!each.count) return in.read_to(to, *each.type, where.of(each), held.ptr());
                      const size_t count = read_count(*each.count, in.image.at(where.of(*each.count)));
                      const place slot = where.of(each);
                      run_rule::read(in, to, *each.type, slot, in.enter(*each.type, slot, held.ptr()), count);
                  });
        }
        return value;
    }

    static bool takes_in_place(const node& record, PyObject* old) {
        if (!old || old == Py_None || record.positional()) return false;
        if (Py_TYPE(old) == record.host_class()) return !record.tuple && !record.frozen;
        return nb::cast<bool>(hooks.takes_members(old, record.type));
    }

    /// An instance with no members set. Its `__init__` does not run.
    static nb::object new_instance(const node& record) {
        PyTypeObject* const cls = record.host_class();
        if (record.make) return hook{record.make}();
        if (record.tuple) return new_tuple(cls, record.members.size());
        return checked(record.direct ? cls->tp_alloc(cls, 0)
                                     : PyBaseObject_Type.tp_new(cls, nb::tuple().ptr(), nullptr));
    }

    static size_t read_count(const member& counter, const char* bytes) {
        const __int128 count = load_integer(counter.type->scalar, bytes);
        if (count >= 0 && count < uncounted) return size_t(count);
        throw misfit{"its count, `" + text_of(counter.name) + "`, is " +
                         text_of(get_number(counter.type->scalar, bytes)) + ".",
                     "ImageError"};
    }

    static void survey(surveyor& walk, const node& record, PyObject* value) {
        if (walk.note_by_value(record, value) || !record.recursive) survey_members(walk, record, value);
    }

    static void survey_members(surveyor& walk, const node& record, PyObject* value) {
        for (const member& each : record.members)
            if (!each.type->is_number())
                if (const nb::object inner = fetch(record, each, value)) walk.visit(*each.type, inner.ptr());
    }

    static void trace(current_views& all, const node& record, record_place where) {
        for (const member& each : record.members) {
            if (!each.count) {
                all.trace(*each.type, where.of(each));
                continue;
            }
            const __int128 count =
                load_integer(each.count->type->scalar, all.bytes_at(where.of(*each.count)));
            if (count >= 0 && count < uncounted) all.add_view(*each.type, where.of(each), size_t(count));
        }
    }
    static void trace(current_views& all, const node& record, place where) {
        trace(all, record, record_place{where});
    }
};

/// A record of like items along axes. With a class it is a vector, such as float3.
struct array_rule {
    static constexpr bool is_view = false;

    static void bind(nb::class_<node>& nodes) {
        const auto define = [](node& self, const node& element,
                               const std::vector<std::pair<size_t, size_t>>& axes,
                               std::optional<nb::type_object> cls, bool opaque) {
            self.what = primitive::record;
            self.element = &element;
            if (cls) self.cls = *cls;
            for (const auto& [extent, stride] : axes) self.axes.push_back({extent, stride});
            if (!opaque || self.size > 1) self.item_axes = self.axes;
        };
        nodes.def("as_array", define, "element"_a, "axes"_a, "cls"_a = nb::none(), "opaque"_a = false);
    }

    template <class Visit>
    static void for_each_part(const node& array, Visit&& visit) {
        visit(*array.element);
    }

    static void finish(node& array) {
        const node& element = finished(*array.element);
        array.flat = element.flat, array.item = element.item, array.bools = element.bools;
        array.item_axes.insert(array.item_axes.end(), element.item_axes.begin(), element.item_axes.end());
    }

    static size_t locate(const node& array, size_t offset, const node* wanted, std::string* path) {
        const size_t size = array.element->size;
        if (path)
            for (const axis& each : array.axes) *path += subscript(offset / each.stride % each.extent);
        if (array.element == wanted && offset % size == 0) return (array.size - offset) / size;
        return native::locate(*array.element, offset % size, wanted, path);
    }

    static void pack(packer& out, const node& array, PyObject* value, place where) {
        out.write_along(*array.element, array.axes.data(), array.axes.size(), value, where);
    }

    [[gnu::noinline]] static bool pack_quickly(const node& array, PyObject* value, char* out,
                                               PyObject**& found) {
        if (has_device_layout(value, array, 0))
            return copy_item(array, PyArray_DATA(as_array(value)), out), true;
        return pack_along(array, array.axes.data(), value, out, found);
    }

    static bool pack_along(const node& array, const axis* along, PyObject* value, char* out,
                           PyObject**& found) {
        if (!is_sequence(value) || length_of(value) != along->extent) return false;
        PyObject* const* const items = PySequence_Fast_ITEMS(value);
        const bool last = along == &array.axes.back();
        for (size_t i = 0; i < along->extent; ++i, out += along->stride)
            if (!(last ? native::pack_quickly(*array.element, items[i], out, found)
                       : pack_along(array, along + 1, items[i], out, found)))
                return false;
        return true;
    }

    static bool find_ports(const node& array, size_t offset, port_list& ports) {
        for (size_t i = 0; i < (array.flat ? 1 : array.axes[0].extent); ++i)
            if (!ports.find_inside(*array.element, offset + i * array.element->size)) return false;
        return array.flat || array.axes.size() == 1;
    }

    static void pack_cell(packer& out, const node& array, const column& cells, size_t row, place where) {
        if (array.item) return copy_item(array, cells.cells + row * array.size, out.at(where));
        const size_t count = array.size / array.element->size;
        for (size_t i = 0; i < count; ++i) {
            size_t offset = 0, rest = i;
            for (auto along = array.axes.rbegin(); along != array.axes.rend(); rest /= along++->extent)
                offset += rest % along->extent * along->stride;
            out.write_cell(*array.element, cells.children[0], row * count + i, where + offset);
        }
    }

    [[gnu::noinline]] static void read(reader& in, const target& to, const node& array, place where,
                                       PyObject* old) {
        if (!array.cls.is_valid() || (old && !PyTuple_Check(old)))
            return in.put(
                to, in.read_along(*array.element, array.axes.data(), array.axes.size(), where, old, false),
                old);
        const axis& along = array.axes[0];
        nb::object vector = new_tuple(array.host_class(), along.extent);
        for (size_t i = 0; i < along.extent; ++i)
            PyTuple_SET_ITEM(
                vector.ptr(), i,
                get_number(array.element->scalar, in.image.at(where + i * along.stride)).release().ptr());
        in.put(to, std::move(vector));
    }

    static void survey(surveyor& walk, const node& array, PyObject* value) {
        walk.visit_items(*array.element, value, array.axes.size());
    }

    static void trace(current_views& all, const node& array, place where) {
        for (size_t at = 0; at < array.size; at += array.element->size) all.trace(*array.element, where + at);
    }
};

} // namespace cuferry::native
