// Eigen's dense types. Fixed ones cross as they are, and dynamic ones as a pointer and their extents.
#pragma once

#include "cuferry.h"

#include "host/eigen_views.h"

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
