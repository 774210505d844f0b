// Updates and copies back after a kernel has rearranged a value.
#include <random>

#include "testing.h"

namespace updates {

using Rows = std::vector<std::vector<int>>;
using Both = std::pair<Rows, std::vector<int>>;

__global__ void sort_by_length(cuferry::view<Both> both, size_t longest) {
    const auto rows = both.first;
    for (size_t i = 0; i < rows.size(); ++i) {
        if (rows[i].size() > longest) rows[i] = rows[i].last(longest);
        for (size_t j = i; j > 0 && rows[j].size() < rows[j - 1].size(); --j) {
            const auto row = rows[j];
            rows[j] = rows[j - 1], rows[j - 1] = row;
        }
    }
}

__global__ void count_rows(cuferry::view<Both> both) { both.second[0] += int(both.first.size()); }

TEST(an_update_takes_the_lengths_that_a_kernel_left) {
    std::mt19937 random(1);
    for (const size_t longest : {size_t(5000), size_t(1100), size_t(3), size_t(0)}) {
        Both original{Rows(40), {0}};
        for (auto& row : original.first) row.assign(random() % 3 ? random() % 9 : random() % 2000, int(random()));
        auto device = cuferry::to_device(original);
        const auto earlier = device.view();
        once(sort_by_length, earlier, longest);
        Both sorted = device.to_host();
        CHECK(sorted != original);
        for (auto& row : sorted.first)
            for (int& each : row) each = int(random());
        for (int round = 0; round < 2; ++round) {
            device.update(sorted);
            once(count_rows, earlier);
            CHECK(device.to_host() == Both{sorted.first, {40}});
            once(sort_by_length, earlier, 0);
        }
        Both longer = sorted;
        longer.first[0].push_back(1);
        THROWS("those that the device holds now", device.update(longer));
        device.update(original);
        CHECK(device.to_host() == original);
    }
}

using Shared = std::vector<std::pair<std::string, std::shared_ptr<std::vector<double>>>>;

__global__ void swap_ends(cuferry::view<Shared> all) {
    const auto first = all.front();
    all.front() = all.back(), all.back() = first;
}

TEST(an_update_after_a_swap_keeps_what_is_shared) {
    const auto one = std::make_shared<std::vector<double>>(1, 1), many = std::make_shared<std::vector<double>>(700, 2);
    Shared value{{"a", one}, {"bc", one}, {"a name too long to lie inside its string", many}};
    auto device = cuferry::to_device(value);
    once(swap_ends, device);
    device.to_host(value);
    CHECK(value[0].second == many && value[2].first == "a");
    value[2].first = "z", (*one)[0] = 5;
    device.update(value);
    const Shared back = device.to_host();
    CHECK(back[2].first == "z" && back[1].second == back[2].second && back[0].first == value[0].first);
    CHECK(*back[1].second == *one && *back[0].second == *many);
}

__global__ void share_out(cuferry::view<Rows> rows, size_t from) {
    rows[1] = rows[0].subspan(from), rows[0] = rows[0].first(2);
}

TEST(an_update_follows_a_split_but_refuses_shared_elements) {
    auto split = cuferry::to_device(Rows{{1, 2, 3}, {}}), shared = cuferry::to_device(Rows{{1, 2, 3}, {}});
    once(share_out, split, 2);
    split.update(Rows{{4, 5}, {6}});
    CHECK(split.to_host() == Rows{{4, 5}, {6}});
    once(share_out, shared, 0);
    THROWS("share their elements", shared.update(Rows{{4, 5}, {6, 7, 8}}));
    CHECK(shared.to_host() == Rows{{1, 2}, {1, 2, 3}});
}

__global__ void add_to_rows(cuferry::matrix<int> m, int first, int others) {
    for (size_t r = 0; r < m.rows(); ++r)
        for (size_t c = 0; c < m.cols(); ++c) m(r, c) += r ? others : first;
}

TEST(rows_that_overlap_come_back_only_if_they_agree) {
    for (const int shift : {0, 1}) {
        std::vector<int> line{1, 2, 3, 4};
        int apart[3] = {}, *table[] = {&line[size_t(shift)], apart, &line[0]};
        auto device = cuferry::to_device(cuferry::rows(table, 3, 3), pitched());
        once(add_to_rows, device, 10, 10);
        device.to_host(cuferry::rows(table, 3, 3));
        const std::vector<int> expected{11, 12, 13, shift ? 14 : 4};
        CHECK(line == expected && apart[2] == 10);
        once(add_to_rows, device, 1, 2);
        THROWS("share memory in the destination", device.to_host(cuferry::rows(table, 3, 3)));
        CHECK(line == expected && apart[2] == 10);
    }
}

__global__ void write_byte(cuferry::span<bool> flags) { *reinterpret_cast<unsigned char*>(&flags[1]) = 2; }

TEST(any_true_byte_comes_back_as_true) {
    auto device = cuferry::to_device(std::vector<bool>(3));
    once(write_byte, device);
    CHECK(device.to_host() == std::vector<bool>{false, true, false});
}

} // namespace updates
