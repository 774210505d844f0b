#include <numeric>

#include "testing.h"

using cuferry::span;
using cuferry::view;
using Rows = std::vector<std::vector<float>>;

struct Thing {
    bool solid;
    double cells[3];
    float2 at;
};
CUFERRY_PLAIN(Thing)
CUFERRY_COLUMNS(Thing, solid, cells, at)

static_assert(std::is_same_v<view<Rows>, span<span<float>>>);
static_assert(std::is_same_v<view<const std::vector<int>>, span<const int>>);
static_assert(std::is_same_v<view<Thing>, Thing> && std::is_same_v<view<std::string>, span<char>>);
static_assert(std::is_same_v<view<std::pair<int, float3>>, std::pair<int, float3>>);
static_assert(std::is_nothrow_move_constructible_v<cuferry::device_value<Rows>> &&
              !std::is_copy_constructible_v<cuferry::device_value<Rows>>);

static Rows ragged(size_t count) {
    Rows rows(count);
    for (size_t i = 0; i < count; ++i) {
        rows[i].resize(i == 7 ? 300000 : i * 37 % 128);
        std::iota(rows[i].begin(), rows[i].end(), float(i));
    }
    return rows;
}

__global__ void scale(view<Rows> rows, float by) {
    for (size_t i = blockIdx.x; i < rows.size(); i += gridDim.x)
        for (size_t j = threadIdx.x; j < rows[i].size(); j += blockDim.x) rows[i][j] *= by;
}

TEST(ragged_rows_cross_in_one_allocation) {
    Rows rows = ragged(20000), expected = rows;
    for (auto& row : expected)
        for (float& value : row) value *= 2;
    const auto device = cuferry::to_device(rows);
    CHECK(counters().allocations == 1);
    cuferry::launch(scale, {64, 2}, device.view(), 2);
    CHECK(device.to_host() == expected);
    const float* const buffer = rows[5].data();
    device.to_host(rows);
    CHECK(rows == expected && rows[5].data() == buffer);
}

TEST(many_short_strings_beside_a_shared_pointer) {
    std::pair<std::vector<std::string>, std::shared_ptr<std::string>> value{{}, nullptr};
    for (int i = 0; i < 10000; ++i) value.first.push_back(std::string(size_t(i % 40), char('a' + i % 26)));
    for (const bool pointers : {false, true}) {
        if (pointers) value.second = std::make_shared<std::string>("shared");
        auto device = cuferry::to_device(value);
        CHECK(device.to_host().first == value.first);
        value.first[9001].push_back('x');
        THROWS("value.first[9001]: it has", device.update(value));
    }
}

TEST(the_source_may_change_once_the_call_returns) {
    Rows rows = ragged(100);
    const auto device = cuferry::to_device(rows);
    rows = {};
    CHECK(device.to_host() == ragged(100));
}

TEST(empty_values_cross) {
    for (const Rows& rows : {Rows(), Rows(3)}) {
        Rows back = ragged(5);
        cuferry::to_device(rows).to_host(back);
        CHECK(back == rows);
    }
    CHECK(cuferry::to_device(7).to_host() == 7);
    CHECK(cuferry::zeros<int>(0).to_host().empty());
    cuferry::launch(scale, {0, 256}, cuferry::to_device(Rows()), 1);
}

using Mixed =
    std::vector<std::pair<std::array<std::string, 2>, std::optional<std::vector<std::vector<bool>>>>>;

__global__ void edit(view<Mixed> mixed) {
    mixed[0].first[1][0] = 'W';
    (*mixed[0].second)[1][69] = true;
    mixed[1].second = *mixed[2].second;
    mixed[2].second.reset();
}

TEST(standard_containers_nest) {
    const std::vector<std::vector<bool>> flags{{true, false}, std::vector<bool>(70), {}};
    Mixed mixed{{{"a string that is too long to be kept inline", "world"}, flags}, {}, {{"", "x"}, flags}};
    Mixed expected = mixed;
    expected[0].first[1] = "World";
    (*expected[0].second)[1][69] = true;
    expected[1].second.swap(expected[2].second);
    auto device = cuferry::to_device(mixed);
    once(edit, device);
    device.to_host(mixed);
    CHECK(mixed == expected);
}

