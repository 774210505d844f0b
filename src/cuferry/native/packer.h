// The walk from Python objects to a packing. It is breadth first and keeps its own queues, so that depth is
// bounded by memory. Everything held by value is placed before the next pointer is followed.
#pragma once

#include "identities.h"
#include "packing.h"

namespace cuferry::native {

class packer {
public:
    /// An object, and the pointer that leads to it.
    struct link {
        const node* target;
        PyObject* object;
        place slot;
    };

    packer(packing& out, nb::handle context);

    /// False if an object was stored for a pointer and then found by value too. Walking again with
    /// `true_pointees()` as `seeds` stores it once.
    bool walk(PyObject* value, const std::vector<link>& seeds = {});
    std::vector<link> true_pointees() const;

private:
    /// Columnar input: the cells of a flat type, the columns of a struct, or rows and what they hold.
    struct column {
        char* cells = nullptr;
        const std::int64_t* offsets = nullptr;
        std::vector<column> children;
    };

    /// Elements in the frame that are still to be written, from a list or from `cells`.
    struct task {
        const node* element;
        PyObject* items;
        const column* cells;
        size_t first, count;
        place start, slot;
        /// Not 0 for columns.
        size_t stride;
        std::uint32_t lineage;
    };

    /// An object of a type that is pointed to.
    struct entry {
        place at;
        const node* type;
        PyObject* object;
        /// For a pointee, its index plus one.
        std::uint32_t pointee;
        bool pointed, twice;
    };

    struct ancestor {
        PyObject* object;
        std::uint32_t parent;
    };

    char* at(place where) const { return pointer_to(origins_[where >> 62] + within(where)); }
    void point(place slot, place target) {
        store(at(slot), target);
        out_.relocations.push(slot);
    }
    void tick() {
        if (++ticks_ % 65536 == 0) check_signals();
    }

    // packer.cpp: values, and who points to whom.
    void write(const node& type, PyObject* value, place where);
    void write_along(const node& element, const axis* along, size_t rank, PyObject* value, place where);
    void write_items(const node& element, PyObject* items, size_t count, place start, size_t stride = 0);
    void write_record(const node& record, PyObject* value, record_place where);
    void write_members(const node& record, PyObject* value, record_place where);
    void write_bits(const member& field, PyObject* value, place where);
    void write_count(const member& pointer, size_t count, record_place where);
    void note_by_value(const node& record, PyObject* value, place where);
    void descend_into(const node& record, PyObject* value);
    void drain_tasks();
    void follow(const link& pointer);
    void note_pointer(entry& target, place slot);
    place reserve_pointees(const node& type, size_t count);
    place add_pointee(const link& pointer);
    void check_identities() const;

    // packer_views.cpp: spans, text, matrices and columns.
    place reserve(const region& wanted, size_t bytes, bool in_leaves, size_t align);
    place reserve_run(const node& element, size_t count, place slot, form was);
    void snapshot(place start, size_t bytes);
    size_t write_run(const node& view, PyObject* value, place slot);
    size_t write_other_run(const node& view, PyObject* value, place slot);
    size_t write_text(const node& view, PyObject* value, place slot);
    void add_text(const node& view, const char* text, size_t count, place slot);
    void write_matrix(const node& view, PyObject* value, place slot);
    void write_columns(const node& view, PyObject* value, place slot);
    void fill_leaf(const node& element, PyObject* source, size_t count, place start);
    void fill_matrix(const node& element, PyObject* source, const grid& shape, place start);
    grid borrow(const node& element, nb::handle described, place slot);
    nb::object open(const node& element, PyObject* value, size_t rank, nb::handle context);

    // packer_bulk.cpp: the same on several threads. Both return false, having added nothing, where they
    // cannot.
    bool write_in_bulk(const node& element, PyObject* const* values, size_t count, place start);
    bool follow_in_bulk();

    // packer_cells.cpp: Arrow and its like.
    column column_from(const node& type, nb::handle described);
    void write_cell(const node& type, const column& cells, size_t row, place where);
    size_t write_cell_run(const node& element, const column& cells, size_t first, size_t count, place slot);

    packing& out_;
    layout& table_;
    const nb::handle context_;
    const bool tracking_;
    /// For each segment, the address of its offset 0 as far as what is being written goes.
    address origins_[3];
    size_t leaves_end_ = 0, frame_align_ = 16, ticks_ = 0, retry_at_ = 0;

    fifo<task> tasks_;
    fifo<link> links_;
    identities known_, nested_;
    buffer<entry> entries_;
    buffer<ancestor> ancestors_;
    std::uint32_t lineage_ = 0;
    bool stored_twice_ = false, ambiguous_ = false;
    /// The last foreign class whose instances were found to stand for a record.
    std::pair<const node*, nb::object> accepted_;
    std::vector<std::unique_ptr<column>> columns_;
};

/// Runs of this many bytes, a power of two, start where a kernel's widest loads, and whole cache lines, do.
constexpr size_t long_run = 4096;

constexpr size_t run_align(size_t bytes, size_t align) {
    return !bytes ? 1 : bytes >= long_run ? std::max<size_t>(align, 256) : align;
}

/// The start of a run that follows `end`, which moves past it.
inline size_t place_run(size_t& end, size_t bytes, size_t align) {
    align = run_align(bytes, align);
    const size_t start = (end + align - 1) & -align;
    end = start + bytes;
    return start;
}

[[noreturn]] void changed_size();

} // namespace cuferry::native
