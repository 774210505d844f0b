// The sources of `empty` and `zeros`, which have sizes but no host elements. Nothing is copied back to them.
#pragma once

#include "columns.h"
#include "matrices.h"

namespace cuferry::detail {

template <class T>
struct blank {
    size_t size;
};

template <class T>
struct blank_matrix {
    size_t rows, cols;
};

struct write_only : indivisible {
    static void check(checker&, const char*) {}
    static void read(reader&, const char*, char*) {}
};

template <class T>
struct viewing<blank<T>> : viewed_as<span<view<T>>> {};

template <class T>
struct crossing<blank<T>> : write_only {
    static_assert(plain<T> || is_refused<T>, "cuferry: empty and zeros make arrays of numbers or plain "
                                             "structs. Build anything else on the host, for to_device.");

    static void survey(planner& plan, const char* host) {
        plan.add(host, nullptr, kind_of<T>(), plan.bytes_of(host, load<size_t>(host), sizeof(T)),
                 role::container);
    }
    static void write(writer& walk, const char* host, char* view) {
        store(view, span<char>(walk.next(true).first, load<size_t>(host)));
    }
};

template <class S>
struct viewing<blank<columns<S>>> : viewed_as<columns<S>> {};

template <class S>
struct crossing<blank<columns<S>>> : write_only {
    static void survey(planner& plan, const char* host) {
        static constexpr kind type = column_block<S>::kind_with(nullptr);
        column_block<S>::survey(plan, host, nullptr, load<size_t>(host), type);
    }
    static void write(writer& walk, const char* host, char* view) {
        column_block<S>::write(walk, load<size_t>(host), view);
    }
};

template <class T>
struct blank_shape {
    using host_type = blank_matrix<T>;
    using element = T;
    static constexpr bool by_row = true, blank = true;

    static size_t rows(const host_type& of) { return of.rows; }
    static size_t cols(const host_type& of) { return of.cols; }
    static const T* line(const host_type&, size_t) { return nullptr; }
    static std::string problem(const host_type&) { return {}; }
};

template <class T>
struct viewing<blank_matrix<T>> : viewed_as<matrix<T>> {};

template <class T>
struct crossing<blank_matrix<T>> : write_only {
    static constexpr auto survey = matrix_crossing<blank_shape<T>>::survey;
    static constexpr auto write = matrix_crossing<blank_shape<T>>::write;
};

} // namespace cuferry::detail