__global__ void bump(view<std::vector<std::unique_ptr<std::array<int, 2>>>> owned) {
    (*owned[0])[1] += 1;
    owned[1] = owned[2];
    owned[2] = nullptr;
}

TEST(unique_pointers_move_their_targets) {
    std::vector<std::unique_ptr<std::array<int, 2>>> owned(3);
    owned[0].reset(new std::array<int, 2>{1, 2});
    owned[2].reset(new std::array<int, 2>{5, 6});
    auto device = cuferry::to_device(owned);
    once(bump, device);
    device.to_host(owned);
    CHECK((*owned[0])[1] == 3 && (*owned[1])[0] == 5 && !owned[2]);
}

__global__ void add_one(span<int*> numbers) {
    for (int* each : numbers)
        if (each) ++*each;
}

TEST(sharing_is_kept) {
    const auto first = std::make_shared<int>(10);
    std::vector<std::shared_ptr<int>> numbers{first, std::make_shared<int>(20), nullptr, first};
    auto device = cuferry::to_device(numbers);
    once(add_one, device);
    const auto fresh = device.to_host();
    CHECK(*fresh[0] == 12 && *fresh[1] == 21 && !fresh[2] && fresh[0] == fresh[3] &&
          fresh[0].use_count() == 2);
    CHECK(*first == 10);
    device.to_host(numbers);
    CHECK(*first == 12 && numbers[3] == first && first.use_count() == 3);
}

__global__ void rearrange(view<Rows> rows) {
    const span<float> first = rows[0];
    rows[0] = rows[1].subspan(1, 2);
    rows[1] = first;
    rows[2] = first;
}

TEST(a_kernel_may_shorten_and_swap_rows) {
    Rows rows{{1, 2}, {3, 4, 5, 6}, {7}};
    auto device = cuferry::to_device(rows);
    once(rearrange, device);
    device.to_host(rows);
    CHECK(rows == Rows{{4, 5}, {1, 2}, {1, 2}});
}

using Two = std::pair<Rows, std::vector<int>>;

__global__ void corrupt(view<Two> two, int how) {
    two.first[0][0] = -1;
    span<float>& row = two.first[1];
    if (how == 0) row = {row.data(), row.size() + 1};
    if (how == 1) row = {reinterpret_cast<float*>(0xdead0), 1};
    if (how == 2) row = {reinterpret_cast<float*>(two.second.data()), 1};
    if (how == 3) row = {row.data(), ~size_t(0)};
    if (how == 4) row = {reinterpret_cast<float*>(reinterpret_cast<char*>(row.data()) + 2), 1};
    if (how == 5) row = {nullptr, 1};
    if (how == 6) row = {reinterpret_cast<float*>(two.first.data()), 1};
}

TEST(a_wild_span_is_an_error_and_nothing_is_written) {
    const Two original{{{1, 2}, {3, 4, 5, 6}, {7, 8}}, {9, 10}};
    for (int how = 0; how < 7; ++how) {
        Two two = original;
        auto device = cuferry::to_device(two);
        once(corrupt, device, how);
        THROWS("value.first[1]: a kernel left a pointer to", device.to_host(two));
        CHECK(two == original);
    }
}

TEST(update_keeps_the_memory_and_refuses_other_lengths) {
    Rows rows{{1, 2}, {}, {3}};
    auto device = cuferry::to_device(rows);
    const view<Rows> before = device.view();
    rows[2][0] = 30;
    device.update(rows);
    cuferry::launch(scale, {1, 1}, before, 10);
    CHECK(device.to_host() == Rows{{10, 20}, {}, {300}});
    THROWS("value[1]: it has 1 elements, but the device has room for 0",
           device.update(Rows{{1, 2}, {3}, {}}));
    THROWS("value: it has 2 elements", device.update(Rows{{1, 2}, {3}}));
    CHECK(device.to_host() == Rows{{10, 20}, {}, {300}});
}

