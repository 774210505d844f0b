#include "reader.h"

#include "survey.h"

namespace cuferry::native {
namespace {

/// A million new objects would set off many collections, none of which could free anything.
class collector_pause {
public:
    collector_pause() : was_on_(PyGC_Disable()) {}
    ~collector_pause() {
        if (was_on_) PyGC_Enable();
    }

private:
    const int was_on_;
};

nb::object new_tuple(PyTypeObject* cls, size_t count) {
    nb::object fresh = checked(cls->tp_alloc(cls, Py_ssize_t(count)));
#if PY_VERSION_HEX >= 0x030E0000
    reinterpret_cast<PyTupleObject*>(fresh.ptr())->ob_hash = -1;
#endif
    return fresh;
}

/// An instance with no members set. Its `__init__` does not run.
nb::object new_instance(const node& record) {
    PyTypeObject* const cls = record.host_class();
    if (record.tuple) return new_tuple(cls, record.members.size());
    return checked(record.direct ? cls->tp_alloc(cls, 0)
                                 : PyBaseObject_Type.tp_new(cls, nb::tuple().ptr(), nullptr));
}

} // namespace

reader::reader(std::shared_ptr<block> memory, address base, std::shared_ptr<layout> table, nb::handle into,
               u64 stream)
    : table_(std::move(table)), image_(std::move(memory), base, *table_, stream), checker_(*table_, base),
      into_(into.is_none() ? nullptr : into.ptr()) {}

nb::object reader::read_whole(const node& root, const char* head) {
    image_.need_structure();
    const collector_pause paused;
    if ((tracking_ = root.links) && into_) old_pointees_ = survey(*table_, root, into_, held_);
    nb::object result = under([&] { return table_->name; },
                              [&] {
                                  return root.is_view()
                                             ? read_view(root, head, in_head, into_, view_checker::uncounted)
                                             : read(root, in_frame, into_);
                              });
    result = finish(std::move(result));
    if (into_) table_->pointee_order = std::move(pointee_order_);
    return result;
}

nb::object reader::read_part(const node& element, place start, nb::handle count, ptrdiff_t stride) {
    const collector_pause paused;
    tracking_ = element.links;
    if (!count.is_none())
        return finish(
            read_list({&element, nullptr, into_, {start}, stride, nowhere}, nb::cast<size_t>(count), false));
    image_.need(start, element.size);
    const nb::object holder = checked(PyList_New(1));
    under([&] { return table_->path_of(start, &element); },
          [&] { read_to({holder.ptr(), nullptr, 0, true}, element, start, into_); });
    drain();
    return finish(nb::borrow(PyList_GET_ITEM(holder.ptr(), 0)));
}

nb::object reader::read_columns_part(const node& view, const char* head) {
    const collector_pause paused;
    tracking_ = view.links;
    const contents found = checker_.check(view, head, nowhere);
    return finish(read_columns(*view.element, found, found.of ? found.of->slot : nowhere, into_, false));
}

nb::object reader::finish(nb::object result) {
    drain();
    if (into_ && result.ptr() != into_) hooks.refuse_into(into_, result);
    journal_.commit();
    return result;
}

void reader::drain() {
    for (size_t done = 1;; ++done) {
        if (!tasks_.empty()) {
            const task next = tasks_.pop();
            const node& element = *next.element;
            for (size_t i = 0; i < size_t(PyList_GET_SIZE(next.list)); ++i) {
                const target to{next.list, nullptr, i, true};
                const place where = next.first.start + place(ptrdiff_t(i) * next.step);
                PyObject* const old = next.old && i < size_t(PyTuple_GET_SIZE(next.old))
                                          ? PyTuple_GET_ITEM(next.old, i)
                                          : nullptr;
                under(
                    [&] {
                        return next.slot ? table_->path_of(next.slot) + subscript(i)
                                         : table_->path_of(where, &element);
                    },
                    [&] {
                        if (!next.first.stride) return read_to(to, element, where, old);
                        current_ = {next.slot, nullptr};
                        put(to, read_record(element, {where, next.first.stride, next.first.index + i}, old));
                    });
                if (++done % 65536 == 0) check_signals();
            }
        } else if (!links_.empty()) {
            follow(links_.pop(), false);
        } else if (!late_links_.empty()) {
            follow(late_links_.pop(), true);
        } else {
            return;
        }
        if (done % 65536 == 0) check_signals();
    }
}

void reader::follow(const link& pointer, bool last_resort) {
    const node& type = *pointer.pointee;
    const bool has_identity = type.what == kind::record && type.cls.is_valid();
    if (const std::uint32_t number = has_identity ? known_.at(type, table_->offset_of(pointer.at)) : 0) {
        if (into_) journal_.meet_pointee(objects_[number - 1]);
        return put(pointer.to, nb::borrow(objects_[number - 1]));
    }
    const bool own = pointer.of->was == form::pointees && pointer.of->element == &type;
    // An element of something else is best read where that holds it, which may be further on.
    if (!own && has_identity && !last_resort) return late_links_.push(pointer);
    const size_t index = own ? pointer.of->detail + (pointer.at - pointer.of->start) / type.size : UINT32_MAX;
    if (!old_pointees_.empty()) {
        // Once a kernel has relinked them, the caller's objects may be those of either order.
        const size_t nth = pointee_order_.size();
        const auto& before = table_->pointee_order;
        if (own && index != (nth < before.size() ? before[nth] : nth)) table_->resized = true;
        pointee_order_.push_back(std::uint32_t(index));
    }
    PyObject* const old = own && !old_pointees_.empty() ? old_pointees_[index] : nullptr;
    image_.need(pointer.at, type.size);
    under([&] { return table_->path_of(pointer.slot); },
          [&] {
              if (type.what == kind::pointer) return read_to(pointer.to, type, pointer.at, old);
              nb::object value = read(type, pointer.at, old);
              if (into_ && has_identity) journal_.meet_pointee(value.ptr());
              put(pointer.to, std::move(value));
          });
}

void reader::read_to(const target& to, const node& type, place where, PyObject* old, size_t count) {
    if (type.what != kind::pointer) {
        put(to, read(type, where, old, count), old);
    } else if (const auto address = load<detail::address>(image_.at(where))) {
        const contents found = checker_.check_pointer(*type.element, address);
        links_.push({type.element, to, found.at, where, found.of});
    } else {
        put(to, nb::none());
    }
}

nb::object reader::read(const node& type, place where, PyObject* old, size_t count) {
    if (old == Py_None) old = nullptr;
    if (old) current_ = {where, &type};
    switch (type.what) {
    case kind::scalar: return read_scalar(type, image_.at(where));
    case kind::vector:
        if (!old || PyTuple_Check(old)) return read_vector(type, where);
        [[fallthrough]];
    case kind::array: return read_along(*type.element, type.axes.data(), type.axes.size(), where, old, false);
    case kind::record:
        if (type.cls.is_valid() && !(old && PyArray_Check(old))) return read_record(type, {where}, old);
        if (old && PyArray_Check(old)) return read_along(type, nullptr, 0, where, old, false);
        return read_along(type, nullptr, 0, where, nullptr, false)[nb::tuple()];
    default: return read_view(type, image_.at(where), where, old, count);
    }
}

nb::object reader::read_scalar(const node& type, const char* bytes) {
    nb::object value = get_number(type.scalar, bytes);
    PyObject* const named = type.cls.is_valid() ? PyDict_GetItem(type.cls.ptr(), value.ptr()) : nullptr;
    if (named || !type.cls.is_valid()) return named ? nb::borrow(named) : value;
    return hooks.as_enum(value, type.type);
}

nb::object reader::read_vector(const node& vector, place where) {
    const axis& along = vector.axes[0];
    nb::object value = new_tuple(vector.host_class(), along.extent);
    for (size_t i = 0; i < along.extent; ++i)
        PyTuple_SET_ITEM(
            value.ptr(), i,
            get_number(vector.element->scalar, image_.at(where + i * along.stride)).release().ptr());
    return value;
}

nb::object reader::read_bits(const member& field, place where) {
    unsigned __int128 bits = 0;
    std::memcpy(&bits, image_.at(where), (field.shift + field.width + 7) / 8);
    bits <<= 128 - field.shift - field.width;
    const unsigned unused = 128 - field.width;
    const u64 value = is_signed(field.type->scalar) ? u64(__int128(bits) >> unused) : u64(bits >> unused);
    return read_scalar(*field.type, reinterpret_cast<const char*>(&value));
}

size_t reader::read_count(const member& counter, place where) {
    const __int128 count = load_integer(counter.type->scalar, image_.at(where));
    if (count >= 0 && count < view_checker::uncounted) return size_t(count);
    throw misfit{"its count, `" + text_of(counter.name) + "`, is " +
                     text_of(get_number(counter.type->scalar, image_.at(where))) + ".",
                 "ImageError"};
}

bool reader::takes_in_place(const node& record, PyObject* old) {
    if (!old || old == Py_None) return false;
    const bool mutable_ = Py_TYPE(old) == record.host_class()
                              ? !record.tuple && !record.frozen
                              : nb::cast<bool>(hooks.takes_members(old, record.type));
    if (mutable_) journal_.meet(old, current_);
    return mutable_;
}

nb::object reader::read_record(const node& record, record_place where, PyObject* old) {
    // A kernel can make a span hold itself, so recursive types need identities too.
    const bool tracked = record.recursive || (tracking_ && record.pointed);
    std::uint32_t* const number = !tracked       ? nullptr
                                  : where.stride ? &known_rows_[table_->offset_of(where.start) + where.index]
                                                 : &known_.at(record, table_->offset_of(where.start));
    if (number && *number) return nb::borrow(objects_[*number - 1]);
    const bool fresh = !takes_in_place(record, old);
    nb::object value = fresh ? new_instance(record) : nb::borrow(old);
    if (number) {
        objects_.push(value.ptr());
        *number = std::uint32_t(objects_.size());
    }
    for (size_t i = 0; i < record.members.size(); ++i) {
        const member& each = record.members[i];
        const target to{value.ptr(), &record, i, fresh};
        if (each.type->what == kind::scalar) {
            put(to, each.width ? read_bits(each, where.of(each))
                               : read_scalar(*each.type, image_.at(where.of(each))));
            continue;
        }
        const nb::object held = fresh ? nb::object() : fetch(record, each, old);
        under([&] { return each.step(); },
              [&] {
                  const size_t count =
                      each.count ? read_count(*each.count, where.of(*each.count)) : view_checker::uncounted;
                  read_to(to, *each.type, where.of(each), held.ptr(), count);
              });
    }
    return value;
}

void reader::put(const target& to, nb::object value, PyObject* old) {
    if (!to.fresh)
        return journal_.set_member(to.container, to.record->members[to.index], value, value.ptr() == old);
    if (!to.record) return PyList_SET_ITEM(to.container, to.index, value.release().ptr());
    if (to.record->tuple) return PyTuple_SET_ITEM(to.container, to.index, value.release().ptr());
    const member& each = to.record->members[to.index];
    if (each.slot) return store(reinterpret_cast<char*>(to.container) + each.slot, value.release().ptr());
    if (PyObject_GenericSetAttr(to.container, each.name.ptr(), value.ptr()) != 0) throw nb::python_error();
    held_.hold(value); // A property may not keep it, and the walk may still fill it.
}

} // namespace cuferry::native
