// The rule that stores a vector of structs as a struct of arrays.
#pragma once

#include "containers.h"

namespace cuferry::detail {

/// Stands for a vector where its address is passed, and selects this rule.
template <class Vector>
struct by_column {
    Vector rows;
};

template <class Vector>
struct viewing<by_column<Vector>> : viewed_as<columns<typename Vector::value_type>> {};

template <class S>
struct column_block {
    /// A stride is a multiple of this many rows, which aligns every column for any member.
    static constexpr size_t unit = std::max<size_t>(64, alignof(S));

    static size_t row_bytes() {
        size_t total = 0;
        each_column<S>([&](size_t, size_t size) { total += size; });
        return total;
    }

    /// A block has a kind of its own, so that no span of `S` passes for it.
    static constexpr kind kind_with(decltype(kind::produce) produce) {
        kind made = plain_kind<char>(unit, produce);
        made.signature = signature_of<columns<S>>;
        return made;
    }

    static void survey(planner& plan, const char* origin, const char* host, size_t rows, const kind& type) {
        plan.bytes_of(origin, rows, sizeof(S));
        plan.add_shape(rows, 1);
        plan.add(origin, host, type, round_up(rows, unit) * row_bytes(), role::container);
    }

    static void write(writer& walk, size_t rows, char* view) {
        store(view, columns<S>{walk.next(true).first, rows, round_up(rows, unit), 0});
    }
};

template <class Vector>
struct crossing<by_column<Vector>> : indivisible {
    using S = typename Vector::value_type;
    using block = column_block<S>;

    static const Vector& rows_of(const char* host) { return *reinterpret_cast<const Vector*>(host); }

    static void produce(const run& source, size_t from, size_t bytes, char* out) {
        const Vector& rows = rows_of(source.host);
        std::memset(out, 0, bytes);
        size_t start = 0;
        each_column<S>([&](size_t offset, size_t size) {
            const size_t end = std::min(from + bytes, start + rows.size() * size);
            size_t at = std::max(from, start);
            for (size_t row = (at - start) / size, skip = (at - start) % size; at < end; ++row, skip = 0) {
                const size_t share = std::min(size - skip, end - at);
                std::memcpy(out + (at - from), reinterpret_cast<const char*>(&rows[row]) + offset + skip,
                            share);
                at += share;
            }
            start += round_up(rows.size(), block::unit) * size;
        });
    }

    static const kind& type() {
        static constexpr kind made = block::kind_with(produce);
        return made;
    }

    static void survey(planner& plan, const char* host) {
        block::survey(plan, host, host, rows_of(host).size(), type());
    }
    static void write(writer& walk, const char* host, char* view) {
        block::write(walk, rows_of(host).size(), view);
    }
    static void check(checker& walk, const char* view) {
        const auto from = load<columns<S>>(view);
        if (from.stride_ > run::most_bytes / block::row_bytes() || from.first_ > from.stride_ ||
            from.size_ > from.stride_ - from.first_)
            walk.fail(view, "a kernel left " + std::to_string(from.size_) + " rows in columns that hold " +
                                std::to_string(from.stride_) + ".");
        walk.note_length(from.size_);
        if (from.size_) walk.expect_bytes(view, from.block_, from.stride_ * block::row_bytes(), type());
    }
    static void read(reader& walk, const char* view, char* host) {
        Vector& rows = *reinterpret_cast<Vector*>(host);
        const auto from = load<columns<S>>(view);
        resize_vector(rows, from.size_);
        size_t before = 0;
        each_column<S>([&](size_t offset, size_t size) {
            const char* const column =
                pointer_to(address_of(from.block_) + from.stride_ * before + from.first_ * size);
            walk.fetch_then(column, from.size_ * size, [&rows, offset, size](const char* bytes) {
                parallel_for(rows.size(), size_t(1) << 16, [&](size_t begin, size_t end) {
                    for (size_t row = begin; row < end; ++row)
                        std::memcpy(reinterpret_cast<char*>(&rows[row]) + offset, bytes + row * size, size);
                });
            });
            before += size;
        });
    }
};

} // namespace cuferry::detail