TEST(a_moved_from_value_is_safe) {
    auto first = cuferry::to_device(Rows{{1}});
    auto second = std::move(first);
    CHECK(!first && first.bytes() == 0 && second);
    THROWS("moved from", first.view());
    THROWS("moved from", first.to_host());
    first = std::move(second);
    CHECK(first.to_host() == Rows{{1}});
}

__global__ void count_up(int* out, int size) {
    for (int i = 0; i < size; ++i) out[i] += i;
}

TEST(every_memory_kind_holds_a_value) {
    for (const auto kind : {cuferry::memory::device, cuferry::memory::managed, cuferry::memory::pinned}) {
        auto rows = cuferry::to_device(Rows{{1}, {2, 3}}, {kind});
        auto numbers = cuferry::zeros<int>(3, {kind});
        if (kind == cuferry::memory::device) THROWS("managed or pinned", rows.host());
        if (kind != cuferry::memory::device) rows.host()[0][0] = 1;
        cuferry::launch(scale, {2, 2}, rows.view(), 3);
        once(count_up, numbers, 3);
        if (kind != cuferry::memory::device) CHECK(rows.host()[1][1] == 9 && numbers.host()[2] == 2);
        CHECK(rows.to_host() == Rows{{3}, {6, 9}} && numbers.to_host() == std::vector<int>{0, 1, 2});
    }
}

TEST(a_span_borrows_a_bare_array) {
    int numbers[3] = {5, 5, 5}, other[3] = {};
    auto device = cuferry::to_device(span<int>(numbers, 3));
    once(count_up, device, 3);
    device.to_host(span<int>(other, 3));
    CHECK(other[2] == 7 && numbers[2] == 5 && device.to_host() == std::vector<int>{5, 6, 7});
    device.to_host(span<int>(numbers, 3));
    CHECK(numbers[2] == 7);
    THROWS("no place", device.to_host(span<int>(other, 2)));
}

TEST(work_is_ordered_across_streams) {
    const cuferry::stream up, compute, down;
    Rows rows = ragged(300), expected = rows;
    for (auto& row : expected)
        for (float& value : row) value *= 16;
    auto device = cuferry::to_device(rows, {cuferry::memory::device, up});
    cuferry::launch(scale, {8, 2, 0, compute}, device, 2);
    cuferry::launch(scale, {8, 2}, device.view(), 2);
    {
        const cuferry::stream brief;
        cuferry::launch(scale, {8, 2, 0, brief}, device.view(brief), 2);
    }
    cuferry::launch(scale, {8, 2, 0, compute}, device.view(compute), 2);
    device.to_host(rows, down);
    CHECK(rows == expected);
}

__global__ void total(span<const int> numbers, int* out) {
    for (int each : numbers) *out += each;
}

TEST(a_dropped_value_outlives_its_kernels) {
    const cuferry::stream side;
    auto out = cuferry::zeros<int>(1);
    const std::vector<int> ones(1000, 1);
    cuferry::launch(total, {1, 1, 0, side}, cuferry::to_device(ones).view(side), out);
    cuferry::launch(total, {1, 1, 0, side}, cuferry::to_device(ones), out);
    cuferry::launch(total, {1, 1, 0, side}, cuferry::to_device(ones, {cuferry::memory::device, side}).view(),
                    out);
    once(total, cuferry::to_device(ones).view(), out);
    CHECK(cuferry::to_device(std::vector<int>(1000, 9)).to_host()[0] == 9 && out.to_host()[0] == 4000);
}

TEST(impossible_requests_are_refused) {
    THROWS("more than any device holds", cuferry::empty<double>(size_t(-1)));
    THROWS("more than any device holds", cuferry::empty<double>(size_t(1) << 40, size_t(1) << 40));
    THROWS("there is no device 99", cuferry::to_device(1, {cuferry::memory::device, nullptr, 99}));
}

TEST(a_failed_call_is_named_with_its_size) {
    THROWS(" of 4398046511616 bytes failed: out of memory", cuferry::empty<int>(size_t(1) << 40));
    THROWS("elements take 4398046511104 bytes", cuferry::empty<int>(size_t(1) << 40));
    THROWS("block (2048, 1, 1)", cuferry::launch(count_up, {1, 2048}, nullptr, 0));
    auto out = cuferry::zeros<int>(2);
    once(count_up, out, 2);
    CHECK(out.to_host()[1] == 1);
}

