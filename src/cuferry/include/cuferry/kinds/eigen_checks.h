// Checked mode for Eigen's views. Eigen's own check is an `assert`, which ends a GPU's use.
#pragma once

#ifdef CUFERRY_CHECKED

namespace cuferry::detail {

template <class Dense, class View>
CUFERRY_HD void require_element(const Dense& of, const View* view, Eigen::Index i) {
    CUFERRY_REQUIRE(size_t(i) < size_t(of.size()), element, i, of.size(), 0, of.data(), view);
}

template <class Dense, class View>
CUFERRY_HD void require_element(const Dense& of, const View* view, Eigen::Index r, Eigen::Index c) {
    CUFERRY_REQUIRE(size_t(r) < size_t(of.rows()), row, r, of.rows(), 0, of.data(), view);
    CUFERRY_REQUIRE(size_t(c) < size_t(of.cols()), column, c, of.cols(), 0, of.data(), view);
}

/// Blames the first index of `other` that `of` lacks. A row vector may be assigned to a column vector.
template <class Dense, class View, class Other>
CUFERRY_HD void require_extents(const Dense& of, const View* view, const Other& other) {
    const void* data = nullptr;
    if constexpr ((int(Dense::Flags) & int(Eigen::DirectAccessBit)) != 0) data = of.derived().data();
    if constexpr (bool(Dense::IsVectorAtCompileTime) && bool(Other::IsVectorAtCompileTime)) {
        CUFERRY_REQUIRE(other.size() <= of.size(), element, of.size(), of.size(), 0, data, view);
    } else {
        CUFERRY_REQUIRE(other.rows() <= of.rows(), row, of.rows(), of.rows(), 0, data, view);
        CUFERRY_REQUIRE(other.cols() <= of.cols(), column, of.cols(), of.cols(), 0, data, view);
    }
}

/// `other` may be any expression, so it is reported as a copy of a span would be.
template <class Dense, class View, class Other>
CUFERRY_HD void require_same_shape(const Dense& of, const View* view, const Other& other) {
    require_extents(of, view, other);
    require_extents(other, static_cast<const span<char>*>(nullptr), of);
}

template <class Dense>
constexpr bool is_eigen_array =
    std::is_base_of_v<Eigen::ArrayBase<typename Dense::PlainObject>, typename Dense::PlainObject>;

} // namespace cuferry::detail

// clang-format off
#define CUFERRY_BY_INDEX(Base, view, qualifier, name)                                                        \
    CUFERRY_HD decltype(auto) name(Eigen::Index i) qualifier {                                               \
        return ::cuferry::detail::require_element(*this, view, i), Base::name(i);                            \
    }
#define CUFERRY_BY_INDICES(Base, view, qualifier, name)                                                      \
    CUFERRY_BY_INDEX(Base, view, qualifier, name)                                                            \
    CUFERRY_HD decltype(auto) name(Eigen::Index r, Eigen::Index c) qualifier {                               \
        return ::cuferry::detail::require_element(*this, view, r, c), Base::name(r, c);                      \
    }
#define CUFERRY_COEFFICIENTS(Base, view, qualifier)                                                          \
    CUFERRY_BY_INDEX(Base, view, qualifier, operator[])                                                      \
    CUFERRY_BY_INDICES(Base, view, qualifier, operator())                                                    \
    CUFERRY_BY_INDICES(Base, view, qualifier, coeff)                                                         \
    CUFERRY_BY_INDICES(Base, view, qualifier, coeffRef)                                                      \
    CUFERRY_HD decltype(auto) x() qualifier { return (*this)[0]; }                                           \
    CUFERRY_HD decltype(auto) y() qualifier { return (*this)[1]; }                                           \
    CUFERRY_HD decltype(auto) z() qualifier { return (*this)[2]; }                                           \
    CUFERRY_HD decltype(auto) w() qualifier { return (*this)[3]; }

/// Scalars are left to the overloads of `Base`.
#define CUFERRY_ASSIGNMENT(Base, view, name, is_elementwise)                                                 \
    template <class Other, int = Other::IsVectorAtCompileTime>                                               \
    CUFERRY_HD auto& name(const Other& other) {                                                              \
        if constexpr (is_elementwise) ::cuferry::detail::require_same_shape(*this, view, other);             \
        return Base::name(other), *this;                                                                     \
    }

/// The class adds its own copy assignment, and `using Base::operator=`.
#define CUFERRY_CHECKED_MEMBERS(Base, view)                                                                  \
    using Base::operator();                                                                                  \
    using Base::operator+=;                                                                                  \
    using Base::operator-=;                                                                                  \
    using Base::operator*=;                                                                                  \
    using Base::operator/=;                                                                                  \
    CUFERRY_COEFFICIENTS(Base, view, )                                                                       \
    CUFERRY_COEFFICIENTS(Base, view, const)                                                                  \
    CUFERRY_ASSIGNMENT(Base, view, operator=, true)                                                          \
    CUFERRY_ASSIGNMENT(Base, view, operator+=, true)                                                         \
    CUFERRY_ASSIGNMENT(Base, view, operator-=, true)                                                         \
    CUFERRY_ASSIGNMENT(Base, view, operator*=, ::cuferry::detail::is_eigen_array<Base>)                      \
    CUFERRY_ASSIGNMENT(Base, view, operator/=, true)                                                         \
    template <class Other>                                                                                   \
    CUFERRY_HD void swap(Other&& other) {                                                                    \
        ::cuferry::detail::require_same_shape(*this, view, other), Base::swap(other);                        \
    }
// clang-format on

namespace cuferry::detail {

template <class Map>
struct checked_map : Map {
    CUFERRY_HD checked_map(const Map& of) : Map(of) {}
    checked_map(const checked_map&) = default;

    CUFERRY_CHECKED_MEMBERS(Map, this)

    using Map::operator=;
    CUFERRY_HD checked_map& operator=(const Map& other) {
        return require_same_shape(*this, this, other), Map::operator=(other), *this;
    }
    CUFERRY_HD checked_map& operator=(const checked_map& other) {
        return *this = static_cast<const Map&>(other);
    }
};

} // namespace cuferry::detail

#else

#define CUFERRY_CHECKED_MEMBERS(Base, view)

namespace cuferry::detail {

template <class Map>
using checked_map = Map;

} // namespace cuferry::detail

#endif
