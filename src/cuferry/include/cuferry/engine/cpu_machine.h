// The state of the CPU back end's stand-in device: its memory and its streams.
// Work runs only when something waits for it, so a missing wait shows every time and not by luck.
#pragma once

#include <unistd.h>

#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cpu_capture.h"
#include "device.h"

namespace cuferry::detail {

class cpu_machine {
public:
    struct stream {
        std::deque<std::function<void()>> work;
        size_t issued = 0, done = 0;
        handle context = nullptr;
        unsigned long long id = 0;
        /// For a per-thread stream: how much of its work the legacy stream waits for, and the reverse.
        size_t awaited_by_legacy = 0, awaited_of_legacy = 0;
    };

    /// A point in a stream's work.
    struct mark {
        std::shared_ptr<stream> on;
        size_t ticket = 0;
    };

    struct block {
        size_t bytes;
        memory kind;
        int ordinal;
        bool pooled;
        /// The program's own memory, which the device has only locked.
        bool registered = false;
    };

    /// Never destroyed, and made anew in a forked child.
    static cpu_machine& get() {
        static std::atomic<cpu_machine*> current{new cpu_machine};
        if (current.load()->generation_ != fork_generation()) current = new cpu_machine;
        return *current;
    }

    /// The status of the first kernel that crashed. As on a GPU, it stays.
    std::atomic<int> fault{0};
    /// For tests: the size of the device, the attributes it lacks, and a countdown of allocations, copies
    /// and launches, which fails the one that takes it to zero.
    std::atomic<size_t> capacity{size_t(sysconf(_SC_PHYS_PAGES)) * size_t(sysconf(_SC_PAGESIZE))};
    std::atomic<int> missing_attribute{0};
    std::atomic<long> fail_in{0};

    /// The pools that exist, and a number that rises with each reset.
    std::atomic<size_t> pools{0};
    std::atomic<unsigned long long> context_id{1};
    cpu_capture capture;

    static handle& context() {
        static thread_local handle current = nullptr;
        return current;
    }

    /// The status with which a call that can fail begins.
    int admit() {
        constexpr int unknown_error = 999;
        return fail_in > 0 && --fail_in == 0 ? unknown_error : fault.load();
    }

    int allocate(address* at, size_t bytes, memory kind, bool pooled = false) {
        if (const int status = capture.unsafe_call()) return status;
        if (const int status = admit()) return status;
        if (!bytes) return cu::invalid_value;
        if (unreaped_ > (size_t(64) << 20)) run_all();
        void* start = nullptr;
        if (bytes > free_bytes() || posix_memalign(&start, 512, bytes) != 0) return cu::out_of_memory;
        std::memset(start, 0xCD, std::min<size_t>(bytes, 64 << 10)); // Fresh memory is not zeros.
        const std::lock_guard<std::mutex> lock(mutex_);
        blocks_[*at = address_of(start)] = {bytes, kind, int(address_of(context())) - 1, pooled};
        if (kind != memory::pinned) used_ += bytes;
        return 0;
    }

    int pin(address at, size_t bytes) {
        if (const int status = capture.unsafe_call()) return status;
        if (const int status = admit()) return status;
        const std::lock_guard<std::mutex> lock(mutex_);
        blocks_[at] = {bytes, memory::pinned, int(address_of(context())) - 1, false, true};
        return 0;
    }

    int free(address at) {
        const std::lock_guard<std::mutex> lock(mutex_);
        const auto found = blocks_.find(at);
        if (found == blocks_.end()) return cu::invalid_value;
        if (found->second.kind != memory::pinned) used_ -= found->second.bytes;
        // Through a volatile pointer, or the compiler drops a store to memory that is about to be freed.
        static void* (*const volatile poison)(void*, int, size_t) = std::memset;
        poison(pointer_to(at), 0xDD, std::min<size_t>(found->second.bytes, 64 << 10));
        if (!found->second.registered) std::free(pointer_to(at));
        blocks_.erase(found);
        return 0;
    }

    int free_later(address at, stream_t on) {
        if (const int status = capture.unsafe_call()) return status;
        block found{};
        if (!find(at, 1, found)) return cu::invalid_value;
        unreaped_ += found.bytes;
        put(on, [this, at, bytes = found.bytes] {
            free(at);
            unreaped_ -= bytes;
        });
        return 0;
    }

    /// Whether one live block holds the whole range.
    bool find(address at, size_t bytes, block& found) {
        const std::lock_guard<std::mutex> lock(mutex_);
        auto after = blocks_.upper_bound(at);
        if (after == blocks_.begin()) return false;
        found = (--after)->second;
        return at - after->first < found.bytes && bytes <= found.bytes - (at - after->first);
    }

    size_t free_bytes() const { return capacity - std::min<size_t>(used_, capacity); }

    size_t live_blocks() {
        const std::lock_guard<std::mutex> lock(mutex_);
        return blocks_.size();
    }

    stream_t create_stream() {
        const auto fresh = std::make_shared<stream>();
        fresh->context = context();
        const std::lock_guard<std::mutex> lock(mutex_);
        const auto name = reinterpret_cast<stream_t>(fresh.get());
        fresh->id = ++streams_made_;
        streams_[name] = fresh;
        return name;
    }

