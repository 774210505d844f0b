// A matrix that the host reaches through a `T**`. The view is a matrix.
#if defined(CUFERRY_RULES)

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

} // namespace cuferry

namespace cuferry::detail {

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

template <class T>
struct held<row_table<T>> : viewing<row_table<T>> {};
template <class T>
constexpr bool is_borrowed<row_table<T>> = !std::is_const_v<T>;

} // namespace cuferry::detail

#endif
