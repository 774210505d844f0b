// What a primitive's rule may use. A rule is a struct of static members, and dispatch.h calls each of these
// on whichever rule a node has, so a rule that lacks one does not compile.
//
//   bind           Adds the rule's `as_` method to the Python class `Node`.
//   for_each_part  Gives the types that a value holds or points to.
//   finish         Works out what follows from the parts that it holds in its own bytes.
//   locate         Finds what starts at an offset in a value: for a kernel's pointer, or an error's path.
//   pack           Writes any host object, or throws a misfit.
//   pack_quickly   Writes a usual object with no Python code, on any thread, or returns false.
//   find_ports     Lists the spans and pointers for the bulk passes, or returns false if those cannot do it.
//   pack_cell      Writes one row of a source that arrives column by column.
//   read           Makes a host object, or plans how to write into the caller's.
//   survey         Finds the objects that pointers lead to in the caller's value, as `pack` would meet them.
//   trace          Notes what each view and pointer on the device holds now, for an update.
//   is_view        Whether its bytes only describe elements that lie elsewhere.
//
// The rule of a view also knows the regions of an image that hold those elements.
//
//   check          Says what a view from the device holds, or throws a misfit if it is wild.
//   arranged       The arrangement of its regions.
//   extent         The bytes that a region takes.
//   position_in    The element at an offset in a region.
//   is_sound       Whether a stored region is one that `pack` could have made.
//   for_each_line  The stretches without gaps that two sites of one shape have in common.
//   address_in     Where an offset in a fresh region lands in the site that an update gives it.
//   describe       Makes a view's bytes describe that site.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "image/current_views.h"
#include "walk/packer.h"
#include "walk/quick.h"
#include "walk/reader.h"
#include "walk/survey.h"

namespace cuferry::native {

using namespace nb::literals;

/// Finishes a node, unless that has been done.
const node& finished(const node& type);

[[noreturn]] inline void refuse_cells(const node& type) {
    throw misfit{"columns cannot fill " + text_of(type.type) + ". Give a list of objects."};
}

/// What the rules of all views have in common.
struct view_rule {
    static constexpr bool is_view = true;

    template <class Visit>
    static void for_each_part(const node& view, Visit&& visit) {
        visit(*view.element);
    }
    static void finish(node& view) { view.flat = false; }
    static size_t locate(const node&, size_t, const node* wanted, std::string*) { return !wanted; }
    static void trace(current_views& all, const node& view, place slot) { all.add_view(view, slot); }
};

} // namespace cuferry::native
