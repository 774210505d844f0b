// An update after a kernel has reordered or shortened containers. The value must have the lengths that the
// device holds now, and each of its regions is given a room that the first upload made.
#pragma once

#include <map>

#include "checker.h"

namespace cuferry::detail {

/// Every length in an image, in the order of the walk. `views` is the host's copy of the image's views.
inline std::vector<size_t> lengths_in(const layout& regions, address image, const char* views,
                                      const void* value, const walk_type& type) {
    checker walk(regions, image, views, const_cast<void*>(value), type, false);
    walk.lengths.emplace();
    for (size_t i = 0; i < walk.claims.size(); ++i) walk.check_claim(i);
    return std::move(*walk.lengths);
}

/// Gives each of `runs` an offset in `rooms`, and tells whether all fitted. Those before the first change of
/// length stay where they are. The root's own containers come first, so earlier views of it stay valid.
inline bool find_rooms(std::vector<run>& runs, const std::vector<run>& rooms) {
    const auto key_of = [](const run& each) {
        return std::tuple(each.type->size.view, each.type->align, size_t(each.bytes));
    };
    size_t kept = 0;
    for (; kept < std::min(runs.size(), rooms.size()) && key_of(runs[kept]) == key_of(rooms[kept]); ++kept)
        runs[kept].offset = rooms[kept].offset;

    std::multimap<std::tuple<size_t, size_t, size_t>, size_t> vacant;
    for (size_t i = kept; i < rooms.size(); ++i) vacant.emplace(key_of(rooms[i]), rooms[i].offset);
    std::vector<run*> waiting;
    for (size_t i = kept; i < runs.size(); ++i)
        if (runs[i].bytes) waiting.push_back(&runs[i]);
    std::stable_sort(waiting.begin(), waiting.end(), [](run* a, run* b) { return a->bytes > b->bytes; });

    for (run* const each : waiting) {
        const auto smallest = vacant.lower_bound(key_of(*each));
        if (smallest == vacant.end()) return false;
        const auto [size, align, bytes] = smallest->first;
        if (size != each->type->size.view || align != each->type->align) return false;
        each->offset = smallest->second;
        vacant.erase(smallest);
        // A kernel may have split one container's elements among several.
        if (bytes > each->bytes)
            vacant.emplace(std::tuple(size, align, bytes - each->bytes), each->offset + each->bytes);
    }
    return true;
}

inline void move_into(const layout& rooms, planner& plan) {
    layout moved = plan.regions();
    if (!find_rooms(moved.view_zone.runs, rooms.view_zone.runs) ||
        !find_rooms(moved.plain_zone.runs, rooms.plain_zone.runs))
        throw error("value: a kernel made containers share their elements, and the device has no room for a "
                    "copy in each. Call to_device for a new value.");
    moved.view_zone.bytes = rooms.view_zone.bytes;
    moved.plain_zone.bytes = rooms.plain_zone.bytes;
    plan.move_regions(std::move(moved));
}

} // namespace cuferry::detail
