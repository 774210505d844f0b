// A bounded set of pinned chunks, through which pageable data crosses the link.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "driver.h"
#include "patience.h"
#include "process.h"

namespace cuferry::detail {

class ring {
    struct chunk {
        char* bytes = nullptr;
        handle copied = nullptr;
        stream_t stream = nullptr;
    };

public:
    /// One thread's use of one chunk. The chunk is not handed out again until its copy has ended.
    class lease {
    public:
        lease() = default;
        lease(ring& owner, chunk held) : owner_(&owner), chunk_(held) {}
        lease(lease&& other) noexcept { *this = std::move(other); }
        lease& operator=(lease&& other) noexcept {
            std::swap(owner_, other.owner_);
            std::swap(chunk_, other.chunk_);
            std::swap(in_flight_, other.in_flight_);
            return *this;
        }
        ~lease() {
            if (owner_) owner_->put_back(chunk_, in_flight_);
        }

        explicit operator bool() const { return owner_ != nullptr; }
        char* data() const { return chunk_.bytes; }

        /// Starts a copy that reads or writes this chunk.
        void copy(address to, address from, size_t bytes, stream_t stream) {
            const driver& api = owner_->api_;
            api.check(api.cuMemcpyAsync(to, from, bytes, stream), "cuMemcpyAsync", bytes);
            if (const int status = api.cuEventRecord(chunk_.copied, stream)) {
                api.cuStreamSynchronize(stream);
                api.fail(status, "cuEventRecord", 0);
            }
            chunk_.stream = stream;
            in_flight_ = true;
        }

        void wait() {
            owner_->api_.check(owner_->api_.cuEventSynchronize(chunk_.copied), "cuEventSynchronize");
            in_flight_ = false;
        }

    private:
        friend class ring;
        ring* owner_ = nullptr;
        chunk chunk_;
        bool in_flight_ = false;
    };

    explicit ring(const driver& api)
        : api_(api), budget_(std::max<size_t>(setting("CUFERRY_STAGING_BYTES", size_t(128) << 20), 4096)),
          chunk_bytes_(std::clamp<size_t>(budget_ / 32 / 4096 * 4096, 4096, size_t(4) << 20)),
          limit_(budget_ / chunk_bytes_) {}

    size_t chunk_bytes() const { return chunk_bytes_; }

    size_t pinned_bytes() {
        std::lock_guard<std::mutex> lock(mutex_);
        return made_ * chunk_bytes_;
    }

    /// A thread that already holds a lease must pass `wait = false`, and may then get none.
    lease take(stream_t stream, bool wait = true) {
        auto lock = lock_briefly(mutex_);
        for (;; returned_.wait(lock)) {
            // Once the device has caught up, the chunk that it used last is the one still in the cache.
            if (idle_.empty() && !in_flight_.empty() && api_.cuEventQuery(in_flight_.back().copied) == 0)
                return claim(std::prev(in_flight_.end()));
            if (!idle_.empty()) {
                const chunk free = idle_.back();
                idle_.pop_back();
                return {*this, free};
            }
            // Copies on one stream end in order, so only the oldest of each run is worth asking about.
            auto oldest = in_flight_.end();
            size_t ours = 0;
            for (auto it = in_flight_.begin(); it != in_flight_.end(); ++it) {
                const bool first = it == in_flight_.begin() || std::prev(it)->stream != it->stream;
                if (first && api_.cuEventQuery(it->copied) == 0) return claim(it);
                if (it->stream == stream && ours++ == 0) oldest = it;
            }
            // A quarter stays out of any one stream's reach, so that a stalled stream stalls no other.
            if (made_ < limit_ && ours < limit_ - limit_ / 4) return grow(lock);
            if (!wait) return {};
            if (!in_flight_.empty()) return await(ours ? oldest : in_flight_.begin(), lock);
        }
    }

    /// As `take`, but once `ahead` copies are under way on `stream` it waits for the oldest. After `collect`,
    /// that keeps a transfer to few chunks.
    lease take_within(size_t ahead, stream_t stream) {
        auto lock = lock_briefly(mutex_);
        const auto ours = [&](const chunk& each) { return each.stream == stream; };
        if (size_t(std::count_if(in_flight_.begin(), in_flight_.end(), ours)) >= ahead)
            return await(std::find_if(in_flight_.begin(), in_flight_.end(), ours), lock);
        lock.unlock();
        return take(stream);
    }

    /// Notes which copies have ended. One thread asks the driver that much faster than many do.
    void collect() {
        const auto lock = lock_briefly(mutex_);
        for (auto it = in_flight_.begin(); it != in_flight_.end();) {
            const bool ended = api_.cuEventQuery(it->copied) == 0;
            if (ended) idle_.push_back(*it);
            it = ended ? in_flight_.erase(it) : it + 1;
        }
    }

    /// Frees the chunks that no transfer is using.
    void trim() {
        collect();
        std::vector<chunk> spare;
        {
            std::lock_guard<std::mutex> lock(mutex_);
            spare.swap(idle_);
            made_ -= spare.size();
        }
        returned_.notify_all();
        for (const chunk& each : spare) {
            api_.cuEventDestroy(each.copied);
            api_.cuMemFreeHost(each.bytes);
        }
    }

private:
    lease claim(std::deque<chunk>::iterator it) {
        const chunk taken = *it;
        in_flight_.erase(it);
        return {*this, taken};
    }

    lease await(std::deque<chunk>::iterator it, std::unique_lock<std::mutex>& lock) {
        lease next = claim(it);
        lock.unlock();
        next.in_flight_ = true;
        next.wait();
        return next;
    }

    lease grow(std::unique_lock<std::mutex>& lock) {
        ++made_;
        lock.unlock();
        chunk fresh;
        void* bytes = nullptr;
        int status = api_.cuEventCreate(&fresh.copied, cu::disable_timing);
        if (status == 0) status = api_.cuMemHostAlloc(&bytes, chunk_bytes_, cu::portable);
        fresh.bytes = static_cast<char*>(bytes);
        if (status == 0) return {*this, fresh};
        if (fresh.copied) api_.cuEventDestroy(fresh.copied);
        lock.lock();
        --made_;
        returned_.notify_all();
        api_.fail(status, "cuMemHostAlloc", chunk_bytes_, " The memory was for staging a transfer.");
    }

    void put_back(const chunk& used, bool in_flight) {
        {
            const auto lock = lock_briefly(mutex_);
            in_flight ? in_flight_.push_back(used) : idle_.push_back(used);
        }
        returned_.notify_all();
    }

    const driver& api_;
    const size_t budget_, chunk_bytes_, limit_;
    std::mutex mutex_;
    std::condition_variable returned_;
    std::vector<chunk> idle_;
    std::deque<chunk> in_flight_;
    size_t made_ = 0;
};

} // namespace cuferry::detail
