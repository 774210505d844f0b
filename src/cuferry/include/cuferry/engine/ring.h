// A bounded set of pinned chunks, through which pageable data crosses the link.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "capture.h"
#include "driver.h"
#include "pinned_pages.h"
#include "process.h"
#include "spin.h"

namespace cuferry::detail {

class ring {
    struct chunk {
        pinned_pages pages;
        handle copied = nullptr;
        stream_t stream = nullptr;
        /// Whether `copied` is known to have happened, so that the driver need not be asked again.
        bool ended = false;
    };

public:
    /// One use of one chunk, on one stream. The chunk is not handed out again until its copy has ended.
    class lease {
    public:
        lease() = default;
        lease(ring& owner, chunk held, stream_t stream) : owner_(&owner), chunk_(held), stream_(stream) {}
        lease(lease&& other) noexcept { *this = std::move(other); }
        lease& operator=(lease&& other) noexcept {
            std::swap(owner_, other.owner_);
            std::swap(chunk_, other.chunk_);
            std::swap(stream_, other.stream_);
            std::swap(in_flight_, other.in_flight_);
            return *this;
        }
        ~lease() {
            if (owner_) owner_->put_back(chunk_, in_flight_, stream_);
        }

        explicit operator bool() const { return owner_ != nullptr; }
        char* data() const { return chunk_.pages.data(); }

        /// Starts a copy that reads or writes this chunk.
        void copy(address to, address from, size_t bytes) {
            const driver& api = owner_->api_;
            api.check(api.cuMemcpyAsync(to, from, bytes, stream_), "cuMemcpyAsync", bytes);
            if (const int status = api.cuEventRecord(chunk_.copied, stream_)) {
                api.cuStreamSynchronize(stream_);
                api.fail(status, "cuEventRecord", 0);
            }
            chunk_.stream = stream_, chunk_.ended = false;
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
        stream_t stream_ = nullptr;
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
        // An eighth stays out of any one stream's reach, so that a stalled stream stalls no other.
        const size_t most = limit_ - limit_ / 8;
        const auto ours = [&](const chunk& each) { return each.stream == stream; };
        auto lock = lock_briefly(mutex_);
        for (;; returned_.wait(lock)) {
            const bool more = size_t(std::count(leased_.begin(), leased_.end(), stream) +
                                     std::count_if(in_flight_.begin(), in_flight_.end(), ours)) < most;
            const auto usable = [&](chunk& each) { return (more || ours(each)) && has_ended(each); };
            // Once the device has caught up, the chunk that it used last is the one still in the cache.
            if (idle_.empty() && !in_flight_.empty() && usable(in_flight_.back()))
                return claim(std::prev(in_flight_.end()), stream);
            if (more && !idle_.empty()) {
                leased_.push_back(stream);
                const chunk free = idle_.back();
                idle_.pop_back();
                return {*this, free, stream};
            }
            // Copies on one stream end in order, so only the oldest of each run is worth asking about.
            for (auto it = in_flight_.begin(); it != in_flight_.end(); ++it)
                if ((it == in_flight_.begin() || std::prev(it)->stream != it->stream) && usable(*it))
                    return claim(it, stream);
            if (more && made_ < limit_) return grow(lock, stream);
            if (!wait) return {};
            auto oldest = std::find_if(in_flight_.begin(), in_flight_.end(), ours);
            if (more && oldest == in_flight_.end()) oldest = in_flight_.begin();
            if (oldest != in_flight_.end()) {
                lease next = claim(oldest, stream);
                lock.unlock();
                next.in_flight_ = true;
                next.wait();
                return next;
            }
        }
    }

    /// Whether several chunks wait for their turn on `stream`.
    bool is_backed_up(stream_t stream) {
        const auto lock = lock_briefly(mutex_);
        size_t newer = 0;
        for (auto it = in_flight_.rbegin(); it != in_flight_.rend(); ++it)
            if (it->stream == stream && ++newer == 4) {
                if (it->ended) return false;
                const relaxed_capture relaxed(api_);
                return !has_ended(*it);
            }
        return false;
    }

    /// Notes which copies have ended. One thread asks the driver that much faster than many do.
    void collect() {
        const auto lock = lock_briefly(mutex_);
        for (auto it = in_flight_.begin(); it != in_flight_.end();) {
            const bool ended = has_ended(*it);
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
        for (chunk& each : spare) {
            api_.cuEventDestroy(each.copied);
            each.pages.unpin(api_);
            each.pages.unmap();
        }
    }

    /// A reset has ended the copies, destroyed the events and unpinned the pages.
    void free_after_reset() {
        const std::lock_guard<std::mutex> lock(mutex_);
        for (chunk& each : idle_) each.pages.unmap();
        for (chunk& each : in_flight_) each.pages.unmap();
    }

private:
    bool has_ended(chunk& used) const {
        return used.ended = used.ended || api_.cuEventQuery(used.copied) == 0;
    }

    lease claim(std::deque<chunk>::iterator it, stream_t stream) {
        leased_.push_back(stream);
        const chunk taken = *it;
        in_flight_.erase(it);
        return {*this, taken, stream};
    }

    void end_lease(stream_t stream) { leased_.erase(std::find(leased_.begin(), leased_.end(), stream)); }

    lease grow(std::unique_lock<std::mutex>& lock, stream_t stream) {
        leased_.push_back(stream);
        ++made_;
        lock.unlock();
        chunk fresh;
        int status = api_.cuEventCreate(&fresh.copied, cu::disable_timing);
        if (status == 0) status = fresh.pages.map(api_, chunk_bytes_);
        if (status == 0) return {*this, fresh, stream};
        if (fresh.copied) api_.cuEventDestroy(fresh.copied);
        lock.lock();
        --made_;
        end_lease(stream);
        returned_.notify_all();
        api_.fail(status, "cuMemHostRegister", chunk_bytes_, " The memory was for staging a transfer.");
    }

    void put_back(const chunk& used, bool in_flight, stream_t stream) {
        {
            const auto lock = lock_briefly(mutex_);
            end_lease(stream);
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
    /// The stream of each lease.
    std::vector<stream_t> leased_;
    size_t made_ = 0;
};

} // namespace cuferry::detail
