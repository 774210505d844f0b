// A stack that can be left and come back to, so that a thread can wait at a barrier.
#pragma once

#include <stddef.h>
#include <sys/mman.h>

#if defined(__has_feature)
#define CUFERRY_HAS_FEATURE(name) __has_feature(name)
#else
#define CUFERRY_HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || CUFERRY_HAS_FEATURE(address_sanitizer)
#define CUFERRY_CPU_ASAN
#include <sanitizer/asan_interface.h>
#endif
#if defined(__SANITIZE_THREAD__) || CUFERRY_HAS_FEATURE(thread_sanitizer)
#define CUFERRY_CPU_TSAN
#include <sanitizer/tsan_interface.h>
#endif
#undef CUFERRY_HAS_FEATURE

#if !defined(__x86_64__) && !defined(CUFERRY_CPU_UCONTEXT)
#define CUFERRY_CPU_UCONTEXT
#endif

#ifdef CUFERRY_CPU_UCONTEXT
#include <ucontext.h>
#else
// `swapcontext` makes a system call, which would be most of the cost of a barrier.
extern "C" __attribute__((visibility("hidden"))) void cuferry_switch_stack(void** save, void* load);
asm(R"(
.ifndef cuferry_switch_stack
.pushsection .text.cuferry_switch_stack,"axG",@progbits,cuferry_switch_stack,comdat
.weak cuferry_switch_stack
.hidden cuferry_switch_stack
.type cuferry_switch_stack,@function
cuferry_switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
.size cuferry_switch_stack, .-cuferry_switch_stack
.popsection
.endif
)");
#endif

namespace cuferry::cpu {

class fiber {
public:
    /// A GPU thread has at most 512 KiB of local memory. Untouched pages cost nothing.
    static constexpr size_t stack_bytes = 1024 * 1024;
    static constexpr size_t guard_bytes = 64 * 1024;

    /// Makes the next `resume` call `entry`, which starts with `entered` and ends with `finish`.
    /// Returns false if there is no memory for a stack.
    bool prepare(void (*entry)(), unsigned index) {
        if (!stack_ && !map()) return false;
        // Stacks whose tops were a power of two apart would compete for the same cache sets.
        const size_t usable = stack_bytes - index % 64 * 320;
#ifdef CUFERRY_CPU_ASAN
        __asan_unpoison_memory_region(stack_ + usable - 4096, 4096);
        fake_stack_ = nullptr;
#endif
#ifdef CUFERRY_CPU_TSAN
        if (tsan_) __tsan_destroy_fiber(tsan_);
        tsan_ = __tsan_create_fiber(0);
#endif
#ifdef CUFERRY_CPU_UCONTEXT
        capture(&own_);
        own_.uc_stack = {};
        own_.uc_stack.ss_sp = stack_;
        own_.uc_stack.ss_size = usable;
        own_.uc_link = nullptr;
        makecontext(&own_, entry, 0);
#else
        // Six registers, the address to return to, and a null return address that ends backtraces.
        void** frame = reinterpret_cast<void**>(stack_ + usable) - 8;
        for (int i = 0; i < 8; ++i) frame[i] = nullptr;
        frame[6] = reinterpret_cast<void*>(entry);
        own_ = frame;
#endif
        return true;
    }

    /// Runs the fiber until it yields or finishes.
    void resume() {
#ifdef CUFERRY_CPU_ASAN
        void* fake_stack = nullptr;
        __sanitizer_start_switch_fiber(&fake_stack, stack_, stack_bytes);
#endif
#ifdef CUFERRY_CPU_TSAN
        tsan_caller_ = __tsan_get_current_fiber();
        __tsan_switch_to_fiber(tsan_, 0);
#endif
        swap(caller_, own_);
#ifdef CUFERRY_CPU_ASAN
        __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
#endif
    }

    void entered() {
#ifdef CUFERRY_CPU_ASAN
        __sanitizer_finish_switch_fiber(fake_stack_, &caller_stack_, &caller_bytes_);
#endif
    }

    void yield() {
        leave(&fake_stack_);
        entered();
    }

    [[noreturn]] void finish() {
        leave(nullptr);
        __builtin_unreachable();
    }

    void release() {
        if (!stack_) return;
#ifdef CUFERRY_CPU_ASAN
        __asan_unpoison_memory_region(stack_, stack_bytes);
#endif
#ifdef CUFERRY_CPU_TSAN
        __tsan_destroy_fiber(tsan_);
        tsan_ = nullptr;
#endif
        munmap(stack_ - guard_bytes, guard_bytes + stack_bytes);
        stack_ = nullptr;
    }

private:
#ifdef CUFERRY_CPU_UCONTEXT
    using context = ucontext_t;
    static void swap(context& from, context& to) { swapcontext(&from, &to); }
    // Apart, because the compiler treats a caller of `getcontext` like one of `setjmp`.
    __attribute__((noinline)) static void capture(context* into) { getcontext(into); }
#else
    using context = void*;
    __attribute__((always_inline)) static void swap(context& from, context& to) {
        cuferry_switch_stack(&from, to);
    }
#endif

    bool map() {
        void* pages = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (pages == MAP_FAILED) return false;
        mprotect(pages, guard_bytes, PROT_NONE);
        stack_ = static_cast<char*>(pages) + guard_bytes;
        return true;
    }

    void leave([[maybe_unused]] void** fake_stack) {
#ifdef CUFERRY_CPU_ASAN
        __sanitizer_start_switch_fiber(fake_stack, caller_stack_, caller_bytes_);
#endif
#ifdef CUFERRY_CPU_TSAN
        __tsan_switch_to_fiber(tsan_caller_, 0);
#endif
        swap(own_, caller_);
    }

    char* stack_ = nullptr;
    context own_{}, caller_{};

    // Present without sanitizers too, so that the layout is the same in every translation unit.
    void* fake_stack_ = nullptr;
    [[maybe_unused]] const void* caller_stack_ = nullptr;
    [[maybe_unused]] size_t caller_bytes_ = 0;
    [[maybe_unused]] void* tsan_ = nullptr;
    [[maybe_unused]] void* tsan_caller_ = nullptr;
};

} // namespace cuferry::cpu
