// A map from addresses to small numbers, for telling whether a walk has met an object before.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace cuferry::detail {

/// Objects made together lie together, so keys are kept in dense pages. A hash table would scatter them
/// and miss the cache on nearly every look-up. Divide addresses by the least distance between two objects.
class sparse_index {
public:
    /// 0 until it is set. The reference stays valid.
    [[gnu::always_inline]] std::uint32_t& operator[](std::uint64_t key) {
        const std::uint64_t number = key / page_keys + 1;
        if (number != recent_.number) recent_ = find(number);
        return recent_.values[key % page_keys];
    }

private:
    static constexpr std::size_t page_keys = 128, slab_pages = 64;

    struct page {
        std::uint64_t number = 0;
        std::uint32_t* values = nullptr;
    };

    static page& slot(std::vector<page>& table, std::uint64_t number) {
        const std::size_t mask = table.size() - 1;
        std::size_t at = ((number / 8 * 0x9E3779B97F4A7C15ULL >> 32) * 8 + number % 8) & mask;
        while (table[at].number && table[at].number != number) at = (at + 1) & mask;
        return table[at];
    }

    [[gnu::noinline]] page find(std::uint64_t number) {
        if (2 * pages_ >= table_.size()) {
            std::vector<page> larger(table_.empty() ? 16 : 4 * table_.size());
            for (const page& each : table_)
                if (each.number) slot(larger, each.number) = each;
            table_.swap(larger);
        }
        page& found = slot(table_, number);
        if (!found.number) {
            if (pages_ % slab_pages == 0)
                slabs_.push_back(std::make_unique<std::uint32_t[]>(page_keys * slab_pages));
            found = {number, slabs_.back().get() + pages_++ % slab_pages * page_keys};
        }
        return found;
    }

    std::vector<page> table_;
    std::vector<std::unique_ptr<std::uint32_t[]>> slabs_;
    std::size_t pages_ = 0;
    page recent_;
};

} // namespace cuferry::detail
