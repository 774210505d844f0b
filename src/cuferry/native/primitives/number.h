// A number: a scalar, an enum, or a bit-field of either.
#pragma once

#include "primitives/rule.h"

namespace cuferry::native {

struct number_rule {
    static constexpr bool is_view = false;

    static void bind(nb::class_<node>& nodes) {
        const auto define = [](node& self, nb::object dtype, std::optional<nb::dict> names) {
            if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("expected a dtype");
            self.what = primitive::number;
            self.dtype = std::move(dtype);
            self.scalar = number_of(self.descr());
            if (!names) return;
            self.names = *names;
            if (names->size()) self.enum_class = Py_TYPE(names->values()[0].ptr());
        };
        nodes.def("as_number", define, "dtype"_a, "names"_a = nb::none());
    }

    template <class Visit>
    static void for_each_part(const node&, Visit&&) {}
    static void finish(node& type) { type.item = &type, type.bools = bool_copier::of(type); }
    static size_t locate(const node&, size_t, const node*, std::string*) { return 0; }

    static void pack(packer& out, const node& type, PyObject* value, place where) {
        put_any(type, value, out.at(where));
    }
    static void put_any(const node& type, PyObject* value, char* out) {
        if (!put_own_number(type, value, out)) put_converted(type.scalar, type.type, value, out);
    }
    [[gnu::always_inline]] static bool pack_quickly(const node& type, PyObject* value, char* out,
                                                    PyObject**&) {
        return put_own_number(type, value, out);
    }
    static bool find_ports(const node&, size_t, port_list&) { return true; }
    static void pack_cell(packer& out, const node& type, const column& cells, size_t row, place where) {
        copy_item(type, cells.cells + row * type.size, out.at(where));
    }

    static void pack_bits(const member& field, PyObject* value, char* out) {
        char bytes[8];
        put_any(*field.type, value, bytes);
        const __int128 whole = load_integer(field.type->scalar, bytes);
        if (!range_of(field.type->scalar, field.width).holds(whole))
            throw misfit{text_of(value) + " does not fit in a bit-field of " + std::to_string(field.width) +
                         " bits."};
        const auto bits = (whole & ((__int128(1) << field.width) - 1)) << field.shift;
        for (unsigned i = 0; 8 * i < field.shift + field.width; ++i) out[i] |= char(bits >> 8 * i);
    }

    static void read(reader& in, const target& to, const node& type, place where, PyObject*) {
        in.put(to, object_for(type, in.image.at(where)));
    }

    static nb::object object_for(const node& type, const char* bytes) {
        nb::object value = get_number(type.scalar, bytes);
        if (!type.names.is_valid()) return value;
        PyObject* const named = PyDict_GetItem(type.names.ptr(), value.ptr());
        return named ? nb::borrow(named) : hooks.as_enum(value, type.type);
    }

    static nb::object read_bits(const member& field, const char* bytes) {
        unsigned __int128 bits = 0;
        std::memcpy(&bits, bytes, (field.shift + field.width + 7) / 8);
        bits <<= 128 - field.shift - field.width;
        const unsigned unused = 128 - field.width;
        const u64 value = is_signed(field.type->scalar) ? u64(__int128(bits) >> unused) : u64(bits >> unused);
        return object_for(*field.type, reinterpret_cast<const char*>(&value));
    }

    static void survey(surveyor&, const node&, PyObject*) {}
    static void trace(current_views&, const node&, place) {}
};

} // namespace cuferry::native
