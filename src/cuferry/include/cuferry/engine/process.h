// What the process's surroundings allow: its settings, its processors, and whether it has been forked.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <string>

#include "../error.h"

namespace cuferry::detail {

/// Rises in each forked child, which inherits neither threads nor a usable driver.
inline unsigned fork_generation() {
    static std::atomic<unsigned> generation{0};
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
    return generation.load(std::memory_order_relaxed);
}

/// A number for the calling thread. Unlike a `std::thread::id`, it is never given to a later thread.
inline unsigned long long thread_number() {
    static std::atomic<unsigned long long> threads{0};
    static thread_local const unsigned long long number = ++threads;
    return number;
}

/// A whole number from the environment.
inline std::size_t setting(const char* name, std::size_t fallback) {
    const char* text = std::getenv(name);
    if (!text || !*text) return fallback;
    char* end = nullptr;
    const std::size_t value = std::strtoull(text, &end, 10);
    if (*end || !std::isdigit(static_cast<unsigned char>(*text)))
        throw error(std::string(name) + " must be a whole number, not '" + text + "'.");
    return value;
}

/// The tightest CPU quota of a control group and its parents, in whole processors; 0 if there is none.
inline unsigned cpu_quota(const std::string& root = "/sys/fs/cgroup",
                          const std::string& membership = "/proc/self/cgroup") {
    unsigned tightest = 0;
    const auto limit = [&](long long quota, long long period) {
        if (quota <= 0 || period <= 0) return;
        const auto processors = static_cast<unsigned>((quota + period - 1) / period);
        tightest = tightest ? std::min(tightest, processors) : processors;
    };
    std::string group;
    std::ifstream groups(membership);
    for (std::string line; std::getline(groups, line);)
        if (line.rfind("0::/", 0) == 0) group = line.substr(3);
    for (;; group.erase(group.rfind('/'))) {
        long long quota = 0, period = 0;
        std::ifstream(root + group + "/cpu.max") >> quota >> period;
        limit(quota, period);
        if (group.empty()) break;
    }
    long long quota = 0, period = 0;
    std::ifstream(root + "/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream(root + "/cpu/cpu.cfs_period_us") >> period;
    limit(quota, period);
    return tightest;
}

inline unsigned usable_processors() {
    static const unsigned quota = cpu_quota();
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) CPU_ZERO(&allowed);
    const unsigned count = CPU_COUNT(&allowed) ? unsigned(CPU_COUNT(&allowed)) : unsigned(CPU_SETSIZE);
    return quota ? std::min(quota, count) : count;
}

} // namespace cuferry::detail
