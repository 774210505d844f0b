// What a kernel sees of a value. Views own nothing and are safe to copy bytewise.
// This header includes nothing, so that NVRTC can compile it. Member order is part of the image format.
#pragma once

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)
#define CUFERRY_HD __host__ __device__
#else
#define CUFERRY_HD
#endif

namespace cuferry {

using size_t = decltype(sizeof(0));

namespace detail {

template <class T>
struct unqualified {
    using type = T;
    using byte = char;
    template <class U>
    using like = U;
};

template <class T>
struct unqualified<const T> {
    using type = T;
    using byte = const char;
    template <class U>
    using like = const U;
};

/// `U`, const if `T` is.
template <class T, class U>
using const_like = typename unqualified<T>::template like<U>;

/// A pointer moved by a count of bytes.
template <class T>
CUFERRY_HD T* advance(T* pointer, size_t bytes) {
    return reinterpret_cast<T*>(reinterpret_cast<typename unqualified<T>::byte*>(pointer) + bytes);
}

} // namespace detail

/// A run of elements. A kernel may assign a shorter run of the same value: `row = row.first(n)`.
template <class T>
struct span {
    using value_type = typename detail::unqualified<T>::type;

    T* data_;
    size_t size_;

    span() = default;
    CUFERRY_HD constexpr span(T* data, size_t size) : data_(data), size_(size) {}
    template <class U = T>
    CUFERRY_HD constexpr operator span<const U>() const {
        return {data_, size_};
    }

    CUFERRY_HD constexpr size_t size() const { return size_; }
    CUFERRY_HD constexpr bool empty() const { return size_ == 0; }
    CUFERRY_HD constexpr T* data() const { return data_; }
    CUFERRY_HD constexpr T* begin() const { return data_; }
    CUFERRY_HD constexpr T* end() const { return data_ + size_; }
    CUFERRY_HD constexpr T& front() const { return data_[0]; }
    CUFERRY_HD constexpr T& back() const { return data_[size_ - 1]; }
    CUFERRY_HD constexpr T& operator[](size_t i) const { return data_[i]; }
    CUFERRY_HD constexpr span first(size_t count) const { return {data_, count}; }
    CUFERRY_HD constexpr span last(size_t count) const { return {data_ + size_ - count, count}; }
    CUFERRY_HD constexpr span subspan(size_t from) const { return {data_ + from, size_ - from}; }
    CUFERRY_HD constexpr span subspan(size_t from, size_t count) const { return {data_ + from, count}; }
};

/// A matrix in either order, dense or pitched. Strides are in bytes.
template <class T>
struct matrix {
    using value_type = typename detail::unqualified<T>::type;

    struct row {
        T* data_;
        size_t size_, stride_;

        CUFERRY_HD size_t size() const { return size_; }
        CUFERRY_HD T& operator[](size_t c) const { return *detail::advance(data_, c * stride_); }
    };

    T* data_;
    size_t rows_, cols_, row_stride_, col_stride_;

    template <class U = T>
    CUFERRY_HD constexpr operator matrix<const U>() const {
        return {data_, rows_, cols_, row_stride_, col_stride_};
    }

    CUFERRY_HD constexpr size_t rows() const { return rows_; }
    CUFERRY_HD constexpr size_t cols() const { return cols_; }
    CUFERRY_HD constexpr size_t size() const { return rows_ * cols_; }
    CUFERRY_HD constexpr size_t row_stride() const { return row_stride_; }
    CUFERRY_HD constexpr size_t col_stride() const { return col_stride_; }
    CUFERRY_HD constexpr size_t pitch() const {
        return row_stride_ > col_stride_ ? row_stride_ : col_stride_;
    }
    CUFERRY_HD constexpr T* data() const { return data_; }
    CUFERRY_HD T& operator()(size_t r, size_t c) const {
        return *detail::advance(data_, r * row_stride_ + c * col_stride_);
    }
    CUFERRY_HD row operator[](size_t r) const {
        return {detail::advance(data_, r * row_stride_), cols_, col_stride_};
    }
};

/// The element of `columns<S>`: references named as the members of `S`, which convert to and from an `S`.
/// Generated code specialises it; `Q` is `S` or `const S`.
template <class S, class Q>
struct column_row;

/// A struct of arrays. The column of a member starts `stride_ * before` bytes into the block, where
/// `before` is the total size of the members declared before it.
template <class S>
struct columns {
    using value_type = typename detail::unqualified<S>::type;
    using reference = column_row<value_type, S>;

    // A template, because NVRTC wants a complete type for `of_` at once.
    template <class Of>
    struct cursor {
        Of of_;
        size_t at_;

        CUFERRY_HD reference operator*() const { return of_[at_]; }
        CUFERRY_HD cursor& operator++() { return ++at_, *this; }
        CUFERRY_HD bool operator==(const cursor& other) const { return at_ == other.at_; }
        CUFERRY_HD bool operator!=(const cursor& other) const { return at_ != other.at_; }
    };
    using iterator = cursor<columns>;

    char* block_;
    size_t size_, stride_, first_;

    template <class U = S>
    CUFERRY_HD constexpr operator columns<const U>() const {
        return {block_, size_, stride_, first_};
    }

    CUFERRY_HD constexpr size_t size() const { return size_; }
    CUFERRY_HD constexpr bool empty() const { return size_ == 0; }
    CUFERRY_HD reference operator[](size_t i) const { return reference(*this, i); }
    CUFERRY_HD iterator begin() const { return {*this, 0}; }
    CUFERRY_HD iterator end() const { return {*this, size_}; }

    /// The column of a member of type `M`.
    template <class M>
    CUFERRY_HD detail::const_like<S, M>* column(size_t before) const {
        return reinterpret_cast<M*>(block_ + stride_ * before) + first_;
    }
};

/// The kernel's side of a mirror. `*count_` also counts the pushes that did not fit.
template <class T>
struct vector {
    using value_type = typename detail::unqualified<T>::type;

    T* data_;
    unsigned long long* count_;
    size_t capacity_;

    template <class U = T>
    CUFERRY_HD constexpr operator vector<const U>() const {
        return {data_, count_, capacity_};
    }
    CUFERRY_HD operator span<T>() const { return {data_, size()}; }

    CUFERRY_HD size_t size() const { return *count_ < capacity_ ? size_t(*count_) : capacity_; }
    CUFERRY_HD constexpr size_t capacity() const { return capacity_; }
    CUFERRY_HD bool empty() const { return size() == 0; }
    CUFERRY_HD constexpr T* data() const { return data_; }
    CUFERRY_HD constexpr T* begin() const { return data_; }
    CUFERRY_HD T* end() const { return data_ + size(); }
    CUFERRY_HD constexpr T& operator[](size_t i) const { return data_[i]; }

    /// Appends from any number of threads. Past the capacity it returns false, and the host is told.
    CUFERRY_HD bool push_back(const value_type& value) const {
#ifdef __CUDA_ARCH__
        const unsigned long long at = atomicAdd(count_, 1ULL);
#else
        const unsigned long long at = __atomic_fetch_add(count_, 1ULL, __ATOMIC_RELAXED);
#endif
        if (at >= capacity_) return false;
        data_[at] = value;
        return true;
    }
};

} // namespace cuferry
