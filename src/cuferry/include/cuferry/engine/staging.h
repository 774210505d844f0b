// The staging engine: threads move scattered host pieces through the pinned ring while earlier chunks
// cross the link. Small transfers stay on the calling thread, and large pinned pieces skip the ring.
#pragma once

#include <chrono>
#include <cmath>
#include <cstring>

#include "device.h"
#include "outbox.h"
#include "pieces.h"
#include "workers.h"

namespace cuferry::detail {

/// What an upload does with the device bytes between its pieces.
enum class gaps { padding, keep };

/// Called now and then on the calling thread during a long transfer, which it may end by throwing.
using interruption = void (*)();

/// One upload or download, cut into windows that threads take in turn.
class transfer {
public:
    static constexpr size_t any_gap = ~size_t(0);

    /// The least that is worth a call to the driver.
    static constexpr size_t worth_a_call = size_t(256) << 10;

    /// Windows are cut to between `worth_a_call` and `largest` bytes, and span no gap above `bridge`.
    /// `any_gap` promises that pieces do not overlap.
    transfer(device& owner, const piece* pieces, size_t count, size_t bridge, size_t largest, stream_t stream,
             interruption poll)
        : owner_(owner), stream_(stream), poll_(poll) {
        const piece* const last = pieces + count;
        const size_t extent = extent_of(pieces, count);
        const unsigned limit = threads_for(extent, count);
        // Two windows for each thread: more cost more in calls to the driver than they gain in overlap.
        const size_t even = std::max(round_up(extent / (2 * limit), 4096), worth_a_call);
        full_size_ = std::min({even, largest, owner.staging.chunk_bytes()});
        ramp_ = limit;
        for (const piece* next = pieces; next != last;) next = cut(next, last, bridge);
        threads_ = std::min(limit, threads_for(bytes_ - direct_bytes_, count));
    }

    size_t bytes() const { return bytes_; }
    /// Whether to copy past the caches.
    bool bulk() const { return bytes_ >= worth_a_call / 2; }

    /// Runs `work(next)` on each thread; `next()` yields windows until there are none, or one thread failed.
    template <class Work>
    void run(Work&& work) {
        if (threads_ > 1) owner_.staging.collect();
        try {
            workers::share(threads_, [&](bool caller) {
                try {
                    const device::scope current(owner_);
                    work([&]() -> const window* {
                        if (caller) poll();
                        const size_t index = next_++;
                        return index < windows_.size() ? &windows_[index] : nullptr;
                    });
                } catch (...) {
                    next_ = windows_.size();
                    throw;
                }
            });
        } catch (...) {
            owner_.api.cuStreamSynchronize(stream_);
            throw;
        }
        if (direct_bytes_) owner_.api.check(owner_.api.cuStreamSynchronize(stream_), "cuStreamSynchronize");
    }

    /// Whether the device copies this piece itself, with no staging.
    static bool is_pinned(const device& owner, const piece& each) {
        if (each.convert || each.bytes < worth_a_call) return false;
        const address start = address_of(each.host);
        return owner.locate(start).type == cu::host_memory &&
               owner.locate(start + each.bytes - 1).type == cu::host_memory;
    }

private:
    /// Each thread adds the same cost, to wake it and serve its windows, and saves less than the one before.
    /// So the best number grows as the root of the work. Finding a piece is worth a few cache lines.
    unsigned threads_for(size_t bytes, size_t pieces) const {
        const size_t halves = 2 * (bytes + 512 * pieces) / worth_a_call;
        if (halves < 4) return 1;
        return std::min(unsigned(std::sqrt(double(halves))), workers::limit());
    }

    void add(const window& part) {
        windows_.push_back(part);
        bytes_ += part.end - part.begin;
        if (part.direct) direct_bytes_ += part.end - part.begin;
    }

    /// The first windows grow one by one, so that the link has work before every thread has filled a whole
    /// one.
    size_t next_size() const {
        if (windows_.size() >= ramp_) return full_size_;
        return std::min(full_size_,
                        std::max(round_up(full_size_ / ramp_ * (windows_.size() + 1), 4096), worth_a_call));
    }

    /// Makes windows for a piece that fills one or more, or for as many small pieces as fit in one.
    const piece* cut(const piece* first, const piece* last, size_t bridge) {
        if (is_pinned(owner_, *first)) {
            add({first->offset, first->end(), first, first + 1, true});
            return first + 1;
        }
        size_t begin = first->offset, end = first->end(), size = next_size();
        for (; end - begin > size; begin += size, size = next_size())
            add({begin, begin + size, first, first + 1, false});
        const auto fits = [&](const piece& each) {
            return each.offset >= begin && each.end() - begin <= size;
        };
        const piece* next = first + 1;
        if (bridge == any_gap) {
            next = std::partition_point(next, last, fits);
            end = next[-1].end();
        } else {
            for (; next != last && fits(*next) && next->offset <= end + bridge; ++next)
                end = std::max(end, next->end());
        }
        add({begin, end, first, next, false});
        return next;
    }

