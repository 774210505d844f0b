// One vector for both sides, which copies only when the side that asks is stale.
#pragma once

#include <initializer_list>

#include "../walk/rules.h"
#include "lazy.h"
#include "mirror_state.h"

namespace cuferry {
namespace detail {
struct launch_access;
}

/// The device's side of a mirror. Unlike a `cuferry::vector<T>`, it can also tell its size to the host, as
/// Thrust's algorithms and a conversion to `cuferry::span<T>` need.
template <class T>
struct mirror_view : vector<T> {

    detail::mirror_state* owner_;

    template <class U = T>
    CUFERRY_HD operator mirror_view<const U>() const {
        return {{this->data_, this->count_, this->capacity_}, owner_};
    }
    template <class U, class = std::enable_if_t<std::is_same_v<U, T> || std::is_same_v<U, const T>>>
    CUFERRY_HD operator span<U>() const {
        return {this->data_, size()};
    }
    CUFERRY_HD operator span<T>() const { return {this->data_, size()}; }

    CUFERRY_HD size_t size() const {
#if defined(CUFERRY_CPU)
        if (!cpu::launching) return owner_->size();
        return vector<T>::size();
#elif defined(__CUDA_ARCH__)
        return vector<T>::size();
#else
        return owner_->size();
#endif
    }
    CUFERRY_HD bool empty() const { return size() == 0; }
    CUFERRY_HD T* end() const { return this->data_ + size(); }
};

/// A view is good until the mirror is next used from the other side, or changes its capacity.
template <class T>
class mirror {
    static_assert(detail::plain<T> || detail::is_refused<T>,
                  "cuferry: a mirror holds numbers or plain structs. Use to_device for nested values.");

public:
    using value_type = T;

    mirror() noexcept = default;
    explicit mirror(const options& how) { state_.get_or_make(sizeof(T), how); }
    explicit mirror(size_t size, const T& value = T()) { resize(size, value); }
    mirror(std::initializer_list<T> values) { assign(values.begin(), values.end()); }
    template <class Allocator>
    mirror(const std::vector<T, Allocator>& values) {
        assign(values.begin(), values.end());
    }

    mirror(const mirror& other) : mirror(other.state().how()) {
        const std::lock_guard my_turn(other.state().turn_lock);
        const vector<const T> values = other.read();
        reserve(other.state_->reserved());
        assign(values.begin(), values.end());
    }
    mirror& operator=(const mirror& other) { return *this = mirror(other); }
    mirror(mirror&&) noexcept = default;
    mirror& operator=(mirror&&) noexcept = default;

    /// The host's side. It throws, once, if a kernel pushed past the capacity.
    vector<const T> read() const {
        state().for_host_read();
        return host_side<const T>();
    }
    vector<T> write() {
        state().for_host_write();
        return host_side<T>();
    }

    /// The device's side, for kernels on `stream`.
    mirror_view<const T> device_read(detail::stream_t stream = nullptr) const {
        return lend<const T>(stream);
    }
    mirror_view<T> device_write(detail::stream_t stream = nullptr) { return lend<T>(stream); }

    size_t size() const { return state_ ? state_->size() : 0; }
    bool empty() const { return size() == 0; }
    /// The size, or what `reserve` asked for. A view can push up to this.
    size_t capacity() const { return state_ ? state_->capacity() : 0; }
    void reserve(size_t capacity) { state().reserve(capacity); }

    const T& operator[](size_t i) const { return read()[i]; }
    T& operator[](size_t i) { return write()[i]; }
    const T* begin() const { return read().begin(); }
    const T* end() const { return read().end(); }

    /// By value, since the argument may be an element.
    void push_back(T value) {
        const std::lock_guard my_turn(state().turn_lock);
        resize_in_turn(read().size() + 1, value);
    }

    void resize(size_t size, T value = T()) {
        const std::lock_guard my_turn(state().turn_lock);
        resize_in_turn(size, value);
    }

    void clear() {
        const std::lock_guard my_turn(state().turn_lock);
        state().resize(0);
    }

private:
    friend struct detail::launch_access;

    void resize_in_turn(size_t size, const T& value) {
        const size_t before = read().size();
        state().resize(size);
        if (size > before) std::uninitialized_fill_n(host_side<T>().data() + before, size - before, value);
    }

    template <class Iterator>
    void assign(Iterator first, Iterator last) {
        state().resize(size_t(last - first));
        std::uninitialized_copy(first, last, host_side<T>().data());
    }

    detail::mirror_state& state() const { return state_.get_or_make(sizeof(T), options()); }

    template <class Q>
    vector<Q> host_side() const {
        return {reinterpret_cast<Q*>(state_->elements.get()), &state_->count, state_->capacity()};
    }

    template <class Q>
    mirror_view<Q> device_side(detail::stream_t stream) const {
        state().for_device(!std::is_const_v<Q>, stream);
        return {{reinterpret_cast<Q*>(state_->device_elements()), state_->device_count(), state_->capacity()},
                state_.get()};
    }

    template <class Q>
    mirror_view<Q> lend(detail::stream_t stream) const {
        const std::lock_guard my_turn(state().turn_lock);
        const mirror_view<Q> elements = device_side<Q>(stream);
        state_->memory().lend(stream);
        return elements;
    }

    mutable detail::lazy<detail::mirror_state> state_;
};

} // namespace cuferry
