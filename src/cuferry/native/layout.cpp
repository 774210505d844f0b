#include "layout.h"

#include <deque>

namespace cuferry::native {
namespace {

const member* member_at(const node& record, size_t offset) {
    for (const member& each : record.members)
        if (!each.width && offset - each.offset < each.type->size) return &each;
    return nullptr;
}

/// The steps from a struct or array to the view, pointer or `wanted` type at `offset` in it.
std::string steps_to(const node* type, size_t offset, const node* wanted) {
    std::string path;
    while (type != wanted && (type->what == kind::array || type->what == kind::record)) {
        if (type->what == kind::array) {
            for (const axis& each : type->axes) path += subscript(offset / each.stride % each.extent);
            offset %= type->element->size;
            type = type->element;
        } else {
            const member* const each = member_at(*type, offset);
            if (!each) break;
            path += each->step();
            offset -= each->offset;
            type = each->type;
        }
    }
    return path;
}

} // namespace

size_t layout::extent(const region& of) const {
    if (of.arranged == arrangement::run) return of.count * of.element->size;
    const grid& shape = grids[of.detail];
    return of.arranged == arrangement::matrix ? shape.lines() * shape.pitch()
                                              : shape.row_stride * of.element->column_bytes();
}

const region* layout::region_at(place at) const {
    const buffer<region>& all = at >= in_frame ? frame : leaves;
    // A walk meets regions in the order in which they lie, unless a kernel has relinked them.
    size_t& recent = recent_[at >= in_frame];
    for (size_t i = recent; i < std::min(recent + 3, all.size()) && all[i].start <= at; ++i)
        if (i + 1 == all.size() || all[i + 1].start > at) return &all[recent = i];
    const region* const after =
        std::partition_point(all.begin(), all.end(), [&](const region& each) { return each.start <= at; });
    return after == all.begin() ? nullptr : &all[recent = size_t(after - all.begin()) - 1];
}

layout::position layout::position_in(const region& of, place at) const {
    size_t inner = at - of.start, count = of.count;
    const node* type = of.element;
    const member* column = nullptr;
    if (inner >= extent(of)) return {};
    if (of.arranged == arrangement::columns) {
        const size_t stride = grids[of.detail].row_stride;
        for (const member& each : type->members)
            if (each.before * stride <= inner) column = &each;
        inner -= column->before * stride;
        type = column->type;
    } else if (of.arranged == arrangement::matrix) {
        const grid& shape = grids[of.detail];
        if (shape.pitch() != shape.width() * type->size) inner %= shape.pitch(), count = shape.width();
    }
    const size_t index = inner ? inner / type->size : 0;
    if (index >= count) return {};
    return {type, index, of.was == form::pointees ? 1 : count - index, inner - index * type->size, column};
}

size_t layout::room(const region& of, place at, const node& element) const {
    position found = position_in(of, at);
    while (found.type && (found.type != &element || found.inner)) {
        const node& outer = *found.type;
        if (outer.what == kind::record) {
            const member* const each = member_at(outer, found.inner);
            if (!each) return 0;
            found = {each->type, 0, 1, found.inner - each->offset, nullptr};
        } else if (outer.what == kind::array || outer.what == kind::vector) {
            const size_t size = outer.element->size, index = found.inner / size;
            found = {outer.element, index, outer.size / size - index, found.inner % size, nullptr};
        } else {
            return 0;
        }
    }
    return found.remaining;
}

const region* layout::region_for(place slot) const {
    if (by_slot_.empty()) {
        for (const auto* all : {&leaves, &frame})
            for (const region& each : *all)
                if (each.was != form::pointees) by_slot_.push_back(&each);
        std::stable_sort(by_slot_.begin(), by_slot_.end(),
                         [](auto* a, auto* b) { return a->slot < b->slot; });
    }
    const auto found =
        std::partition_point(by_slot_.begin(), by_slot_.end(), [&](auto* each) { return each->slot < slot; });
    return found != by_slot_.end() && (*found)->slot == slot ? *found : nullptr;
}

void layout::index_loans() {
    const auto earlier = [](const loan& a, const loan& b) { return a.slot < b.slot; };
    if (!std::is_sorted(loans.begin(), loans.end(), earlier)) std::sort(loans.begin(), loans.end(), earlier);
}

bool layout::has_matrix_extents(size_t rows, size_t cols) const {
    const auto note = [&](const grid& each) {
        most_rows_ = std::max(most_rows_, each.rows), most_cols_ = std::max(most_cols_, each.cols);
    };
    if (rows > most_rows_ || cols > most_cols_) {
        std::for_each(grids.begin(), grids.end(), note);
        for (const loan& each : loans) note(each.shape);
    }
    return rows <= most_rows_ && cols <= most_cols_;
}

const loan* layout::loan_for(place slot) const {
    const auto found =
        std::partition_point(loans.begin(), loans.end(), [&](const loan& each) { return each.slot < slot; });
    return found != loans.end() && found->slot == slot ? &*found : nullptr;
}

std::string layout::path_of(place slot, const node* type) const {
    constexpr size_t shown = 6;
    std::deque<place> hops;
    // Only a `type` can be asked for in the leaves, which hold no view.
    for (const region* of;
         (slot >= in_frame || (type && slot < in_head && hops.empty())) && (of = region_at(slot));) {
        hops.push_front(slot);
        const position found = position_in(*of, slot);
        const place outer = of->was == form::pointees ? pointee_slots[of->detail + found.index] : of->slot;
        slot = outer < slot || slot < in_head ? outer : nowhere;
    }
    std::string path = slot == nowhere ? "(an object that " + name + " points to)" : name;
    for (size_t i = 0; i < hops.size(); ++i) {
        if (i == shown && hops.size() > 3 * shown) {
            path += "(... " + std::to_string(hops.size() - 2 * shown) + " more steps ...)";
            i = hops.size() - shown;
        }
        const region& of = *region_at(hops[i]);
        const position found = position_in(of, hops[i]);
        if (of.was != form::pointees && of.was != form::single) path += subscript(found.index);
        if (found.column) path += found.column->step();
        if (found.type) path += steps_to(found.type, found.inner, i + 1 == hops.size() ? type : nullptr);
    }
    return path;
}

} // namespace cuferry::native