    void poll() {
        if (!poll_ || windows_.size() < 32) return;
        const auto now = std::chrono::steady_clock::now();
        if (polled_ == decltype(polled_){}) polled_ = now;
        if (now - polled_ < std::chrono::milliseconds(50)) return;
        polled_ = now;
        poll_();
    }

    device& owner_;
    const stream_t stream_;
    const interruption poll_;
    std::chrono::steady_clock::time_point polled_{};
    std::vector<window> windows_;
    std::atomic<size_t> next_{0};
    size_t full_size_ = 0, ramp_ = 1, bytes_ = 0, direct_bytes_ = 0;
    unsigned threads_ = 1;
};

inline void copy(const device& owner, address to, address from, size_t bytes, stream_t stream) {
    if (bytes) owner.api.check(owner.api.cuMemcpyAsync(to, from, bytes, stream), "cuMemcpyAsync", bytes);
}

inline void zero(const device& owner, address at, size_t bytes, stream_t stream) {
    if (bytes) owner.api.check(owner.api.cuMemsetD8Async(at, 0, bytes, stream), "cuMemsetD8Async", bytes);
}

/// Copies `rows` runs of `width` bytes within the device: a gather, a scatter, or a change of pitch.
inline void copy_rows(const device& owner, address to, size_t to_pitch, address from, size_t from_pitch,
                      size_t width, size_t rows, stream_t stream) {
    if (!width || !rows) return;
    if (to_pitch == width && from_pitch == width) return copy(owner, to, from, width * rows, stream);
    if (rows == 1 || std::max(to_pitch, from_pitch) >= size_t(1) << 31) { // The driver's limit on a pitch.
        for (size_t row = 0; row < rows; ++row)
            copy(owner, to + row * to_pitch, from + row * from_pitch, width, stream);
        return;
    }
    const cu::copy_2d request{{0, 0, cu::unified_memory, nullptr, from, nullptr, from_pitch},
                              {0, 0, cu::unified_memory, nullptr, to, nullptr, to_pitch},
                              width,
                              rows};
    owner.api.check(owner.api.cuMemcpy2DAsync(&request, stream), "cuMemcpy2DAsync", width * rows);
}

/// Returns once the pieces have been read. The data arrives in the order of `stream`.
inline void upload(device& owner, address block, const piece* pieces, size_t count, gaps between,
                   stream_t stream, interruption poll = nullptr) {
    if (!count) return;
    transfer job(owner, pieces, count, between == gaps::padding ? transfer::any_gap : 0,
                 owner.staging.chunk_bytes(), stream, poll);
    const auto write = job.bulk() ? fill_in_bulk : fill;
    outbox filled;
    job.run([&](auto&& next) {
        while (const window* part = next()) {
            const size_t bytes = part->end - part->begin;
            if (part->direct) {
                copy(owner, block + part->begin, address_of(part->first->host), bytes, stream);
                continue;
            }
            ring::lease chunk = owner.staging.take(stream);
            write(*part, chunk.data());
            filled.send({std::move(chunk), block + part->begin, bytes});
        }
    });
    ++owner.count.uploads;
    owner.count.uploaded_bytes += job.bytes();
}

/// Returns once the pieces have been written, after all earlier work on `stream`.
inline void download(device& owner, address block, const piece* pieces, size_t count, stream_t stream,
                     interruption poll = nullptr) {
    if (!count) return;
    // Fetching a short gap costs less than starting another copy. Small windows are still in the cache
    // when their threads get to them.
    transfer job(owner, pieces, count, 16 << 10, size_t(2) << 20, stream, poll);
    // Otherwise every thread would spin, holding a chunk, behind a kernel that is still running.
    if (job.bytes() > owner.staging.chunk_bytes()) owner.synchronize(stream);
    // Threads that call the driver at once put each other to sleep, so they queue here instead.
    std::mutex driver_turn;
    job.run([&](auto&& next) {
        ring::lease arriving;
        const window* awaited = nullptr;
        const auto deliver = [&] {
            if (!awaited) return;
            arriving.wait();
            for_each_share(*std::exchange(awaited, nullptr),
                           [&](const piece& each, size_t from, size_t bytes, size_t at) {
                               char* const to = static_cast<char*>(each.host) + from;
                               if (job.bulk()) return bulk_copy(to, arriving.data() + at, bytes);
                               std::memcpy(to, arriving.data() + at, bytes);
                           });
            end_bulk_copies();
        };
        while (const window* part = next()) {
            const size_t bytes = part->end - part->begin;
            if (part->direct) {
                copy(owner, address_of(part->first->host), block + part->begin, bytes, stream);
                continue;
            }
            // The next window crosses the link while this thread unpacks the last one.
            ring::lease chunk = owner.staging.take(stream, !arriving);
            if (!chunk) {
                deliver();
                chunk = std::move(arriving);
            }
            auto turn = lock_briefly(driver_turn);
            chunk.copy(address_of(chunk.data()), block + part->begin, bytes);
            turn.unlock();
            deliver();
            arriving = std::move(chunk);
            awaited = part;
        }
        deliver();
    });
    ++owner.count.downloads;
    owner.count.downloaded_bytes += job.bytes();
}

} // namespace cuferry::detail
