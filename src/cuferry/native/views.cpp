#include "views.h"

#include <cstdio>

namespace cuferry::native {
namespace {

[[noreturn]] void refuse_view(const std::string& found) {
    throw misfit{found + ". A kernel may shorten spans and relink pointers, but only within the value.",
                 "ImageError"};
}

[[noreturn]] void refuse_pointer(address start, const node& element) {
    char text[24];
    std::snprintf(text, sizeof text, "%#llx", start);
    refuse_view(std::string("its pointer, ") + text + ", leads to no " + text_of(element.type) +
                " of this value");
}

/// Finds where a view starts in a matrix, if it is a block of it.
bool is_block_of(contents& found, const grid& whole, size_t offset) {
    const grid& part = found.shape;
    if (part.row_stride != whole.row_stride || part.col_stride != whole.col_stride) return false;
    const bool by_rows = whole.cols <= 1 || (whole.rows > 1 && whole.row_stride > whole.col_stride);
    const size_t major = by_rows ? whole.row_stride : whole.col_stride,
                 minor = by_rows ? whole.col_stride : whole.row_stride;
    const size_t outer = major ? offset / major : 0, rest = offset - outer * major,
                 inner = minor ? rest / minor : 0;
    found.first_row = by_rows ? outer : inner;
    found.first_col = by_rows ? inner : outer;
    return rest == inner * minor && part.rows <= whole.rows && found.first_row <= whole.rows - part.rows &&
           part.cols <= whole.cols && found.first_col <= whole.cols - part.cols;
}

} // namespace

contents view_checker::located(address start) const {
    contents found;
    found.start = start;
    if (start - base_ < table_.bytes) found.of = table_.region_at(found.at = table_.place_at(start - base_));
    return found;
}

contents view_checker::empty(const node& element, place slot, const grid& shape) const {
    contents found;
    found.shape = shape;
    // Only structs come back in more than one form, so only they are worth looking up.
    if (!element.item || element.item->what == kind::record) found.of = table_.region_for(slot);
    return found;
}

bool view_checker::find_loan(contents& found, const node& element, place slot) const {
    const auto holds = [&](const loan& each) {
        contents part = found;
        if (part.shape.row_stride == uncounted) part.shape.row_stride = each.shape.row_stride;
        if (part.shape.cols == uncounted)
            part.shape.cols = each.shape.cols - (part.start - each.start) / element.size;
        if (each.element != &element || !is_block_of(part, each.shape, part.start - each.start)) return false;
        (found = part).lent = &each;
        return true;
    };
    const loan* const own = table_.loan_for(slot);
    return (own && holds(*own)) ||
           (found.start && std::any_of(table_.loans.begin(), table_.loans.end(), holds));
}

contents view_checker::check_pointer(const node& pointee, address target) const {
    const contents found = located(target);
    if (!found.of || !table_.room(*found.of, found.at, pointee)) refuse_pointer(target, pointee);
    return found;
}

contents view_checker::check_run(const node& element, address start, size_t count, place slot) const {
    contents found = located(start);
    found.shape = {1, count, uncounted, element.size, 0};
    const size_t room = found.of ? table_.room(*found.of, found.at, element) : 0;
    if (!room && !table_.loans.empty() && find_loan(found, element, slot)) return found;
    const bool empty_text = found.of && found.of->element == &element && found.of->was == form::text &&
                            !found.of->count && found.of->start == found.at;
    if (empty_text && (!count || count == uncounted)) return found.shape.cols = 0, found;
    if (!count || (count == uncounted && !start)) return empty(element, slot, {1, 0, 0, element.size, 0});
    if (!room) refuse_pointer(start, element);
    if (count == uncounted) found.shape.cols = room;
    if (found.shape.cols > room)
        refuse_view("its length is " + std::to_string(count) + ", but only " + std::to_string(room) +
                    " elements are there");
    return found;
}

contents view_checker::check_matrix(const node& element, address start, grid shape, place slot) const {
    contents found = located(start);
    found.shape = shape;
    const bool ours = found.of && found.of->arranged == arrangement::matrix && found.of->element == &element;
    if (ours && is_block_of(found, table_.grids[found.of->detail], found.at - found.of->start)) {
        found.shape.fortran = table_.grids[found.of->detail].fortran;
        return found;
    }
    if (shape.row_stride != uncounted && shape.cols != uncounted && find_loan(found, element, slot))
        return found;
    if ((!shape.rows || !shape.cols) && table_.has_matrix_extents(shape.rows, shape.cols))
        return empty(element, slot, shape);
    if (!ours) refuse_pointer(start, element);
    refuse_view("its shape, " + std::to_string(shape.rows) + " x " + std::to_string(shape.cols) +
                ", and its strides describe no block of the matrix that is there");
}

contents view_checker::check_columns(const node& record, const char* bytes, place slot) const {
    const auto count = load<size_t>(bytes + 8), stride = load<size_t>(bytes + 16),
               first = load<size_t>(bytes + 24);
    if (!count) return empty(record, slot, {});
    contents found = located(load<address>(bytes));
    const region* const of = found.of;
    if (!of || of->start != found.at || of->arranged != arrangement::columns || of->element != &record)
        refuse_pointer(found.start, record);
    if (stride != table_.grids[of->detail].row_stride || count > of->count || first > of->count - count)
        refuse_view("its length is " + std::to_string(count) + " from element " + std::to_string(first) +
                    ", but the columns hold " + std::to_string(of->count));
    found.shape = {count, 1, stride, 0, 0};
    found.first_row = first;
    return found;
}

contents view_checker::check(const node& view, const char* bytes, place slot, size_t count) const {
    const auto start = load<address>(bytes);
    if (view.what == kind::columns) return check_columns(*view.element, bytes, slot);
    if (view.what == kind::matrix) {
        grid shape{};
        std::memcpy(&shape, bytes + 8, 32);
        return check_matrix(*view.element, start, shape, slot);
    }
    if (view.what != kind::counted && (count = load<size_t>(bytes + 8)) == uncounted)
        refuse_view("its length is -1");
    return check_run(*view.element, start, count, slot);
}

} // namespace cuferry::native