__global__ void mark(cuferry::matrix<double> m) {
    m(blockIdx.x, threadIdx.x) += 1000 * blockIdx.x + threadIdx.x;
}
__global__ void negate_rows(double** m) { m[blockIdx.x][threadIdx.x] *= -1; }
__global__ void clear_first(double* m) { m[0] = 0; }

TEST(row_tables_cross_contiguous_or_not_and_pitched_or_not) {
    constexpr unsigned height = 500, width = 65;
    for (const bool apart : {false, true})
        for (const cuferry::options& how : {cuferry::options(), pitched()}) {
            std::vector<double> storage(2 * height * width, 0.5);
            std::vector<double*> table(height);
            for (unsigned r = 0; r < height; ++r)
                table[r] = &storage[(apart ? 2 * (height - r) - 1 : r) * width];
            const std::vector<double*> before = table;
            const auto matrix = cuferry::rows(table.data(), height, width);
            auto device = cuferry::to_device(matrix, how);
            CHECK(device.view().pitch() == (how.pitched ? 1024 : 8 * width));
            cuferry::launch(mark, {height, width}, device);
            cuferry::launch(negate_rows, {height, width}, device);
            cuferry::launch(negate_rows, {1, width}, device.row_pointers());
            if (how.pitched) THROWS("pitched", once(clear_first, device));
            device.to_host(matrix);
            CHECK(table == before && table[0][3] == 3.5 && table[height - 1][width - 1] == -499064.5);
            CHECK(std::count(storage.begin(), storage.end(), 0.5) == height * width + 1);
            THROWS("cannot be resized", device.to_host(cuferry::rows(table.data(), height - 1, width)));
            THROWS("another shape", device.update(cuferry::rows(table.data(), how.pitched ? height : width,
                                                                how.pitched ? width + 1 : height)));
            table[3] = nullptr;
            THROWS("row 3 is null", cuferry::to_device(matrix));
        }
}

TEST(zeros_makes_a_pitched_matrix) {
    auto device = cuferry::zeros<double>(2, 3, pitched());
    cuferry::launch(mark, {2, 3}, device);
    double cells[2][3] = {{9, 9, 9}, {9, 9, 9}}, *table[] = {cells[0], cells[1]};
    device.to_host(cuferry::rows(table, 2, 3));
    CHECK(device.view().pitch() == 512 && cells[0][0] == 0 && cells[1][2] == 1002);
}

__global__ void shift(cuferry::columns<Thing> things, size_t* distance) {
    *distance = size_t(reinterpret_cast<char*>(&things[1].at) - reinterpret_cast<char*>(&things[0].at));
    const Thing last = things[things.size() - 1];
    things[0] = last;
    things[1].cells[2] += things[1].at.y;
}

TEST(columns_are_a_struct_of_arrays) {
    std::vector<Thing> things(30001);
    for (size_t i = 0; i < things.size(); ++i) things[i] = {i % 3 == 0, {double(i), 1, 2}, {0.5f, float(i)}};
    auto device = cuferry::to_columns(things);
    auto distance = cuferry::empty<size_t>(1);
    things[2].at.x = 7;
    device.update(things);
    once(shift, device, distance);
    const std::vector<Thing> back = device.to_host();
    CHECK(distance.to_host()[0] == sizeof(float2) && back.size() == things.size());
    CHECK(back[0].cells[0] == 30000 && back[1].cells[2] == 3 && back[2].at.x == 7);
    CHECK(std::equal(back.begin() + 2, back.end(), things.begin() + 2, [](const Thing& a, const Thing& b) {
        return a.solid == b.solid && a.cells[0] == b.cells[0] && a.cells[2] == b.cells[2] && a.at.y == b.at.y;
    }));
    auto blank = cuferry::zeros<cuferry::columns<Thing>>(5);
    once(shift, blank, distance);
    CHECK(blank.to_host().size() == 5 && !blank.to_host()[4].solid);
}
