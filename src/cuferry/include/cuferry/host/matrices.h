// The rule for matrices, and `cuferry::rows`.
#pragma once

#include "crossing.h"

namespace cuferry {

/// A matrix that is reached through a table of row pointers. It owns nothing.
template <class T>
struct row_table {
    T* const* table;
    size_t rows, cols;
};

/// A `T**` matrix as the source or destination of a copy. Its rows may lie anywhere.
template <class T>
row_table<T> rows(T* const* table, size_t rows, size_t cols) {
    return {table, rows, cols};
}

namespace detail {

/// A matrix is stored as lines: its rows or its columns. `Shape` gives `host_type`, `element`, `by_row`,
/// `rows(m)`, `cols(m)`, `line(m, i)`, `dense(m)` (its elements, or null if its lines lie apart),
/// `problem(m)` (why it cannot be used), `fits(rows, cols)` and `resize(m, rows, cols)`.
template <class Shape>
struct matrix_crossing : indivisible {
    using host_type = typename Shape::host_type;
    using T = typename Shape::element;
    static_assert(plain<T>, "cuferry: the elements of a matrix must be numbers or plain structs.");

    /// A matrix in the terms of the host's order.
    struct lines {
        size_t count, length, stride, step;

        static lines of(const host_type& host, bool pitched) {
            const size_t rows = Shape::rows(host), cols = Shape::cols(host);
            const size_t length = Shape::by_row ? cols : rows, bytes = length * sizeof(T);
            return {Shape::by_row ? rows : cols, length, pitched ? round_up(bytes, pitch_unit) : bytes,
                    sizeof(T)};
        }
        static lines of(const matrix<char>& view) {
            return Shape::by_row ? lines{view.rows_, view.cols_, view.row_stride_, view.col_stride_}
                                 : lines{view.cols_, view.rows_, view.col_stride_, view.row_stride_};
        }
        bool empty() const { return !count || !length; }
        bool dense() const { return step == sizeof(T) && stride == length * sizeof(T); }
        size_t extent() const { return (count - 1) * stride + (length - 1) * step + sizeof(T); }
    };

    static void produce(const run& source, size_t from, size_t bytes, char* out) {
        const host_type& host = *reinterpret_cast<const host_type*>(source.host);
        const lines shape = lines::of(host, false);
        const size_t pitch = source.bytes / shape.count;
        for (size_t line = from / pitch, at = from % pitch; bytes; ++line, at = 0) {
            const size_t share = std::min(bytes, pitch - at);
            const size_t used = at < shape.stride ? std::min(share, shape.stride - at) : 0;
            if (used) std::memcpy(out, reinterpret_cast<const char*>(Shape::line(host, line)) + at, used);
            std::memset(out + used, 0, share - used);
            out += share;
            bytes -= share;
        }
    }

    static void survey(planner& plan, const char* host) {
        static constexpr kind gathered = plain_kind<T>(alignof(T), produce);
        static constexpr kind pitched = plain_kind<T>(pitch_unit, produce);
        const host_type& from = *reinterpret_cast<const host_type*>(host);
        const lines shape = lines::of(from, plan.pitched);
        plan.bytes_of(host, shape.length, sizeof(T));
        const size_t bytes = plan.bytes_of(host, shape.count, shape.stride);
        if (const std::string problem = Shape::problem(from); !problem.empty()) plan.fail(host, problem);
        plan.add_shape(shape.count, shape.length);
        if constexpr (Shape::blank)
            plan.add(host, nullptr, pitched, bytes, role::container);
        else if (const T* const elements = plan.pitched ? nullptr : Shape::dense(from))
            plan.add(host, elements, kind_of<T>(), bytes, role::container);
        else
            plan.add(host, host, plan.pitched ? pitched : gathered, bytes, role::container);
    }

    static void write(writer& walk, const char* host, char* view) {
        const lines shape = lines::of(*reinterpret_cast<const host_type*>(host), walk.pitched);
        char* const first = walk.next(true).first;
        store(view, Shape::by_row ? matrix<char>{first, shape.count, shape.length, shape.stride, shape.step}
                                  : matrix<char>{first, shape.length, shape.count, shape.step, shape.stride});
    }

    static void check(checker& walk, const char* view) {
        const auto from = load<matrix<char>>(view);
        const lines shape = lines::of(from);
        const auto apart = [](size_t outer, size_t outer_count, size_t inner, size_t inner_count) {
            return inner == sizeof(T) && inner_count <= outer / sizeof(T) && outer % alignof(T) == 0 &&
                   outer_count <= run::most_bytes / outer;
        };
        const bool sound = shape.empty() ? std::max(shape.count, shape.length) <= run::most_bytes
                                         : apart(shape.stride, shape.count, shape.step, shape.length) ||
                                               apart(shape.step, shape.length, shape.stride, shape.count);
        if (!sound || !Shape::fits(from.rows_, from.cols_))
            walk.fail(view, "the matrix is " + std::to_string(from.rows_) + " by " +
                                std::to_string(from.cols_) + " with strides of " +
                                std::to_string(from.row_stride_) + " and " +
                                std::to_string(from.col_stride_) + " bytes, which the host's cannot be.");
        walk.note_length(shape.count), walk.note_length(shape.length);
        if (shape.empty()) return;
        if (Shape::addressable && shape.dense())
            walk.expect_owned(view, from.data_, shape.count * shape.length, kind_of<T>(), false);
        else
            walk.expect_bytes(view, from.data_, shape.extent(), kind_of<T>());
    }

