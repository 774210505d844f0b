// Eigen's dense types. The bytes of their views are those of `span` and `matrix`, so that a kernel can also
// be launched from Python.
#pragma once

#include <Eigen/Core>

#include "../cuferry.h"
#include "eigen_checks.h"

namespace cuferry {

template <class M>
struct eigen_view;

namespace detail {

template <class M>
constexpr bool is_dynamic_eigen = false;
template <class T, int Rows, int Cols, int... Rest>
constexpr bool is_dynamic_eigen<Eigen::Matrix<T, Rows, Cols, Rest...>> =
    Rows == Eigen::Dynamic || Cols == Eigen::Dynamic;
template <class T, int Rows, int Cols, int... Rest>
constexpr bool is_dynamic_eigen<Eigen::Array<T, Rows, Cols, Rest...>> =
    Rows == Eigen::Dynamic || Cols == Eigen::Dynamic;

/// `M` may be const. A matrix has both strides at run time, so it is right in either order, pitched or not.
template <class M, bool = M::IsVectorAtCompileTime>
struct eigen_storage {
    using type = span<const_like<M, typename M::Scalar>>;
    using map = Eigen::Map<M>;

    CUFERRY_HD static map map_of(const type& of) { return map(of.data_, Eigen::Index(of.size_)); }
};

template <class M>
struct eigen_storage<M, false> {
    using type = matrix<const_like<M, typename M::Scalar>>;
    using strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
    using map = Eigen::Map<M, Eigen::Unaligned, strides>;

    CUFERRY_HD static map map_of(const type& of) {
        const auto row = Eigen::Index(of.row_stride_ / sizeof *of.data_);
        const auto col = Eigen::Index(of.col_stride_ / sizeof *of.data_);
        return map(of.data_, Eigen::Index(of.rows_), Eigen::Index(of.cols_),
                   M::IsRowMajor ? strides(row, col) : strides(col, row));
    }
};

template <class M>
using eigen_map = typename eigen_storage<M>::map;

} // namespace detail
} // namespace cuferry

namespace Eigen::internal {

template <class M>
struct traits<cuferry::eigen_view<M>> : traits<cuferry::detail::eigen_map<M>> {};

template <class M>
struct evaluator<cuferry::eigen_view<M>> : evaluator<cuferry::detail::eigen_map<M>> {
    using XprType = cuferry::eigen_view<M>;

    CUFERRY_HD explicit evaluator(const XprType& of) : evaluator<cuferry::detail::eigen_map<M>>(of.map()) {}
};

} // namespace Eigen::internal

namespace cuferry {

/// The view of a dynamic vector or matrix, which works in Eigen expressions as a Map does. Like a Map's, its
/// assignment copies elements.
template <class M>
struct eigen_view : Eigen::internal::dense_xpr_base<eigen_view<M>>::type {
    using Base = typename Eigen::internal::dense_xpr_base<eigen_view>::type;
    EIGEN_DENSE_PUBLIC_INTERFACE(eigen_view)
    using stored_type = typename detail::eigen_storage<M>::type;

    stored_type stored_;

    eigen_view() = default;
    eigen_view(const eigen_view&) = default;
    CUFERRY_HD eigen_view(const stored_type& stored) : stored_(stored) {}
    template <class N, class = std::enable_if_t<std::is_same_v<const N, M>>>
    CUFERRY_HD eigen_view(const eigen_view<N>& other) : stored_(other.stored_) {}

    CUFERRY_CHECKED_MEMBERS(Base, &stored_)

    using Base::operator=;
    CUFERRY_HD eigen_view& operator=(const eigen_view& other) { return map() = other.map(), *this; }

    CUFERRY_HD detail::checked_map<detail::eigen_map<M>> map() const {
        return detail::eigen_storage<M>::map_of(stored_);
    }
    CUFERRY_HD operator detail::eigen_map<M>() const { return map(); }
    CUFERRY_HD operator stored_type() const { return stored_; }

    CUFERRY_HD Eigen::Index rows() const { return map().rows(); }
    CUFERRY_HD Eigen::Index cols() const { return map().cols(); }
    CUFERRY_HD Eigen::Index innerStride() const { return map().innerStride(); }
    CUFERRY_HD Eigen::Index outerStride() const { return map().outerStride(); }
    CUFERRY_HD auto* data() const { return stored_.data_; }
};

/// The view of a `std::vector` of dynamic vectors or matrices. Each element is an `Eigen::Map`, by value.
template <class M>
struct eigen_span {
    using value_type = detail::checked_map<detail::eigen_map<M>>;
    using element = typename detail::eigen_storage<std::remove_const_t<M>>::type;

    struct iterator {
        const element* at_;

        CUFERRY_HD value_type operator*() const { return detail::eigen_storage<M>::map_of(*at_); }
        CUFERRY_HD iterator& operator++() { return ++at_, *this; }
        CUFERRY_HD bool operator==(const iterator& other) const { return at_ == other.at_; }
        CUFERRY_HD bool operator!=(const iterator& other) const { return at_ != other.at_; }
    };

