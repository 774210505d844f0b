// A run that kernels append to, which is the device's side of a `cuferry::mirror`.
#if defined(CUFERRY_VIEWS)

namespace cuferry {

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

#elif defined(CUFERRY_HOST_TYPES)

namespace cuferry {

template <class T>
class mirror;

} // namespace cuferry

namespace cuferry::detail {

template <class T>
struct viewing<mirror<T>> : viewed_as<vector<T>> {};
template <class T>
struct read_only<vector<T>> : viewed_as<vector<const T>> {};

} // namespace cuferry::detail

#elif defined(CUFERRY_RULES)

namespace cuferry::detail {

template <class T>
struct members_of<mirror<T>> {
    static_assert(sizeof(T) == 0,
                  "cuferry: a mirror is on the device already. Pass it to the kernel by itself.");
    template <class Visit>
    static void each(Visit&&) {}
};

} // namespace cuferry::detail

#endif
