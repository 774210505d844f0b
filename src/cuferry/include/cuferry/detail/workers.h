// The threads that share the host's side of large transfers. They sleep when idle.
#pragma once

#include <csignal>

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>

#include "process.h"

namespace cuferry::detail {

class workers {
public:
    /// Threads for one transfer, the caller included.
    static unsigned limit() {
        if (const unsigned chosen = chosen_limit().load(std::memory_order_relaxed)) return chosen;
        static const auto from_environment = std::min<std::size_t>(setting("CUFERRY_THREADS", 0), most);
        return from_environment ? unsigned(from_environment) : std::min(usable_processors(), enough);
    }

    /// 0 restores the default.
    static void set_limit(unsigned threads) { chosen_limit() = std::min(threads, most); }

    /// Runs `work(true)` here and `work(false)` on up to `threads - 1` others, then rethrows the first
    /// exception. Busy helpers never join, so the caller's own run must be able to finish the job.
    static void share(unsigned threads, const std::function<void(bool)>& work) {
        if (threads <= 1) return work(true);
        instance().run(threads - 1, work);
    }

private:
    static constexpr unsigned enough = 16, most = 256;

    struct job {
        const std::function<void(bool)>& work;
        unsigned vacancies, running;
        std::exception_ptr failure;
    };

    static std::atomic<unsigned>& chosen_limit() {
        static std::atomic<unsigned> threads{0};
        return threads;
    }

    /// Never destroyed: detached threads wait on it until the process ends.
    static workers& instance() {
        static std::atomic<workers*> current{nullptr};
        workers* pool = current.load();
        while (!pool || pool->generation_ != fork_generation()) {
            auto* fresh = new workers;
            if (current.compare_exchange_strong(pool, fresh)) return *fresh;
            delete fresh;
        }
        return *pool;
    }

    void run(unsigned helpers, const std::function<void(bool)>& work) {
        job mine{work, helpers, 0, nullptr};
        std::unique_lock<std::mutex> lock(mutex_);
        hire(helpers);
        open_.push_back(&mine);
        lock.unlock();
        for (unsigned i = 0; i < std::min(helpers, 2u); ++i) posted_.notify_one();
        perform(mine, true, lock);
        if (mine.vacancies) open_.erase(std::find(open_.begin(), open_.end(), &mine));
        finished_.wait(lock, [&] { return mine.running == 0; });
        if (mine.failure) std::rethrow_exception(mine.failure);
    }

    /// Starts unlocked and ends locked.
    static void perform(job& task, bool caller, std::unique_lock<std::mutex>& lock) {
        std::exception_ptr failure;
        try {
            task.work(caller);
        } catch (...) {
            failure = std::current_exception();
        }
        lock.lock();
        if (!task.failure) task.failure = std::move(failure);
    }

    void hire(unsigned wanted) {
        try {
            for (; hired_ < wanted; ++hired_) std::thread([this] { serve(); }).detach();
        } catch (const std::system_error&) { // At the process's thread limit, fewer threads do the same job.
        }
    }

    void serve() {
        sigset_t all;
        sigfillset(&all);
        for (int fault : {SIGSEGV, SIGBUS, SIGFPE}) sigdelset(&all, fault);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        pthread_setname_np(pthread_self(), "cuferry");
        std::unique_lock<std::mutex> lock(mutex_);
        for (;;) {
            posted_.wait(lock, [&] { return !open_.empty(); });
            job& task = *open_.front();
            if (--task.vacancies == 0) open_.pop_front();
            ++task.running;
            // Each helper wakes two more, which costs the caller less than waking them all.
            const unsigned more = open_.empty() ? 0 : std::min(open_.front()->vacancies, 2u);
            lock.unlock();
            for (unsigned i = 0; i < more; ++i) posted_.notify_one();
            perform(task, false, lock);
            if (--task.running == 0) finished_.notify_all();
        }
    }

    const unsigned generation_ = fork_generation();
    std::mutex mutex_;
    std::condition_variable posted_, finished_;
    std::deque<job*> open_;
    unsigned hired_ = 0;
};

/// Calls `work(begin, end)` on runs of `grain` indices that together cover `[0, count)`.
template <class Work>
void parallel_for(std::size_t count, std::size_t grain, Work&& work) {
    if (count <= grain) return work(std::size_t(0), count);
    std::atomic<std::size_t> next{0};
    const auto threads = std::min<std::size_t>(workers::limit(), (count + grain - 1) / grain);
    workers::share(unsigned(threads), [&](bool) {
        for (std::size_t begin; (begin = next.fetch_add(grain)) < count;)
            work(begin, std::min(begin + grain, count));
    });
}

} // namespace cuferry::detail
