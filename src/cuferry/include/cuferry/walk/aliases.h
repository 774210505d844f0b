// Stores each host object once. A run that lies inside another is absorbed, and pointers to it point there.
#pragma once

#include <tuple>

#include "layout.h"

namespace cuferry::detail {

class aliases {
public:
    /// A run that cannot be stored once, because it overlaps one of another type.
    struct clash {
        size_t link;
        const walk_type* other;
    };

    /// `links` has a run for each container and pointer that a walk met.
    explicit aliases(layout& links) : links_(links), regions_(links), hosts_(links.size()) {}

    /// Gives every link its offset, and returns the regions. Throws a `clash`.
    layout resolve() {
        sweep();
        for (zone* each : {&regions_.view_zone, &regions_.plain_zone}) {
            each->bytes = 0;
            for (run& region : each->runs)
                if (!region.has(role::absorbed | role::repeated)) each->place(region);
        }
        for (size_t i = 0; i < links_.size(); ++i) assign_offset(i);
        for (const auto& [index, type] : puns_)
            regions_.puns.emplace_back(regions_.offset_of(at(index)), type);
        std::sort(regions_.puns.begin(), regions_.puns.end());
        regions_.puns.erase(std::unique(regions_.puns.begin(), regions_.puns.end()), regions_.puns.end());
        for (std::vector<run>* runs : {&regions_.view_zone.runs, &regions_.plain_zone.runs}) {
            const auto is_alias = [](const run& each) { return each.has(role::absorbed | role::repeated); };
            runs->erase(std::remove_if(runs->begin(), runs->end(), is_alias), runs->end());
            runs->shrink_to_fit();
        }
        return std::move(regions_);
    }

private:
    struct host_of_run {
        size_t region, offset;
    };

    struct range {
        address begin, end;
        size_t index;
    };

    run& at(size_t index) { return const_cast<run&>(regions_[index]); }

    /// Of two runs that start together, the one that holds the other comes first.
    bool before(const range& a, const range& b) {
        if (a.begin != b.begin) return a.begin < b.begin;
        if (a.end != b.end) return a.end > b.end;
        const auto rank = [&](size_t index) {
            const run& each = at(index);
            return std::tuple(depth_of(each.type), each.role & (role::owned | role::shared),
                              each.type->size.host, each.type->is_class, ~index);
        };
        return rank(a.index) > rank(b.index);
    }

    void sweep() {
        std::vector<range> ranges;
        for (size_t i = 0; i < regions_.size(); ++i)
            if (const run& each = at(i); each.addressable() && !each.has(role::repeated))
                ranges.push_back({each.host_begin(), each.host_end(), i});
        std::sort(ranges.begin(), ranges.end(), [&](const range& a, const range& b) { return before(a, b); });

        std::vector<size_t> open;
        for (const range& next : ranges) {
            while (!open.empty() && at(open.back()).host_end() <= next.begin) open.pop_back();
            if (!open.empty() && absorb(open.back(), next.index)) continue;
            // A short string keeps its characters inside the object, where its view does not.
            const bool inline_storage = at(next.index).has(role::owned);
            if (!open.empty() && !inline_storage) throw clash{next.index, at(open.back()).type};
            open.push_back(next.index);
        }
    }

    bool absorb(size_t outer_index, size_t inner_index) {
        run &outer = at(outer_index), &inner = at(inner_index);
        const size_t distance = inner.host_begin() - outer.host_begin();
        const bool same_type = outer.type->is(*inner.type);
        if (same_type && distance % outer.type->size.host == 0 && inner.host_end() > outer.host_end())
            outer.bytes =
                (distance / outer.type->size.host * outer.type->size.view + inner.bytes) & run::most_bytes;

        std::optional<spot> found =
            find_inside(outer.type, outer.count(), distance, &spot::host, *inner.type, inner.count());
        if (!found && outer.type->plain && inner.type->plain && inner.host_end() <= outer.host_end()) {
            found = spot{distance, distance};
            puns_.emplace_back(outer_index, inner.type);
        }
        if (!found) return false;
        const bool whole = same_type && inner.bytes == outer.bytes;
        outer.role |= inner.role & (role::writable | role::owned | (whole ? role::shared : 0));
        inner.role |= role::absorbed;
        hosts_[inner_index] = {outer_index, found->view};
        return true;
    }

    /// The run that a repeat stands for comes before it, and so has its offset already.
    void assign_offset(size_t index) {
        run& link = const_cast<run&>(links_[index]);
        if (link.has(role::repeated)) {
            link.offset = links_.zone_of(*link.type).runs[link.offset].offset;
        } else if (at(index).has(role::absorbed)) {
            // A plain member of a view lies before the plain zone, and its offset wraps around.
            link.offset = regions_.offset_of(at(hosts_[index].region)) + hosts_[index].offset -
                          regions_.start_of(*link.type);
        } else {
            link.offset = at(index).offset;
        }
    }

    layout& links_;
    layout regions_;
    std::vector<host_of_run> hosts_;
    std::vector<std::pair<size_t, const walk_type*>> puns_;
};

} // namespace cuferry::detail
