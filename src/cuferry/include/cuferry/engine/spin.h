// Spinning before sleeping. Waking a thread takes longer than most waits here, above all in a virtual
// machine.
#pragma once

#include <chrono>
#include <mutex>
#include <thread>

namespace cuferry::detail {

/// Tries `ready` for a fifth of a millisecond, and tells whether it became true.
template <class Ready>
bool spin_until(Ready&& ready) {
    if (ready()) return true;
    const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    do {
        for (int tries = 0; tries < 16; ++tries) {
#ifdef __x86_64__
            for (int i = 0; i < 4; ++i) asm volatile("pause");
#endif
            if (ready()) return true;
        }
        std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < end);
    return false;
}

/// Locks a mutex that others hold only for moments.
inline std::unique_lock<std::mutex> lock_briefly(std::mutex& mutex) {
    std::unique_lock<std::mutex> lock(mutex, std::defer_lock);
    if (!spin_until([&] { return lock.try_lock(); })) lock.lock();
    return lock;
}

} // namespace cuferry::detail
