// CUFERRY_COLUMNS, which gives `cuferry::columns<S>` its rows.
#pragma once

#include <cstring>

#include "view.h"

namespace cuferry::detail {

/// Hands a row's members their places, in the order in which they are declared.
template <class Q>
struct column_cursor {
    columns<Q> of;
    size_t row, before;

    template <class M>
    CUFERRY_HD const_like<Q, M>& next() {
        before += sizeof(M);
        return of.template column<M>(before - sizeof(M))[row];
    }
};

template <class T>
CUFERRY_HD void copy_member(T& to, const T& from) {
    if constexpr (std::is_array_v<T>)
        for (size_t i = 0; i < std::extent_v<T>; ++i) copy_member(to[i], from[i]);
    else if constexpr (std::is_scalar_v<T>)
        to = from;
    else // A class's own assignment may be for the host only.
        ::memcpy(static_cast<void*>(&to), &from, sizeof(T));
}

template <class S>
struct column_list {
    static_assert(sizeof(S) == 0, "cuferry: columns need a plain struct with no bit-fields. Generate it with "
                                  "cuferry gen, or list its members with CUFERRY_COLUMNS(S, a, b, ...).");
    template <class, class Column>
    static void each(Column&&) {}
};

/// Calls `column(offset, size)` for each member of `S`.
template <class S, class Column>
void each_column(Column&& column) {
    column_list<S>::template each<S>(column);
}

} // namespace cuferry::detail

// Applies a macro to each of up to 256 names. Every rescan takes one more step.
#define CUFERRY_RESCAN1(...) __VA_ARGS__
#define CUFERRY_RESCAN4(...) CUFERRY_RESCAN1(CUFERRY_RESCAN1(CUFERRY_RESCAN1(CUFERRY_RESCAN1(__VA_ARGS__))))
#define CUFERRY_RESCAN16(...) CUFERRY_RESCAN4(CUFERRY_RESCAN4(CUFERRY_RESCAN4(CUFERRY_RESCAN4(__VA_ARGS__))))
#define CUFERRY_RESCAN64(...) CUFERRY_RESCAN16(CUFERRY_RESCAN16(CUFERRY_RESCAN16(__VA_ARGS__)))
#define CUFERRY_RESCAN(...)                                                                                  \
    CUFERRY_RESCAN64(CUFERRY_RESCAN64(CUFERRY_RESCAN64(CUFERRY_RESCAN64(__VA_ARGS__))))
#define CUFERRY_NOTHING(...)
#define CUFERRY_SECOND(first, second, ...) second
#define CUFERRY_PICK(...) CUFERRY_SECOND(__VA_ARGS__)
#define CUFERRY_AT_END() ~, CUFERRY_STOP
#define CUFERRY_STOP() CUFERRY_NOTHING
#define CUFERRY_GO_ON() CUFERRY_STEP
#define CUFERRY_STEP(apply, name, next, ...)                                                                 \
    apply(name) CUFERRY_PICK(CUFERRY_AT_END next, CUFERRY_GO_ON, ~)                                          \
        CUFERRY_NOTHING()()(apply, next, __VA_ARGS__)
#define CUFERRY_FOR_EACH(apply, ...) CUFERRY_RESCAN(CUFERRY_STEP(apply, __VA_ARGS__, (), ~))

#define CUFERRY_COLUMN_REFERENCE(name)                                                                       \
    ::cuferry::detail::const_like<Qualified_, decltype(Struct_::name)>& name =                               \
        cursor_.template next<decltype(Struct_::name)>();
#define CUFERRY_COLUMN_READ(name) ::cuferry::detail::copy_member(value_.name, this->name);
#define CUFERRY_COLUMN_WRITE(name) ::cuferry::detail::copy_member(this->name, value_.name);
#define CUFERRY_COLUMN_PLACE(name) column_(offsetof(Struct_, name), sizeof(Struct_::name));

/// Lets a plain struct be stored as a struct of arrays. Name all its members in order, at global scope.
#define CUFERRY_COLUMNS(S, ...)                                                                              \
    template <>                                                                                              \
    struct cuferry::detail::column_list<S> {                                                                 \
        template <class Struct_, class Column_>                                                              \
        static void each(Column_&& column_) {                                                                \
            CUFERRY_FOR_EACH(CUFERRY_COLUMN_PLACE, __VA_ARGS__)                                              \
        }                                                                                                    \
    };                                                                                                       \
    template <class Qualified_>                                                                              \
    struct cuferry::column_row<S, Qualified_> {                                                              \
        using Struct_ = std::remove_const_t<Qualified_>;                                                     \
        ::cuferry::detail::column_cursor<Qualified_> cursor_;                                                \
        CUFERRY_FOR_EACH(CUFERRY_COLUMN_REFERENCE, __VA_ARGS__)                                              \
                                                                                                             \
        CUFERRY_HD column_row(const ::cuferry::columns<Qualified_>& of_, ::cuferry::size_t row_)             \
            : cursor_{of_, row_, 0} {}                                                                       \
        column_row(const column_row&) = default;                                                             \
        CUFERRY_HD operator Struct_() const {                                                                \
            Struct_ value_;                                                                                  \
            CUFERRY_FOR_EACH(CUFERRY_COLUMN_READ, __VA_ARGS__)                                               \
            return value_;                                                                                   \
        }                                                                                                    \
        CUFERRY_HD const column_row& operator=(const Struct_& value_) const {                                \
            CUFERRY_FOR_EACH(CUFERRY_COLUMN_WRITE, __VA_ARGS__)                                              \
            return *this;                                                                                    \
        }                                                                                                    \
        CUFERRY_HD const column_row& operator=(const column_row& other_) const {                             \
            return *this = Struct_(other_);                                                                  \
        }                                                                                                    \
    };
