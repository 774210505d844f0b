// The walk from an image back to Python objects. It changes none of the caller's objects until it has checked
// the whole value: what it would write into them waits in a journal.
#pragma once

#include "identities.h"
#include "journal.h"
#include "views.h"

namespace cuferry::native {

class reader {
public:
    /// `into` is the object to write into, or None.
    reader(std::shared_ptr<block> memory, address base, std::shared_ptr<layout> table, nb::handle into,
           u64 stream);

    /// The whole value. `head` is its view, if it is one.
    nb::object read_whole(const node& root, const char* head);
    /// Elements that lie `stride` bytes apart in the frame; with no `count`, one alone.
    nb::object read_part(const node& element, place start, nb::handle count, ptrdiff_t stride);
    /// A run of columns, as `head` describes it.
    nb::object read_columns_part(const node& view, const char* head);

private:
    /// Where a value goes: a member of an object, or an item of a list.
    struct target {
        PyObject* container;
        const node* record;
        size_t index;
        /// Whether this walk made the container.
        bool fresh;
    };

    /// A list that is still to be filled.
    struct task {
        const node* element;
        PyObject *list, *old;
        record_place first;
        ptrdiff_t step;
        place slot;
    };

    struct link {
        const node* pointee;
        target to;
        place at, slot;
        const region* of;
    };

    // reader.cpp: objects, and who points to whom.
    nb::object finish(nb::object result);
    void read_to(const target& to, const node& type, place where, PyObject* old,
                 size_t count = view_checker::uncounted);
    nb::object read(const node& type, place where, PyObject* old, size_t count = view_checker::uncounted);
    nb::object read_record(const node& record, record_place where, PyObject* old);
    nb::object read_vector(const node& vector, place where);
    nb::object read_scalar(const node& type, const char* bytes);
    nb::object read_bits(const member& field, place where);
    size_t read_count(const member& counter, place where);
    bool takes_in_place(const node& record, PyObject* old);
    void put(const target& to, nb::object value, PyObject* old = nullptr);
    void drain();
    void follow(const link& pointer, bool last_resort);

    // reader_views.cpp: arrays, lists, text, matrices and columns.
    nb::object read_view(const node& view, const char* bytes, place slot, PyObject* old, size_t count);
    nb::object read_text(const node& view, const contents& found);
    nb::object read_matrix(const node& element, const contents& found, PyObject* old, bool resized);
    nb::object read_columns(const node& record, const contents& found, place slot, PyObject* old,
                            bool resized);
    nb::object read_along(const node& element, const axis* along, size_t rank, place where, PyObject* old,
                          bool resized);
    nb::object read_run(const node& element, size_t count, place where, PyObject* old, bool resized);
    nb::object read_list(const task& elements, size_t count, bool resized);
    nb::object array_for(const node& element, const axis* along, size_t rank, PyObject* old);
    nb::object settle(nb::object array, PyObject* old, bool resized);
    nb::object new_list(size_t count, PyObject*& old, bool resized);
    nb::object settle_list(nb::object list, PyObject* old);
    bool was_resized(const contents& found, place slot) const;

    const std::shared_ptr<layout> table_;
    host_copy image_;
    const view_checker checker_;
    PyObject* const into_;
    bool tracking_ = false;

    fifo<task> tasks_;
    fifo<link> links_, late_links_;
    identities known_;
    /// Elements of columns that have been read.
    sparse_index known_rows_;
    buffer<PyObject*> objects_;
    std::vector<PyObject*> old_pointees_;
    std::vector<std::uint32_t> pointee_order_;
    array_maker arrays_;
    references held_;
    journal journal_{*table_, image_, held_};
    /// The value that is being read into one of the caller's objects.
    origin current_{in_head, nullptr};
};

/// Whether elements come back as objects in lists, not in an array.
inline bool as_objects(const node& element, form was, PyObject* old) {
    if (!element.flat) return true;
    if (element.item->what != kind::record || !element.item->cls.is_valid()) return false;
    if (old && (PyArray_Check(old) || is_sequence(old))) return is_sequence(old);
    return was != form::array && was != form::table;
}

void bind_reader(nb::module_& module);

} // namespace cuferry::native
