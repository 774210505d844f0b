// Growing arrays whose memory is reused from walk to walk. Fresh pages cost more than filling them does.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "bindings/python.h"

namespace cuferry::native {

/// Spare memory, up to a fixed total. Used only under the GIL.
class spares {
public:
    struct memory {
        void* start = nullptr;
        size_t bytes = 0;
    };

    /// `old` with at least `bytes`, of which the first `used` are kept.
    static memory grow(memory old, size_t used, size_t bytes) {
        auto best = kept().end();
        for (auto it = kept().begin(); bytes >= smallest && it != kept().end(); ++it)
            if (it->bytes >= bytes && it->bytes / 16 <= bytes &&
                (best == kept().end() || it->bytes < best->bytes))
                best = it;
        if (best == kept().end()) {
            void* const start = std::realloc(old.start, bytes);
            if (!start) throw std::bad_alloc();
            return {start, bytes};
        }
        const memory found = *best;
        kept().erase(best);
        if (used) std::memcpy(found.start, old.start, used);
        give_back(old);
        return found;
    }

    static void give_back(memory spare) noexcept {
        if (spare.bytes < smallest || spare.bytes > budget / 2) return std::free(spare.start);
        size_t total = spare.bytes;
        for (const memory& each : kept()) total += each.bytes;
        for (; total > budget || kept().size() == most; kept().erase(kept().begin())) {
            total -= kept().front().bytes;
            std::free(kept().front().start);
        }
        kept().push_back(spare);
    }

    static void release() {
        for (const memory& each : kept()) std::free(each.start);
        kept().clear();
    }

private:
    static constexpr size_t smallest = size_t(128) << 10, budget = size_t(256) << 20, most = 32;

    static std::vector<memory>& kept() {
        static auto& list = *[] {
            auto* const fresh = new std::vector<memory>;
            fresh->reserve(most);
            return fresh;
        }();
        return list;
    }
};

template <class T>
class buffer {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    buffer() = default;
    buffer(buffer&& other) noexcept { *this = std::move(other); }
    buffer& operator=(buffer&& other) noexcept {
        std::swap(memory_, other.memory_);
        std::swap(size_, other.size_);
        return *this;
    }
    ~buffer() { spares::give_back(memory_); }

    size_t size() const { return size_; }
    size_t capacity() const { return memory_.bytes / sizeof(T); }
    bool empty() const { return size_ == 0; }
    T* begin() const { return static_cast<T*>(memory_.start); }
    T* end() const { return begin() + size_; }
    T& back() const { return end()[-1]; }
    T& operator[](size_t i) const { return begin()[i]; }
    void clear() { size_ = 0; }

    void make_room(size_t more) {
        if (__builtin_expect((size_ + more) * sizeof(T) > memory_.bytes, 0)) grow(more);
    }

    /// Adds elements that hold anything.
    T* extend(size_t count) {
        make_room(count);
        return begin() + std::exchange(size_, size_ + count);
    }

    void push(const T& value) { *extend(1) = value; }

private:
    [[gnu::noinline]] void grow(size_t more) {
        const size_t bytes = std::max({(size_ + more) * sizeof(T), 2 * memory_.bytes, size_t(256)});
        memory_ = spares::grow(memory_, size_ * sizeof(T), bytes);
    }

    spares::memory memory_;
    size_t size_ = 0;
};

/// First in, first out. It reuses its memory whenever it runs empty.
template <class T>
class fifo {
public:
    bool empty() const { return next_ == items_.size(); }
    size_t size() const { return items_.size() - next_; }
    void push(const T& item) { items_.push(item); }
    T* extend(size_t count) { return items_.extend(count); }
    const T* peek(size_t ahead) const {
        return next_ + ahead < items_.size() ? &items_[next_ + ahead] : nullptr;
    }

    T pop() {
        const T item = items_[next_];
        drop(1);
        return item;
    }

    void drop(size_t count) {
        next_ += count;
        if (empty()) items_.clear(), next_ = 0;
    }

private:
    buffer<T> items_;
    size_t next_ = 0;
};

} // namespace cuferry::native
