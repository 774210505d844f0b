// A few lines of test frame. Cases that use only cuferry::launch run on both back ends.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include <cuferry/cuferry.h>

struct Case {
    const char* name;
    void (*run)();
};

inline std::vector<Case>& cases() {
    static std::vector<Case> all;
    return all;
}

inline int failures = 0;

#define TEST(name)                                                                                           \
    static void name();                                                                                      \
    [[maybe_unused]] static const bool name##_listed = (cases().push_back({#name, name}), true);             \
    static void name()

#define CHECK(...) ((__VA_ARGS__) ? void() : failed(__FILE__, __LINE__, #__VA_ARGS__))
#define THROWS(text, ...) expect_error(__FILE__, __LINE__, text, [&] { __VA_ARGS__; })

inline void failed(const char* file, int line, const std::string& what) {
    std::printf("%s:%d: failed: %s\n", file, line, what.c_str());
    ++failures;
}

template <class Work>
void expect_error(const char* file, int line, const std::string& text, Work work) {
    try {
        work();
        failed(file, line, "no error, expected: " + text);
    } catch (const cuferry::error& error) {
        if (std::string(error.what()).find(text) == std::string::npos)
            failed(file, line, "expected: " + text + "\n  found: " + error.what());
    }
}

#if defined(CUFERRY_CPU) || defined(__CUDACC__)
/// Runs a kernel on one thread.
template <class Kernel, class... Arguments>
void once(Kernel kernel, Arguments&&... arguments) {
    cuferry::launch(kernel, {1, 1}, std::forward<Arguments>(arguments)...);
}
#endif

inline cuferry::detail::counters& counters() { return cuferry::detail::gpu::get(-1).count; }

inline cuferry::options pitched() {
    cuferry::options how;
    how.pitched = true;
    return how;
}