    static void read(reader& walk, const char* view, char* host) {
        host_type& to = *reinterpret_cast<host_type*>(host);
        const auto from = load<matrix<char>>(view);
        const lines shape = lines::of(from);
        Shape::resize(to, from.rows_, from.cols_);
        const auto line = [&to](size_t i) {
            return reinterpret_cast<char*>(const_cast<T*>(Shape::line(to, i)));
        };
        if (shape.empty()) return;
        if (Shape::addressable && shape.dense()) return walk.place(line(0));
        if (shape.step == sizeof(T)) {
            for (size_t i = 0; i < shape.count; ++i)
                walk.fetch(from.data_ + i * shape.stride, shape.length * sizeof(T), line(i));
            return;
        }
        walk.fetch_then(from.data_, shape.extent(), [line, shape](const char* bytes) {
            for (size_t i = 0; i < shape.count; ++i)
                for (size_t j = 0; j < shape.length; ++j)
                    std::memcpy(line(i) + j * sizeof(T), bytes + i * shape.stride + j * shape.step,
                                sizeof(T));
        });
    }
};

template <class T>
struct table_shape {
    using host_type = row_table<T>;
    using element = std::remove_const_t<T>;
    static constexpr bool by_row = true, addressable = false, blank = false;

    static size_t rows(const host_type& of) { return of.rows; }
    static size_t cols(const host_type& of) { return of.cols; }
    static const element* line(const host_type& of, size_t row) { return of.table[row]; }
    static bool fits(size_t, size_t) { return true; }

    static const element* dense(const host_type& of) {
        if (!of.rows || !of.cols) return nullptr;
        for (size_t row = 1; row < of.rows; ++row)
            if (of.table[row] != of.table[row - 1] + of.cols) return nullptr;
        return of.table[0];
    }

    static std::string problem(const host_type& of) {
        if (!of.rows || !of.cols) return {};
        if (!of.table) return "the table of rows is null.";
        for (size_t row = 0; row < of.rows; ++row)
            if (!of.table[row]) return "row " + std::to_string(row) + " is null.";
        return {};
    }

    /// A table is always the root, so nothing has been written when this refuses.
    static void resize(const host_type& of, size_t rows, size_t cols) {
        if (of.rows != rows || of.cols != cols)
            throw error("value: the matrix is " + std::to_string(rows) + " by " + std::to_string(cols) +
                        ", but the destination is " + std::to_string(of.rows) + " by " +
                        std::to_string(of.cols) + ". A table of rows cannot be resized.");
        if (const std::string found = problem(of); !found.empty()) throw error("value: " + found);
    }
};

template <class T>
struct viewing<row_table<T>> : viewed_as<matrix<std::remove_const_t<T>>> {};
template <class T>
struct crossing<row_table<T>> : matrix_crossing<table_shape<T>> {
    /// Rows that overlap on the host are separate on the device, so they come back only if they agree.
    static void read(reader& walk, const char* view, char* host) {
        const auto to = load<row_table<std::remove_const_t<T>>>(host);
        const auto from = load<matrix<char>>(view);
        table_shape<T>::resize(load<row_table<T>>(host), from.rows_, from.cols_);
        std::vector<std::pair<address, size_t>> starts;
        for (size_t row = 0; row < to.rows && to.cols; ++row)
            starts.emplace_back(address_of(to.table[row]), row);
        if (!std::is_sorted(starts.begin(), starts.end())) std::sort(starts.begin(), starts.end());
        const size_t bytes = to.cols * sizeof(T);
        const auto overlap = [bytes](const auto& a, const auto& b) { return b.first - a.first < bytes; };
        if (std::adjacent_find(starts.begin(), starts.end(), overlap) == starts.end())
            return crossing::matrix_crossing::read(walk, view, host);

        walk.fetch_then(from.data_, crossing::lines::of(from).extent(), [=](const char* fetched) {
            std::string dense(to.rows * bytes, 0);
            for (size_t i = 0; i < to.rows * to.cols; ++i)
                std::memcpy(&dense[i * sizeof(T)],
                            fetched + i / to.cols * from.row_stride_ + i % to.cols * from.col_stride_,
                            sizeof(T));
            for (size_t i = 1; i < starts.size(); ++i) {
                const size_t a = starts[i - 1].second, b = starts[i].second,
                             shift = starts[i].first - starts[i - 1].first;
                if (shift < bytes &&
                    std::memcmp(&dense[a * bytes + shift], &dense[b * bytes], bytes - shift) != 0)
                    throw error("value: rows " + std::to_string(a) + " and " + std::to_string(b) +
                                " share memory in the destination, but differ on the device. Give each row "
                                "memory of its own. Nothing was copied back.");
            }
            for (size_t row = 0; row < to.rows; ++row) std::memcpy(to.table[row], &dense[row * bytes], bytes);
        });
    }
};

} // namespace detail
} // namespace cuferry
