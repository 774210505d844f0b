// One operation at a time on a value, however many threads ask.
#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <vector>

namespace cuferry::detail {

/// Holds the locks of every allocation that one operation uses. They are taken in the order of their
/// addresses, so operations on several values cannot deadlock. A turn inside another may ask only for locks
/// that its thread has already, or that no other thread can reach.
class turn {
public:
    turn() = default;
    turn(const turn&) = delete;
    turn& operator=(const turn&) = delete;
    ~turn() { leave(); }

    void include(std::recursive_mutex& lock) { locks_.push_back(&lock); }

    void take() {
        std::sort(locks_.begin(), locks_.end(), std::less<>());
        for (; held_ < locks_.size(); ++held_) locks_[held_]->lock();
    }

    /// Takes all the locks without waiting, or none.
    bool try_take() {
        while (held_ < locks_.size() && locks_[held_]->try_lock()) ++held_;
        if (held_ == locks_.size()) return true;
        leave();
        return false;
    }

    void leave() {
        while (held_) locks_[--held_]->unlock();
    }

private:
    std::vector<std::recursive_mutex*> locks_;
    std::size_t held_ = 0;
};

} // namespace cuferry::detail
