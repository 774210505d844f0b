// What a checked kernel tells the host. It is C++11 and includes nothing, as the views are.
#pragma once

namespace cuferry {
namespace detail {

/// What was asked of a view.
enum class asked : unsigned { element, row, column, axis, dimension, subspan, last, optional, poly, arm };

/// The first bad access since the host last looked, and the number of them all.
struct bad_access {
    unsigned long long count;
    /// The number that the host gave to the launch, or 0.
    unsigned launch;
    asked what;
    /// For an arm, `size` is the one that is held. `more` is an axis, or the length of a subspan.
    unsigned long long index, size, more;
    /// The view's elements, and the view itself unless it is a thread's own copy. Either may be 0.
    unsigned long long data, view, view_bytes;
    /// The position of the block and then of the thread, and how many dimensions each has.
    unsigned position[2][3], rank[2];
};

/// A checked `Module` has one, which the host fills before each launch.
struct launch_label {
    bad_access* report;
    unsigned launch;
    /// The cooperative launches that are running.
    unsigned cooperative;
};

} // namespace detail
} // namespace cuferry
