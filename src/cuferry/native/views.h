// Views and pointers that come back from a device, checked against the image's regions before any use.
#pragma once

#include "layout.h"

namespace cuferry::native {

/// What a valid view holds. A run is one row. With neither `of` nor `lent` it is empty.
struct contents {
    const region* of = nullptr;
    const loan* lent = nullptr;
    address start = 0;
    place at = nowhere;
    grid shape = {};
    /// Where it starts in the columns or the loan.
    size_t first_row = 0, first_col = 0;

    form was() const { return of ? of->was : form::objects; }
};

class view_checker {
public:
    static constexpr size_t uncounted = ~size_t(0);

    view_checker(const layout& table, address base) : table_(table), base_(base) {}

    /// `bytes` are those of the view at `slot`. A counted pointer comes with its `count`.
    contents check(const node& view, const char* bytes, place slot, size_t count = uncounted) const;
    /// `target` is not null.
    contents check_pointer(const node& pointee, address target) const;

private:
    contents check_run(const node& element, address start, size_t count, place slot) const;
    contents check_matrix(const node& element, address start, grid shape, place slot) const;
    contents check_columns(const node& record, const char* bytes, place slot) const;
    bool find_loan(contents& found, const node& element, place slot) const;
    contents empty(const node& element, place slot, const grid& shape) const;
    contents located(address start) const;

    const layout& table_;
    const address base_;
};

} // namespace cuferry::native