    span<detail::const_like<M, element>> stored_;

    template <class N = M>
    CUFERRY_HD operator eigen_span<const N>() const {
        return {stored_};
    }

    CUFERRY_HD size_t size() const { return stored_.size(); }
    CUFERRY_HD bool empty() const { return stored_.empty(); }
    CUFERRY_HD value_type operator[](size_t i) const { return *iterator{&stored_[i]}; }
    CUFERRY_HD value_type front() const { return (*this)[0]; }
    CUFERRY_HD value_type back() const { return (*this)[size() - 1]; }
    CUFERRY_HD iterator begin() const { return {stored_.begin()}; }
    CUFERRY_HD iterator end() const { return {stored_.end()}; }
    CUFERRY_HD eigen_span first(size_t count) const { return {stored_.first(count)}; }

    /// The pointers and extents, to reorder or shorten elements. Assigning Maps would copy numbers instead.
    CUFERRY_HD auto spans() const { return stored_; }
};

namespace detail {

template <class M>
struct viewing<M, std::enable_if_t<is_dynamic_eigen<M>>> : viewed_as<eigen_view<M>> {};
template <class M>
struct run_viewing<M, std::enable_if_t<is_dynamic_eigen<M>>> : viewed_as<eigen_span<M>> {};

template <class M>
struct read_only<eigen_view<M>> : viewed_as<eigen_view<const M>> {};
template <class M>
struct read_only<eigen_span<M>> : viewed_as<eigen_span<const M>> {};
template <class M>
struct stored<eigen_view<M>> : viewed_as<typename eigen_storage<M>::type> {};

template <class T, int Rows, int Cols, int... Rest>
struct is_plain<Eigen::Matrix<T, Rows, Cols, Rest...>>
    : std::bool_constant<Rows >= 0 && Cols >= 0 && plain<T>> {};
template <class T, int Rows, int Cols, int... Rest>
struct is_plain<Eigen::Array<T, Rows, Cols, Rest...>>
    : std::bool_constant<Rows >= 0 && Cols >= 0 && plain<T>> {};
template <class T, int Options>
struct is_plain<Eigen::Quaternion<T, Options>> : is_plain<T> {};
template <class T, int Dimensions, int Mode, int Options>
struct is_plain<Eigen::Transform<T, Dimensions, Mode, Options>>
    : std::bool_constant<Dimensions >= 0 && plain<T>> {};
template <class T, int Dimensions>
struct is_plain<Eigen::AlignedBox<T, Dimensions>> : std::bool_constant<Dimensions >= 0 && plain<T>> {};
template <class T>
struct is_plain<Eigen::AngleAxis<T>> : is_plain<T> {};
template <class T>
struct is_plain<Eigen::Rotation2D<T>> : is_plain<T> {};

} // namespace detail
} // namespace cuferry

#ifndef CUFERRY_MODULE

namespace cuferry::detail {

template <class M>
struct eigen_shape {
    using host_type = M;
    using element = typename M::Scalar;
    /// One with a greatest size keeps its elements inside the object, where its view does not.
    static constexpr bool addressable = M::MaxSizeAtCompileTime == Eigen::Dynamic;
    static constexpr bool by_row = M::IsRowMajor, blank = false;

    static size_t rows(const M& of) { return size_t(of.rows()); }
    static size_t cols(const M& of) { return size_t(of.cols()); }
    static const element* line(const M& of, size_t i) { return of.data() + i * size_t(of.outerStride()); }
    static const element* dense(const M& of) { return addressable ? of.data() : nullptr; }
    static std::string problem(const M&) { return {}; }
    static void resize(M& of, size_t rows, size_t cols) { of.resize(Eigen::Index(rows), Eigen::Index(cols)); }

    static bool fits(size_t rows, size_t cols) {
        const auto allows = [](int fixed, int most, size_t extent) {
            return (fixed == Eigen::Dynamic || size_t(fixed) == extent) &&
                   (most == Eigen::Dynamic || extent <= size_t(most));
        };
        return allows(M::RowsAtCompileTime, M::MaxRowsAtCompileTime, rows) &&
               allows(M::ColsAtCompileTime, M::MaxColsAtCompileTime, cols);
    }
};

template <class M>
struct eigen_vector_crossing : contiguous<M, typename M::Scalar, resize<M>> {
    static void check(checker& walk, const char* view) {
        constexpr int most = M::MaxSizeAtCompileTime;
        if (const size_t size = load<span<char>>(view).size(); most != Eigen::Dynamic && size > size_t(most))
            walk.fail(view, "the vector has " + std::to_string(size) +
                                " elements, but the host's holds at most " + std::to_string(most) + ".");
        eigen_vector_crossing::contiguous::check(walk, view);
    }
};

template <class M>
struct crossing<M, std::enable_if_t<is_dynamic_eigen<M>>>
    : std::conditional_t<M::IsVectorAtCompileTime, eigen_vector_crossing<M>,
                         matrix_crossing<eigen_shape<M>>> {};

} // namespace cuferry::detail

#endif
