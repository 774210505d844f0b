// Turns a crash inside a kernel into a failed launch, as a GPU does.
#pragma once

#include <pthread.h>
#include <signal.h>

#include "scheduler.h"

namespace cuferry::cpu {

#if defined(CUFERRY_CPU_ASAN) || defined(CUFERRY_CPU_TSAN)

/// A sanitizer's own report says more than a status can.
struct signal_stack {};
struct fault_guard {
    static void move_here() {}
};

#else

/// A handler needs a stack of its own to report that a thread's stack has overflowed.
class signal_stack {
public:
    signal_stack() {
        stack_t stack = {};
        stack.ss_sp = bytes_;
        stack.ss_size = size;
        sigaltstack(&stack, &previous_);
    }
    ~signal_stack() {
        sigaltstack(&previous_, nullptr);
        delete[] bytes_;
    }
    signal_stack(const signal_stack&) = delete;
    signal_stack& operator=(const signal_stack&) = delete;

private:
    static constexpr size_t size = 64 * 1024;
    char* const bytes_ = new char[size];
    stack_t previous_;
};

/// While it lives, faults of the current thread end the launch. All others go to the handlers that were
/// there.
class fault_guard {
public:
    fault_guard() {
        move_here();
        struct sigaction action = {};
        action.sa_sigaction = handle;
        // The handler never returns, so the signal must not stay blocked.
        action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
        for (int i = 0; i < count; ++i) sigaction(signals[i], &action, &previous_[i]);
    }

    ~fault_guard() {
        for (int i = 0; i < count; ++i) sigaction(signals[i], &previous_[i], nullptr);
    }

    /// The calling thread runs the kernel from now on.
    static void move_here() { owner_ = pthread_self(); }

    fault_guard(const fault_guard&) = delete;
    fault_guard& operator=(const fault_guard&) = delete;

private:
    static constexpr int count = 5;
    static constexpr int signals[count] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};

    static void handle(int number, siginfo_t* info, void* context) {
        const bool sent = info->si_code <= 0;
        if (!sent && pthread_equal(pthread_self(), owner_) && scheduler::active &&
            scheduler::active->in_thread()) {
            scheduler& grid = *scheduler::active;
            if (number == SIGFPE)
                grid.fail(launch_failed, "integer division by zero, which a GPU leaves undefined");
            if (number == SIGILL || number == SIGTRAP) grid.fail(illegal_instruction, "illegal instruction");
            grid.fail(illegal_address, "illegal memory access");
        }
        for (int i = 0; i < count; ++i)
            if (signals[i] == number) pass_on(previous_[i], number, info, context);
    }

    static void pass_on(const struct sigaction& to, int number, siginfo_t* info, void* context) {
        if (to.sa_handler == SIG_DFL || to.sa_handler == SIG_IGN) {
            sigaction(number, &to, nullptr);
            raise(number);
        } else if (to.sa_flags & SA_SIGINFO) {
            to.sa_sigaction(number, info, context);
        } else {
            to.sa_handler(number);
        }
    }

    static inline pthread_t owner_;
    static inline struct sigaction previous_[count];
    signal_stack stack_;
};

#endif

} // namespace cuferry::cpu
