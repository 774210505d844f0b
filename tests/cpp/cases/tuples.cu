#include "testing.h"

namespace tuples {

struct Nothing {};
struct Alike {
    char a;
    double b;
    short c;
};

} // namespace tuples

CUFERRY_PLAIN(tuples::Nothing)

namespace tuples {

using Three = cuferry::tuple<char, double, short>;
static_assert(sizeof(Three) == sizeof(Alike) && alignof(Three) == alignof(Alike));
static_assert(offsetof(Three, item1) == offsetof(Alike, b) && offsetof(Three, item2) == offsetof(Alike, c));
static_assert(std::is_same_v<cuferry::view<std::tuple<char, double, short>>, Three>);

using Entries = std::vector<std::tuple<char, std::vector<int>, Nothing, std::tuple<double, std::string>>>;

__global__ void edit(cuferry::view<Entries> entries, size_t kept) {
    auto& [tag, numbers, nothing, inner] = entries[1];
    tag += 1;
    numbers = {numbers.data(), kept};
    cuferry::get<0>(inner) += double(sizeof nothing * cuferry::get<1>(inner).size());
}

TEST(a_tuple_crosses_member_by_member) {
    const Entries entries{{'a', {1}, {}, {1.5, ""}}, {'b', {2, 3}, {}, {2.5, "abc"}}};
    auto device = cuferry::to_device(entries);
    once(edit, device, 1);
    const Entries back = device.to_host();
    CHECK(std::get<0>(back[0]) == 'a' && std::get<3>(back[0]) == std::get<3>(entries[0]));
    CHECK(std::get<0>(back[1]) == 'c' && std::get<1>(back[1]) == std::vector<int>{2});
    CHECK(std::get<3>(back[1]) == std::tuple(5.5, "abc"));
    once(edit, device, 9);
    THROWS("value[1].item1: a kernel left a pointer to 9", device.to_host());
}

} // namespace tuples
