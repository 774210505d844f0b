// How each type crosses. A rule has one function for each of the four walks, and all four must meet the
// type's containers and pointers in the same order. This file has the frame, and the types that hold their
// parts by value.
#pragma once

#include "members.h"
#include "reader.h"

namespace cuferry::detail {

template <class T, class = void>
struct crossing;

template <size_t Bytes>
struct bytewise {
    static void survey(planner&, const char*) {}
    static void write(writer&, const char* host, char* view) { std::memcpy(view, host, Bytes); }
    static void check(checker&, const char*) {}
    static void read(reader&, const char* view, char* host) { std::memcpy(host, view, Bytes); }
};

template <class T>
using rule = std::conditional_t<plain<T>, bytewise<sizeof(T)>, crossing<std::remove_cv_t<T>>>;

/// The base of a rule for a type that nothing can point into.
struct indivisible {
    static std::optional<part> part_at(size_t, side) { return {}; }
};

template <class T>
constexpr spot sizes_of{sizeof(T), sizeof(member_view<T>)};

template <class T>
struct repeated {
    static constexpr spot size = sizes_of<T>;

    static void survey(planner& plan, const char* host, size_t count) {
        for (size_t i = 0; i < count; ++i) rule<T>::survey(plan, host + i * size.host);
    }
    static void write(writer& walk, const char* host, char* view, size_t count) {
        for (size_t i = 0; i < count; ++i) rule<T>::write(walk, host + i * size.host, view + i * size.view);
    }
    static void check(checker& walk, const char* view, size_t count) {
        for (size_t i = 0; i < count; ++i) rule<T>::check(walk, view + i * size.view);
    }
    static void read(reader& walk, const char* view, char* host, size_t count) {
        for (size_t i = 0; i < count; ++i) rule<T>::read(walk, view + i * size.view, host + i * size.host);
    }
};

template <class T, class = void>
constexpr decltype(kind::list_leaves) leaf_lister = nullptr;
template <class T>
constexpr decltype(kind::list_leaves) leaf_lister<T, std::enable_if_t<crossing<T>::is_one_leaf>> =
    crossing<T>::list_leaves;

template <class T>
constexpr kind plain_kind(size_t align = alignof(T), decltype(kind::produce) produce = nullptr) {
    return {signature_of<T>,
            {sizeof(T), sizeof(T)},
            align,
            true,
            !std::is_scalar_v<T>,
            nullptr,
            nullptr,
            nullptr,
            nullptr,
            nullptr,
            nullptr,
            produce};
}

template <class T>
const kind& kind_of() {
    if constexpr (!std::is_same_v<T, std::remove_cv_t<T>>) {
        return kind_of<std::remove_cv_t<T>>();
    } else if constexpr (plain<T>) {
        static constexpr kind made = plain_kind<T>();
        return made;
    } else {
        using walks = repeated<T>;
        static constexpr kind made{
            signature_of<T>, sizes_of<T>,  alignof(view<T>), false,       true,
            walks::survey,   walks::write, walks::check,     walks::read, crossing<T>::part_at,
            leaf_lister<T>,  nullptr};
        return made;
    }
}

/// Calls `make` with the arguments for a `T` that is about to be overwritten.
template <class T, class Make>
void construct(Make&& make) {
    if constexpr (std::is_default_constructible_v<T>) {
        make();
    } else if constexpr (plain<T> && std::is_copy_constructible_v<T>) {
        alignas(T) static const char zeros[sizeof(T)] = {};
        make(*static_cast<const T*>(static_cast<const void*>(zeros)));
    } else {
        throw error("copying back needs a new " + kind_of<T>().name() +
                    ", which has no default constructor. Add one, or copy back into a value that has room.");
    }
}

template <class T, size_t N>
struct array_crossing {
    static void survey(planner& plan, const char* host) { repeated<T>::survey(plan, host, N); }
    static void write(writer& walk, const char* host, char* view) { repeated<T>::write(walk, host, view, N); }
    static void check(checker& walk, const char* view) { repeated<T>::check(walk, view, N); }
    static void read(reader& walk, const char* view, char* host) { repeated<T>::read(walk, view, host, N); }
    static std::optional<part> part_at(size_t, side) { return part{nullptr, {}, &kind_of<T>(), N, true}; }
};

template <class T, size_t N>
struct crossing<T[N]> : array_crossing<T, N> {};
template <class T, size_t N>
struct crossing<std::array<T, N>> : array_crossing<T, N> {};

template <class T>
struct crossing<std::optional<T>> {
    using host_type = std::optional<T>;
    static constexpr size_t flag = sizes_of<T>.view;

    static const char* value_in(const char* host) {
        const host_type& from = *reinterpret_cast<const host_type*>(host);
        return from ? reinterpret_cast<const char*>(std::addressof(*from)) : nullptr;
    }

    static void survey(planner& plan, const char* host) {
        if (const char* value = value_in(host)) rule<T>::survey(plan, value);
    }
    static void write(writer& walk, const char* host, char* view) {
        if (const char* value = value_in(host)) rule<T>::write(walk, value, view), view[flag] = 1;
    }
    static void check(checker& walk, const char* view) {
        if (view[flag]) rule<T>::check(walk, view);
    }
    static void read(reader& walk, const char* view, char* host) {
        host_type& to = *reinterpret_cast<host_type*>(host);
        if (!view[flag]) return to.reset();
        if (!to) construct<T>([&](const auto&... from) { to.emplace(from...); });
        rule<T>::read(walk, view, const_cast<char*>(value_in(host)));
    }
    /// Every standard library keeps the value at the start.
    static std::optional<part> part_at(size_t, side) { return part{nullptr, {}, &kind_of<T>(), 1, false}; }
};

} // namespace cuferry::detail
