// Which objects, or places, a walk has met as which type.
#pragma once

#include <cuferry/engine/sparse_index.h>

#include "image/layout.h"

namespace cuferry::native {

/// Each entry is 0 until it is set, and its reference stays valid.
class identities {
public:
    [[gnu::always_inline]] std::uint32_t& of(const node& type, PyObject* object) {
        constexpr size_t smallest_object = 32;
        return index(type)[address_of(object) / smallest_object];
    }

    std::uint32_t& at(const node& type, size_t offset) { return index(type)[offset / type.size]; }

private:
    [[gnu::always_inline]] sparse_index& index(const node& type) {
        return recent_type_ == &type ? *recent_ : find(type);
    }

    [[gnu::noinline]] sparse_index& find(const node& type) {
        auto found = std::find_if(all_.begin(), all_.end(), [&](auto& each) { return each.first == &type; });
        if (found == all_.end()) found = all_.emplace(all_.end(), &type, std::make_unique<sparse_index>());
        recent_type_ = &type;
        return *(recent_ = found->second.get());
    }

    std::vector<std::pair<const node*, std::unique_ptr<sparse_index>>> all_;
    const node* recent_type_ = nullptr;
    sparse_index* recent_ = nullptr;
};

} // namespace cuferry::native
