// NumPy, and a kernel's memset, can leave any byte in a bool. C++ counts on 0 or 1, so no other crosses.
#pragma once

#include <cuferry/engine/pieces.h>

#include <vector>

#include "bindings/python.h"

namespace cuferry::native {

struct node;

/// Copies items of one type, and writes each true bool among them as 1.
class bool_copier final : public converter {
public:
    /// Null if the item holds no bool. Like a node, it is never destroyed.
    static const bool_copier* of(const node& item);

    void read(const void* source, size_t from, size_t bytes, char* out) const override;
    void fix(char* items, size_t bytes) const { read(items, 0, bytes, items); }

private:
    /// The largest value of each byte, for a whole number of items.
    std::vector<std::uint8_t> limits_;
};

} // namespace cuferry::native
