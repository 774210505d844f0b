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
        /// The processors that the caller may use, and the one that it is on.
        cpu_set_t allowed = allowed_processors();
        int taken = sched_getcpu();
    };

    /// A helper sleeps tied to a processor of its own, and works untied. Otherwise a virtual machine's
    /// scheduler, to which idle processors look busy, wakes all helpers on the caller's processor.
    struct helper {
        std::condition_variable woken;
        int home = -1;
        bool asleep = false;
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
        allowed_ = mine.allowed;
        hire(helpers + 1, mine.taken); // One may be at home where the caller is.
        open_.push_back(&mine);
        vacancies_ += helpers;
        wake_some(lock, mine.taken);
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
    void wake_some(std::unique_lock<std::mutex>& lock, int taken) {
        helper* chosen[enough];
        unsigned count = 0;
        for (auto each = helpers_.begin(); each != helpers_.end() && count < enough && ready_ < vacancies_;
             ++each)
            if (each->asleep && (each->home != taken || taken < 0))
                each->asleep = false, ++ready_, chosen[count++] = &*each;
        lock.unlock();
        while (count) chosen[--count]->woken.notify_one();
    }

    void hire(unsigned wanted, int taken) {
        if (helpers_.empty()) first_home_ = taken + 1;
        while (helpers_.size() < wanted) {
            helper& fresh = helpers_.emplace_back();
            fresh.asleep = true;
            fresh.home = home_of(helpers_.size() - 1);
            try {
                std::thread([this, &fresh, index = helpers_.size() - 1] { serve(fresh, index); }).detach();
            } catch (const std::system_error&) { // At the process's thread limit, fewer do the same job.
                return helpers_.pop_back();
            }
        }
    }

    int home_of(std::size_t index) const {
        const int count = CPU_COUNT(&allowed_);
        for (int cpu = first_home_, skipped = 0; count; ++cpu)
            if (CPU_ISSET(cpu % CPU_SETSIZE, &allowed_) && skipped++ == int(index) % count)
                return cpu % CPU_SETSIZE;
        return -1;
    }

    void sleep(helper& self, std::unique_lock<std::mutex>& lock) {
        cpu_set_t processors;
        CPU_ZERO(&processors);
        if (self.home >= 0) CPU_SET(self.home, &processors);
        lock.unlock();
        sched_setaffinity(0, sizeof processors, &processors);
        lock = lock_briefly(mutex_);
        self.woken.wait(lock, [&] { return !self.asleep; });
        processors = allowed_;
        wake_some(lock, open_.empty() ? -1 : open_.front()->taken);
        sched_setaffinity(0, sizeof processors, &processors);
    }

    void serve(helper& self, std::size_t index) {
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
                self.home = home_of(index);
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
    cpu_set_t allowed_;
    int first_home_ = 0;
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
