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
#include <utility>

#include "process.h"
#include "spin.h"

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
        unsigned vacancies;
        std::atomic<unsigned> running{0};
        std::exception_ptr failure = nullptr;
    };

    struct helper {
        std::condition_variable woken;
        bool asleep = true;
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
        job mine{work, helpers};
        auto lock = lock_briefly(mutex_);
        hire(helpers);
        open_.push_back(&mine);
        vacancies_ += helpers;
        wake_some(lock);
        std::exception_ptr failure = perform(mine, true);
        lock = lock_briefly(mutex_);
        if (mine.vacancies) open_.erase(std::find(open_.begin(), open_.end(), &mine));
        vacancies_ -= mine.vacancies;
        lock.unlock();
        const auto finished = [&] { return mine.running == 0; };
        if (!spin_until(finished)) finished_.wait(lock = lock_briefly(mutex_), finished);
        if (failure || (failure = mine.failure)) std::rethrow_exception(failure);
    }

    static std::exception_ptr perform(job& task, bool caller) noexcept {
        try {
            return task.work(caller), nullptr;
        } catch (...) {
            return std::current_exception();
        }
    }

    /// Wakes the helpers that are needed or, if they are very many, some that wake more. It unlocks.
    void wake_some(std::unique_lock<std::mutex>& lock) {
        helper* chosen[enough];
        unsigned count = 0;
        for (auto each = helpers_.begin(); each != helpers_.end() && count < enough && ready_ < vacancies_;
             ++each)
            if (each->asleep) each->asleep = false, ++ready_, chosen[count++] = &*each;
        lock.unlock();
        while (count) chosen[--count]->woken.notify_one();
    }

    void hire(unsigned wanted) {
        while (helpers_.size() < wanted) {
            helper& fresh = helpers_.emplace_back();
            try {
                std::thread([this, &fresh] { serve(fresh); }).detach();
            } catch (const std::system_error&) { // At the process's thread limit, fewer do the same job.
                return helpers_.pop_back();
            }
        }
    }

    void sleep(helper& self, std::unique_lock<std::mutex>& lock) {
        self.woken.wait(lock, [&] { return !self.asleep; });
        wake_some(lock);
    }

    void serve(helper& self) {
        sigset_t all;
        sigfillset(&all);
        for (int fault : {SIGSEGV, SIGBUS, SIGFPE}) sigdelset(&all, fault);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        pthread_setname_np(pthread_self(), "cuferry");
        auto lock = lock_briefly(mutex_);
        for (sleep(self, lock);;) {
            // One transfer is several jobs in quick succession.
            const bool wanted = spin_until([&] { return vacancies_ != 0; });
            lock = lock_briefly(mutex_);
            if (!open_.empty()) {
                help(lock);
            } else if (wanted) {
                lock.unlock();
            } else {
                --ready_;
                self.asleep = true;
                sleep(self, lock);
            }
        }
    }

    /// Takes part in the oldest open job. It unlocks.
    void help(std::unique_lock<std::mutex>& lock) {
        job& task = *open_.front();
        if (--task.vacancies == 0) open_.pop_front();
        --vacancies_, --ready_, ++task.running;
        lock.unlock();
        std::exception_ptr failure = perform(task, false);
        lock = lock_briefly(mutex_);
        ++ready_;
        if (failure && !task.failure) task.failure = std::exchange(failure, nullptr);
        if (--task.running == 0) finished_.notify_all();
        lock.unlock();
    }

    const unsigned generation_ = fork_generation();
    std::mutex mutex_;
    std::condition_variable finished_;
    std::deque<job*> open_;
    std::deque<helper> helpers_;
    /// The places in all open jobs, and the helpers that are awake and free to take one.
    std::atomic<unsigned> vacancies_{0};
    unsigned ready_ = 0;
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
