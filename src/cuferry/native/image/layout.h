// What lies where in an image. An image has two segments: the flat one, whose elements have no pointer and
// come straight from their sources; and the frame, which holds every pointer and view.
#pragma once

#include "bindings/block.h"
#include "image/region_list.h"
#include "walk/node.h"
#include "walk/references.h"

namespace cuferry::native {

/// A segment in the top two bits and an offset within it, so that a walk can name places in the frame before
/// it knows where the flat segment ends. The root's own view is the head, which stays on the host.
using place = u64;
constexpr place in_head = u64(1) << 62, in_frame = u64(2) << 62, nowhere = 0;

constexpr size_t within(place at) { return at & (in_head - 1); }

/// What a region was on the host. The values are part of the stored format.
enum class form : std::uint8_t { objects, array, table, text, single, pointees };
enum class arrangement : std::uint8_t { run, strided, columns };

/// Elements of one type that one view holds; or objects that are only pointed to.
struct region {
    place start;
    size_t count;
    /// Where its view is.
    place slot;
    const node* element;
    /// The index of its grid, or of its first pointee.
    std::uint32_t detail;
    form was;
    arrangement arranged;

    /// The `detail` of a run whose elements move to the rooms when its packing is placed.
    static constexpr std::uint32_t growable_row = 1, index_row = 2;
    bool is_row() const { return detail && arranged == arrangement::run && was != form::pointees; }
    std::uint32_t pointee_at(place at) const { return detail + std::uint32_t((at - start) / element->size); }
};

/// In place of the index of a pointee or a loan.
constexpr std::uint32_t no_index = UINT32_MAX;

/// An element of a region, or in columns a member of one, and a byte within it. With no `type` there is none.
struct position {
    const node* type;
    size_t index, remaining, inner;
    const member* column;

    static position among(const node& type, size_t count, size_t offset, const member* column = nullptr) {
        const size_t index = offset ? offset / type.size : 0;
        return index < count ? position{&type, index, count - index, offset - index * type.size, column}
                             : position{};
    }
};

inline bool operator==(const axis& a, const axis& b) { return a.extent == b.extent && a.stride == b.stride; }

inline std::string shape_text(const std::vector<axis>& axes) {
    std::string text;
    for (const axis& each : axes) text += (text.empty() ? "" : " x ") + std::to_string(each.extent);
    return text;
}

/// The shape of a matrix. Columns keep their stride in `row_stride`.
struct grid {
    size_t rows, cols, row_stride, col_stride, fortran;
    /// The dimensions of a tensor, of which the rest then only counts the elements.
    std::vector<axis> axes = {};

    static grid of_tensor(const std::vector<axis>& axes, size_t size) {
        size_t cols = 1;
        for (size_t i = 1; i < axes.size(); ++i) cols *= axes[i].extent;
        return {axes[0].extent, cols, cols * size, size, 0, axes};
    }

    size_t lines() const { return fortran ? cols : rows; }
    size_t width() const { return fortran ? rows : cols; }
    size_t pitch() const { return fortran ? col_stride : row_stride; }
    bool operator==(const grid& other) const {
        return has_extents_of(other) && row_stride == other.row_stride && col_stride == other.col_stride &&
               fortran == other.fortran && axes == other.axes;
    }
    bool has_extents_of(const grid& other) const {
        const auto alike = [](const axis& a, const axis& b) { return a.extent == b.extent; };
        return rows == other.rows && cols == other.cols &&
               std::equal(axes.begin(), axes.end(), other.axes.begin(), other.axes.end(), alike);
    }
};

/// A device array that a view points to. A run is one row.
struct loan {
    /// Where its view was sent; `nowhere` if an update added it after a kernel had moved views.
    place slot;
    address start;
    grid shape;
    const node* element;
    nb::object original;
    std::shared_ptr<block> memory;
    bool readonly;
};

/// The keys of the maps that a walk has met, for paths. Whoever owns this holds the lists.
class key_lists {
public:
    void add(place start, PyObject* keys) { all_.push({start, keys}); }
    /// The key of an entry of the map whose entries lie at `start`, or null.
    PyObject* find(place start, size_t index);

private:
    struct list {
        place start;
        PyObject* keys;
    };

