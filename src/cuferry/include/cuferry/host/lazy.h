// An object that is made on first use, which may be on several threads at once.
#pragma once

#include <atomic>
#include <memory>

namespace cuferry::detail {

/// Moves as a `unique_ptr` does.
template <class T>
class lazy {
public:
    lazy() noexcept = default;
    lazy(lazy&& other) noexcept : made_(other.made_.exchange(nullptr)) {}
    lazy& operator=(lazy&& other) noexcept {
        delete made_.exchange(other.made_.exchange(nullptr));
        return *this;
    }
    ~lazy() { delete get(); }

    T* get() const { return made_.load(std::memory_order_acquire); }
    T* operator->() const { return get(); }
    explicit operator bool() const { return get() != nullptr; }

    template <class... Arguments>
    T& get_or_make(const Arguments&... arguments) {
        T* made = get();
        if (made) return *made;
        auto fresh = std::make_unique<T>(arguments...);
        return made_.compare_exchange_strong(made, fresh.get()) ? *fresh.release() : *made;
    }

private:
    std::atomic<T*> made_{nullptr};
};

} // namespace cuferry::detail
