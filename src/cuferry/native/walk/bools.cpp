#include "walk/node.h"

namespace cuferry::native {

const bool_copier* bool_copier::of(const node& item) {
    const auto holds_bool = [](const member& each) { return each.type->bools && !each.width; };
    const bool is_bool = item.scalar == number::boolean;
    if (!is_bool && std::none_of(item.members.begin(), item.members.end(), holds_bool)) return nullptr;
    auto* const made = new bool_copier;
    auto& limits = made->limits_;
    limits.assign((4096 / item.size + 1) * item.size, is_bool ? 1 : 255);
    for (const member& each : item.members)
        for (size_t at = each.offset; holds_bool(each) && at < limits.size(); at += item.size)
            each.type->bools->fix(reinterpret_cast<char*>(&limits[at]), each.type->size);
    return made;
}

void bool_copier::read(const void* source, size_t from, size_t bytes, char* out) const {
    const auto* in = static_cast<const std::uint8_t*>(source) + from;
    for (size_t at = from % limits_.size(); bytes; at = 0) {
        const size_t now = std::min(bytes, limits_.size() - at);
        const std::uint8_t* const limits = limits_.data() + at;
#pragma GCC ivdep
        for (size_t i = 0; i < now; ++i) out[i] = char(std::min(in[i], limits[i]));
        in += now, out += now, bytes -= now;
    }
}

} // namespace cuferry::native
