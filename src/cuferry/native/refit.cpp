// Updates: whether a fresh packing fits the memory of an old one, and where its bytes go there.
#include "packing.h"

namespace cuferry::native {
namespace {

bool same_shape(const layout& a, const region& ours, const layout& b, const region& theirs) {
    return ours.count == theirs.count && ours.element == theirs.element && ours.arranged == theirs.arranged &&
           (ours.arranged == arrangement::run || a.grids[ours.detail] == b.grids[theirs.detail]);
}

bool same_regions(const layout& a, const buffer<region>& ours, const layout& b,
                  const buffer<region>& theirs) {
    const region *left = ours.begin(), *right = theirs.begin();
    for (;; ++left, ++right) {
        // A blank value has no regions for its empty rows.
        while (left != ours.end() && !left->count) ++left;
        while (right != theirs.end() && !right->count) ++right;
        if (left == ours.end() || right == theirs.end()) return left == ours.end() && right == theirs.end();
        if (left->start != right->start || left->slot != right->slot || !same_shape(a, *left, b, *right))
            return false;
    }
}

std::string shape_text(const grid& shape) {
    return std::to_string(shape.rows) + " x " + std::to_string(shape.cols);
}

std::string size_text(const layout& in, const region* of) {
    if (of && of->arranged == arrangement::matrix) return shape_text(in.grids[of->detail]);
    return std::to_string(of ? of->count : 0);
}

[[noreturn]] void refuse(const layout& in, place slot, const std::string& what) {
    throw misfit{what + " update() keeps every length; send a value of another shape with to_device().",
                 "ConversionError", in.path_of(slot)};
}

/// The old region in which one of `fresh` belongs; null if it is empty and there is none.
const region* match(const layout& fresh, const region& ours, const layout& old, place slot) {
    if (old.loan_for(slot))
        refuse(fresh, ours.slot, "it borrows a device array, so it cannot take host data.");
    const region* const theirs = old.region_for(slot);
    const bool fits = theirs ? same_shape(fresh, ours, old, *theirs) : !ours.count;
    if (fits) return theirs;
    refuse(fresh, ours.slot,
           "it has " + size_text(fresh, &ours) + " elements, but " + size_text(old, theirs) +
               " on the device.");
}

const loan& match(const layout& fresh, const loan& ours, const layout& old, place slot) {
    const loan* const theirs = old.loan_for(slot);
    if (!theirs) refuse(fresh, ours.slot, "it holds its own elements, so it cannot borrow a device array.");
    if (theirs->shape.rows == ours.shape.rows && theirs->shape.cols == ours.shape.cols) return *theirs;
    refuse(fresh, ours.slot,
           "it is " + shape_text(ours.shape) + ", but " + shape_text(theirs->shape) + " on the device.");
}

} // namespace

void require_same(const packing& packed, const layout& old) {
    const layout& fresh = *packed.table;
    const bool same = fresh.bytes == old.bytes && fresh.loans.size() == old.loans.size() &&
                      same_regions(fresh, fresh.frame, old, old.frame) &&
                      same_regions(fresh, fresh.leaves, old, old.leaves);
    if (!same) {
        // Slots mean the same in both as far as the frames agree, so look there first.
        const region* const other =
            std::find_if(fresh.frame.begin(), fresh.frame.end(), [&](const region& ours) {
                if (ours.was != form::pointees) return match(fresh, ours, old, ours.slot), false;
                const region* const theirs = old.region_at(ours.start);
                return !theirs || theirs->start != ours.start || !same_shape(fresh, ours, old, *theirs);
            });
        for (const region& ours : fresh.leaves)
            if (other == fresh.frame.end() || ours.slot < other->start) match(fresh, ours, old, ours.slot);
    }
    if (same || fresh.pointee_slots.size() == old.pointee_slots.size())
        for (const loan& ours : fresh.loans) match(fresh, ours, old, ours.slot);
    if (same) return;
    const size_t ours = fresh.pointee_slots.size(), theirs = old.pointee_slots.size();
    refuse(fresh, in_head,
           ours == theirs ? "its pointers lead to other objects than those on the device."
                          : "its pointers lead to " + std::to_string(ours) + " objects, but to " +
                                std::to_string(theirs) + " on the device.");
}

std::vector<loan> refit(packing& packed, const layout& old, place start, ptrdiff_t stride) {
    const layout& fresh = *packed.table;
    if (!fresh.pointee_slots.empty())
        throw misfit{
            "it points outside the part, so the part cannot be updated alone. Update the whole value, or "
            "members that hold no pointer.",
            "ConversionError", fresh.path_of(fresh.pointee_slots[0])};
    if (fresh.frame.empty()) throw std::logic_error("a part with views has no frame");
    const region& root = fresh.frame[0];
    const size_t size = root.element->size;
    std::vector<place> frame_starts(fresh.frame.size()), leaf_starts(fresh.leaves.size());
    const auto moved = [&](place at) {
        const region* const of = fresh.region_at(at);
        const size_t inner = at - of->start;
        if (of == &root) return start + place(ptrdiff_t(inner / size) * stride) + inner % size;
        return inner + (at >= in_frame ? frame_starts[size_t(of - &root)]
                                       : leaf_starts[size_t(of - fresh.leaves.begin())]);
    };
    for (auto [regions, starts] :
         {std::pair(&fresh.frame, &frame_starts), std::pair(&fresh.leaves, &leaf_starts)})
        for (const region& ours : *regions)
            if (const region* const theirs =
                    &ours == &root ? nullptr : match(fresh, ours, old, moved(ours.slot)))
                (*starts)[size_t(&ours - regions->begin())] = theirs->start;

    std::vector<loan> loans = old.loans;
    for (const loan& ours : fresh.loans) {
        loan& theirs = loans[size_t(&match(fresh, ours, old, moved(ours.slot)) - old.loans.data())];
        const place slot = theirs.slot;
        (theirs = ours).slot = slot;
    }

    buffer<piece> pieces;
    for (const piece& each : packed.pieces)
        if (each.offset < fresh.frame_start && fresh.region_at(each.offset)->count)
            pieces.push({moved(each.offset), each.bytes, each.host, each.convert});
    for (const region& ours : fresh.frame) {
        const size_t runs = &ours == &root ? ours.count : ours.count != 0;
        const size_t bytes = &ours == &root ? size : fresh.extent(ours);
        for (place at = ours.start; at < ours.start + runs * bytes; at += bytes)
            pieces.push({old.offset_of(moved(at)), bytes, packed.slot(at), nullptr});
    }
    std::sort(pieces.begin(), pieces.end(),
              [](const piece& a, const piece& b) { return a.offset < b.offset; });
    packed.pieces = std::move(pieces);
    for (const place at : packed.relocations) store(packed.slot(at), moved(load<place>(packed.slot(at))));
    return loans;
}

} // namespace cuferry::native
