// What a kernel sees of `std::array`, `std::pair` and `std::optional`, whose own methods are for the host.
#pragma once

#include "../views.h"

namespace cuferry {

template <class T, size_t N>
struct array {
    using value_type = T;

    T stored_[N ? N : 1];

    CUFERRY_HD static constexpr size_t size() { return N; }
    CUFERRY_HD static constexpr bool empty() { return N == 0; }
    CUFERRY_HD constexpr T* data() { return stored_; }
    CUFERRY_HD constexpr const T* data() const { return stored_; }
    CUFERRY_HD constexpr T* begin() { return stored_; }
    CUFERRY_HD constexpr const T* begin() const { return stored_; }
    CUFERRY_HD constexpr T* end() { return stored_ + N; }
    CUFERRY_HD constexpr const T* end() const { return stored_ + N; }
    CUFERRY_HD constexpr T& front() { return stored_[0]; }
    CUFERRY_HD constexpr const T& front() const { return stored_[0]; }
    CUFERRY_HD constexpr T& back() { return stored_[N - 1]; }
    CUFERRY_HD constexpr const T& back() const { return stored_[N - 1]; }
    CUFERRY_HD constexpr T& operator[](size_t i) { return stored_[i]; }
    CUFERRY_HD constexpr const T& operator[](size_t i) const { return stored_[i]; }
};

template <class First, class Second>
struct pair {
    First first;
    Second second;
};

/// A kernel may fill or empty one. The spans and pointers of an empty one are empty and null.
template <class T>
struct optional {
    using value_type = T;

    T value_;
    bool has_value_;

    CUFERRY_HD optional& operator=(const T& value) {
        value_ = value;
        has_value_ = true;
        return *this;
    }
    CUFERRY_HD void reset() { has_value_ = false; }

    CUFERRY_HD bool has_value() const { return has_value_; }
    CUFERRY_HD explicit operator bool() const { return has_value_; }
    CUFERRY_HD T& value() { return value_; }
    CUFERRY_HD const T& value() const { return value_; }
    CUFERRY_HD T value_or(const T& fallback) const { return has_value_ ? value_ : fallback; }
    CUFERRY_HD T& operator*() { return value_; }
    CUFERRY_HD const T& operator*() const { return value_; }
    CUFERRY_HD T* operator->() { return &value_; }
    CUFERRY_HD const T* operator->() const { return &value_; }
};

} // namespace cuferry