    buffer<list> all_;
    size_t sorted_ = 0;
};

class current_views;
struct image_addresses;
struct rooms;

class layout {
public:
    region_list<region> flat, frame;
    std::vector<grid> grids;
    std::vector<loan> loans;
    /// For each pointee, where the first pointer to it is.
    buffer<place> pointee_slots;
    size_t frame_start = 0, bytes = 0;
    /// Whether any region `is_row`, so that other values are spared the search.
    bool has_rows = false;
    /// What errors call the root.
    std::string name;
    /// The pointees in the order in which a walk meets them since the last `into=`; empty for their own
    /// order.
    std::vector<std::uint32_t> pointee_order;

    /// Whether a kernel is known to have changed a length or a pointer, so that the caller's arrays may
    /// rightly differ.
    bool resized = false;

    /// What the views held after so many of the block's `launches`. Null if each held what it was sent with,
    /// or nothing.
    std::shared_ptr<const current_views> views;
    static constexpr u64 unknown = ~u64(0);
    u64 launches = unknown;

    /// Null until a launch asks how the image is aligned, and again once its loans have changed.
    std::shared_ptr<const image_addresses> addresses;

    /// Null unless the image is on a device, and has growable rows.
    std::shared_ptr<native::rooms> rooms;
    /// To a reader, the rooms follow the frame, from this offset.
    size_t rooms_offset() const { return round_up(bytes + 1, size_t(1) << 20); }
    place place_in_rooms(address at) const;

    size_t offset_of(place at) const { return at >= in_frame ? frame_start + within(at) : at; }
    place place_at(size_t offset) const {
        return offset >= frame_start ? in_frame + (offset - frame_start) : offset;
    }
    size_t extent(const region& of) const;
    bool could_hold(size_t count, size_t size) const { return !size || count <= bytes / size; }

    /// The last region that starts at or before `at` in its segment, or null. The search begins where the
    /// last one ended, so a helper thread keeps its own `last_index`.
    const region* region_at(place at, size_t* last_index = nullptr) const;
    /// How many `element`s in a row start at `at`, which is in `of`. 0 if there is none.
    size_t room(const region& of, place at, const node& element) const;
    const region* region_for(place slot) const;
    const loan* loan_for(place slot) const;
    void index_loans();
    /// Whether some matrix that was sent has at least so many rows, and some at least so many columns.
    bool has_matrix_extents(size_t rows, size_t cols) const;

    /// The path, as the value was sent, of the view or pointer at `slot`, or of the `type` that starts there.
    std::string path_of(place slot, const node* type = nullptr) const;

    /// The step to an entry of a map. Its key comes from the latest walk, or else from the device.
    std::string entry_step(const region& entries, size_t index) const;
    std::weak_ptr<key_lists> keys;
    std::weak_ptr<block> placed_in;
    /// Adds the keys of a map to those of a walk, which begin as null.
    void note_keys(std::shared_ptr<key_lists>& of_walk, place start, PyObject* list) {
        if (!of_walk) keys = of_walk = std::make_shared<key_lists>();
        of_walk->add(start, list);
    }

private:
    position position_in(const region& of, place at) const;

    mutable std::vector<const region*> by_slot_;
    mutable size_t recent_[2] = {0, 0}, most_rows_ = 0, most_cols_ = 0;
    mutable bool reading_key_ = false;
};

/// Where a member of a struct lies: beside the others, or with `stride` in row `index` of its column.
struct record_place {
    place start;
    size_t stride = 0, index = 0;

    place of(const member& each) const {
        return stride ? start + stride * each.before + index * each.type->size : start + each.offset;
    }
};

} // namespace cuferry::native
