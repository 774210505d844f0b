// The walk from Python objects to a packing. It is breadth first and keeps its own queues, so that depth is
// bounded by memory. Everything held by value is placed before the next pointer is followed.
#pragma once

#include "image/packing.h"
#include "walk/cells.h"
#include "walk/identities.h"
#include "walk/link_queue.h"

namespace cuferry::native {

class packer {
public:
    /// An object, and the pointer that leads to it.
    struct link {
        const node* target;
        PyObject* object;
        place slot;
    };

    /// Elements that are still to be written, from a list or from `cells`. With a list, a `first` that is not
    /// 0 is the distance between them.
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

    packer(packing& out, nb::handle context);

    /// False if an object was stored for a pointer and then found by value too. Walking again with
    /// `true_pointees()` as `seeds` stores it once.
    bool walk(PyObject* value, const std::vector<link>& seeds = {});
    std::vector<link> true_pointees() const;

    // The rest is for the primitives. packer.cpp: values, and who points to whom.
    void write(const node& type, PyObject* value, place where);
    void write_along(const node& element, const axis* along, size_t rank, PyObject* value, place where);
    void write_items(const node& element, PyObject* items, size_t count, place start, size_t stride = 0);
    void write_cell(const node& type, const column& cells, size_t row, place where);
    void write_later(const task& elements);
    void point_later(const node& target, PyObject* object, place slot) {
        links_.push({&target, hold(object), slot});
    }
    /// Notes where an object lies, in case a pointer leads to it.
    void note_by_value(const node& record, PyObject* value, place where) {
        if (tracking_ && record.pointed) add_entry(record, value, where);
    }
    static constexpr place in_columns = ~place(0);
    /// Makes `lineage` that of the object's members, and refuses an object that holds itself.
    void descend_into(const node& record, PyObject* value);

    // packer_memory.cpp: room in the image, and the sources that fill it.
    char* at(place where) const { return pointer_to(origins_[where >> 62] + within(where)); }
    void point(place slot, place target) {
        store(at(slot), target);
        out_.relocations.push(slot);
    }
    PyObject* hold(nb::handle source) { return out_.sources.hold(source); }
    void note_keys(place entries, PyObject* keys) { table_.note_keys(out_.keys, entries, keys); }
    void add_piece(const piece& bytes) { out_.pieces.push(bytes); }
    /// Flat elements that are laid out as on the device, in memory that is held.
    void add_items(const node& element, const void* items, size_t count, place start) {
        add_piece({start, count * element.size, const_cast<void*>(items), element.bools});
    }
    region* last_flat_region() { return table_.flat.empty() ? nullptr : &table_.flat.back(); }
    void note_row() { table_.has_rows = true; }
    std::uint32_t add_grid(const grid& shape);
    place reserve(const region& wanted, size_t bytes, bool flat, size_t align);
    /// Gives these bytes of the flat segment host memory, which `at` finds until the next call.
    void snapshot(place start, size_t bytes);
    void zeroed(place start, size_t bytes) { snapshot(start, bytes), std::memset(at(start), 0, bytes); }
    void leave_blank(const node& element, place start, size_t bytes);
    void fill_flat(const node& element, PyObject* source, size_t count, place start);
    const converter* converter_for(PyArrayObject* array, const node& element, const axis* axes, size_t rank);
    grid borrow(const node& element, nb::handle described, place slot);
    void borrow(const node& element, nb::handle described, place slot, const grid& shape);
    /// A list, a tuple, a readable array, or a source of one of the classes that came with the hooks.
    nb::object open(const node& element, PyObject* value, size_t rank, nb::handle context);
    const column& open_cells(const node& element, nb::handle source);

    // packer_columns.cpp. With a `column_stride` the cells fill columns.
    void write_cells(const node& element, const column& cells, size_t first, size_t count, place start,
                     size_t column_stride);

    const nb::handle context;
    /// The innermost object of a recursive type that the walk is in, as its index among such plus one.
    std::uint32_t lineage = 0;
    /// The last foreign class whose instances were found to stand for a record.
    std::pair<const node*, nb::object> accepted;

private:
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

    /// Lets Ctrl-C in now and then.
    void tick() {
        if (++ticks_ % 65536 == 0) check_signals();
    }

    void run(const task& elements);
    void drain_tasks();
    void add_entry(const node& record, PyObject* value, place where);
    void follow(const link& pointer);
    void note_pointer(entry& target, place slot);
    place reserve_pointees(const node& type, size_t count);
    place add_pointee(const link& pointer);
    void check_identities() const;

    // packer_bulk.cpp: the same on several threads. Where they cannot, both add nothing and return false.
    bool write_in_bulk(const node& element, PyObject* const* values, size_t count, place start);
    bool follow_in_bulk();

    /// Cells that go to places `step` bytes apart, and whether they may be written a member at a time.
    struct cell_span {
        const node* type;
        const column* cells;
        size_t first, count;
        place start;
        size_t step;
        bool by_member;
    };
    void write_column(const cell_span& all, const std::string& path);
    bool write_rows(const cell_span& all);

    packing& out_;
    layout& table_;
    /// Whether the value has pointers, so that its objects have identities.
    const bool tracking_;
    /// For each segment, the address of its offset 0 as far as what is being written goes.
    address origins_[3];
    size_t flat_end_ = 0, frame_align_ = 16, ticks_ = 0;
    /// How many more links are known to be unfit for `follow_in_bulk`.
    size_t single_links_ = 0;

    fifo<task> tasks_;
    link_queue<link, &link::target> links_;
    identities known_, nested_;
    buffer<entry> entries_;
    buffer<ancestor> ancestors_;
    bool stored_twice_ = false, ambiguous_ = false;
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

/// The product, or a misfit if no device could hold so much.
size_t bytes_for(size_t count, size_t size);

inline size_t first_extent(nb::handle source) { return nb::cast<size_t>(source.attr("shape")[0]); }
inline form form_in(nb::handle source) { return form(nb::cast<int>(source.attr("form"))); }

[[noreturn]] void changed_size();

} // namespace cuferry::native
