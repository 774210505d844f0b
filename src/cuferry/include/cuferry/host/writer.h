// The second walk, which writes the views, and the upload of a planned value.
#pragma once

#include <mutex>
#include <new>

#include "../detail/staging.h"
#include "planner.h"

namespace cuferry::detail {

/// Uninitialised bytes, aligned for any view.
struct free_aligned {
    void operator()(char* bytes) const { ::operator delete(bytes, std::align_val_t(pitch_unit)); }
};
using buffer = std::unique_ptr<char[], free_aligned>;

inline buffer make_buffer(size_t bytes) {
    return buffer(static_cast<char*>(::operator new(bytes, std::align_val_t(pitch_unit))));
}

/// Meets containers and pointers in the planner's order, so each finds its run next in line.
class writer {
public:
    struct target {
        char* first;
        size_t bytes;
    };

    writer(const planner& plan, address image)
        : pitched(plan.pitched), starts_{image, image + plan.regions().leaves_start()},
          next_{plan.links().views.runs.data() + 1, plan.links().leaves.runs.data()} {}

    const bool pitched;

    target next(bool plain) {
        const run& link = *next_[plain]++;
        return {link.bytes ? pointer_to(starts_[plain] + link.offset) : nullptr, link.bytes};
    }

private:
    const address starts_[2];
    const run* next_[2];
};

/// The bytes of a whole image, produced straight into the staging chunks.
class image_source {
public:
    image_source(const planner& plan, address image) : views_(plan, image), leaves_(plan.regions().leaves) {
        const layout& regions = plan.regions();
        if (regions.views.bytes) pieces_.push_back({0, regions.views.bytes, views_.bytes.get(), &views_});
        const size_t start = regions.leaves_start();
        const run* gathered = nullptr;
        const auto end_gather = [&](const run* last) {
            if (gathered) add(start, *gathered, last->offset + last->bytes - gathered->offset, true);
            gathered = nullptr;
        };
        const run* last = nullptr;
        for (const run& each : regions.leaves.runs) {
            if (!each.bytes) continue;
            if (each.host && (each.bytes < large || each.type->produce)) {
                if (!gathered) gathered = &each;
                last = &each;
                continue;
            }
            end_gather(last);
            if (each.host) add(start, each, each.bytes, false);
        }
        end_gather(last);
    }

    const std::vector<piece>& pieces() const { return pieces_; }
    /// Filled once the pieces have been read.
    const char* views() const { return views_.bytes.get(); }

private:
    /// A run of this size is a piece of its own, which skips the ring if it is pinned.
    static constexpr size_t large = size_t(256) << 10;

    /// The first thread that needs views writes them all, while the others gather leaves.
    struct view_source : converter {
        view_source(const planner& from, address at)
            : plan(from), image(at), bytes(make_buffer(from.regions().views.bytes)) {}

        void read(const void*, size_t from, size_t count, char* out) const override {
            if (const std::lock_guard<std::mutex> lock(mutex); !std::exchange(written, true)) write();
            std::memcpy(out, bytes.get() + from, count);
        }

        void write() const {
            std::memset(bytes.get(), 0, plan.regions().views.bytes);
            writer walk(plan, image);
            for (const run& each : plan.links().views.runs)
                if (each.bytes && !each.has(role::repeated))
                    each.type->write(walk, each.host, bytes.get() + each.offset, each.count());
        }

        const planner& plan;
        const address image;
        const buffer bytes;
        mutable std::mutex mutex;
        mutable bool written = false;
    };

    /// One piece stands for many small runs, and its source is the first of them.
    struct leaf_source : converter {
        explicit leaf_source(const zone& of) : leaves(of) {}

        void read(const void* first, size_t from, size_t count, char* out) const override {
            constexpr std::ptrdiff_t ahead = 8;
            const size_t begin = static_cast<const run*>(first)->offset + from, end = begin + count;
            const run* const last = leaves.runs.data() + leaves.runs.size();
            size_t done = begin;
            for (const run* each = leaves.last_from(begin); each != last && each->offset < end; ++each) {
                if (last - each > ahead && !each[ahead].type->produce)
                    for (size_t line = 0; line < std::min<size_t>(each[ahead].bytes, 512); line += 64)
                        __builtin_prefetch(pointer_to(each[ahead].host_begin() + line));
                const size_t low = std::max(each->offset, done),
                             high = std::min(each->offset + each->bytes, end);
                if (low >= high) continue;
                if (low > done) std::memset(out + (done - begin), 0, low - done);
                if (each->type->produce)
                    each->type->produce(*each, low - each->offset, high - low, out + (low - begin));
                else
                    std::memcpy(out + (low - begin), each->host + (low - each->offset), high - low);
                done = high;
            }
            std::memset(out + (done - begin), 0, end - done);
        }

        const zone& leaves;
    };

    void add(size_t start, const run& first, size_t bytes, bool gather) {
        const void* const source = gather ? static_cast<const void*>(&first) : first.host;
        pieces_.push_back(
            {start + first.offset, bytes, const_cast<void*>(source), gather ? &leaves_ : nullptr});
    }

    view_source views_;
    leaf_source leaves_;
    std::vector<piece> pieces_;
};

} // namespace cuferry::detail