    /// Its work still runs, when something waits for it.
    void destroy_stream(stream_t on) {
        const std::lock_guard<std::mutex> lock(mutex_);
        const auto found = streams_.find(on);
        if (found == streams_.end()) return;
        if (!found->second->work.empty()) orphans_.push_back(found->second);
        streams_.erase(found);
    }

    /// The end of a stream's work so far; no stream at all if the handle is not ours.
    mark end_of(stream_t on) {
        const std::lock_guard<std::mutex> lock(mutex_);
        const std::shared_ptr<stream> found = use(on);
        return {found, found ? found->issued : 0};
    }

    int put(stream_t on, std::function<void()> work) {
        const std::lock_guard<std::mutex> lock(mutex_);
        const std::shared_ptr<stream> found = use(on);
        if (!found) return cu::invalid_value;
        append(*found, std::move(work));
        return 0;
    }

    /// Like a GPU's, the queue is finite: a copy or launch that finds it full waits.
    int submit(stream_t on, std::function<void()> work) {
        if (queued_ > 1024) run_all();
        return put(on, [this, work = std::move(work)] {
            if (!fault) work();
        });
    }

    bool passed(const mark& point) {
        const std::lock_guard<std::mutex> lock(mutex_);
        return !point.on || point.on->done >= point.ticket;
    }

    int run_to(const mark& point) {
        while (!passed(point)) {
            const std::lock_guard<std::recursive_mutex> running(running_);
            std::unique_lock<std::mutex> lock(mutex_);
            if (point.on->done >= point.ticket) break;
            const auto work = std::move(point.on->work.front());
            lock.unlock();
            work();
            lock.lock();
            point.on->work.pop_front();
            ++point.on->done;
            --queued_;
        }
        return fault;
    }

    int run_all() {
        std::vector<mark> ends;
        {
            const std::lock_guard<std::mutex> lock(mutex_);
            orphans_.erase(std::remove_if(orphans_.begin(), orphans_.end(),
                                          [](auto& each) { return each->work.empty(); }),
                           orphans_.end());
            for (const auto& each : orphans_) ends.push_back({each, each->issued});
            for (const auto& each : streams_) ends.push_back({each.second, each.second->issued});
            for (const auto& each : per_thread_) ends.push_back({each.second, each.second->issued});
        }
        for (const mark& end : ends) run_to(end);
        return fault;
    }

    /// As on a GPU, the streams and all memory go, except what came from a pool.
    void reset() {
        run_all();
        std::vector<address> lost;
        {
            const std::lock_guard<std::mutex> lock(mutex_);
            for (const auto& [at, each] : blocks_)
                if (!each.pooled) lost.push_back(at);
            streams_ = {{nullptr, streams_[nullptr]}};
        }
        for (const address at : lost) free(at);
        ++context_id;
    }

private:
    cpu_machine() { streams_[nullptr] = std::make_shared<stream>(); }

    void append(stream& to, std::function<void()> work) {
        to.work.push_back(std::move(work));
        ++to.issued;
        ++queued_;
    }

    void await(stream& waiting, const std::shared_ptr<stream>& other, size_t& awaited) {
        if (std::exchange(awaited, other->issued) < other->issued && other->done < other->issued)
            append(waiting, [this, point = mark{other, other->issued}] { run_to(point); });
    }

    /// The stream that a handle means on this thread. The legacy stream and the per-thread ones are made to
    /// wait for each other, as CUDA's do; two per-thread streams are not.
    std::shared_ptr<stream> use(stream_t on) {
        if (address_of(on) > cu::per_thread_stream) {
            const auto found = streams_.find(on);
            return found == streams_.end() ? nullptr : found->second;
        }
        const std::shared_ptr<stream>& legacy = streams_[nullptr];
        if (address_of(on) == cu::per_thread_stream) {
            std::shared_ptr<stream>& own = per_thread_[thread_number()];
            if (!own) own = std::make_shared<stream>();
            await(*own, legacy, own->awaited_of_legacy);
            return own;
        }
        capture.use_legacy_stream();
        for (auto each = per_thread_.begin(); each != per_thread_.end();) {
            await(*legacy, each->second, each->second->awaited_by_legacy);
            each = each->second->work.empty() ? per_thread_.erase(each) : std::next(each);
        }
        return legacy;
    }

    const unsigned generation_ = fork_generation();
    std::mutex mutex_;
    std::recursive_mutex running_; // One piece of work at a time; a wait runs another stream's from inside.
    std::map<address, block> blocks_;
    std::map<stream_t, std::shared_ptr<stream>> streams_;
    /// By `thread_number`. One with no work left is forgotten, and made again when it is needed.
    std::map<unsigned long long, std::shared_ptr<stream>> per_thread_;
    std::vector<std::shared_ptr<stream>> orphans_;
    unsigned long long streams_made_ = 0;
    std::atomic<size_t> used_{0}, unreaped_{0}, queued_{0};
};

} // namespace cuferry::detail
