// Scattered host bytes, and how a window of them becomes one run.
#pragma once

#include <algorithm>
#include <utility>

#include "bulk_copy.h"

namespace cuferry::detail {

using std::size_t;

/// Produces a piece's device bytes from a host source that has other strides or another type.
struct converter {
    virtual ~converter() = default;
    /// Writes bytes `[from, from + bytes)` of the piece. Called from several threads at once.
    virtual void read(const void* source, size_t from, size_t bytes, char* out) const = 0;
    /// Whether reading a piece a few kilobytes at a time costs little more than reading it at once.
    virtual bool seeks_cheaply() const { return true; }
};

/// Host bytes and their place in a device block. Lists of pieces are sorted by offset, and hold no empty
/// ones. Those of an upload do not overlap; those of a download may.
struct piece {
    size_t offset, bytes;
    void* host;
    const converter* convert;

    size_t end() const { return offset + bytes; }
};

/// The distance from the start of the first piece to the end of the last. There must be one.
inline size_t extent_of(const piece* pieces, size_t count) {
    return pieces[count - 1].end() - pieces->offset;
}

/// Bytes `[begin, end)` of the block, which touch only the pieces `[first, last)`.
struct window {
    size_t begin, end;
    const piece *first, *last;
    bool direct;
};

/// Asking twice for a short piece's last line costs less than a branch on its length would.
[[gnu::always_inline]] inline void prefetch_start(const piece& each) {
    for (size_t line = 0; line <= 512; line += 64)
        __builtin_prefetch(static_cast<const char*>(each.host) + std::min(line, each.bytes - 1));
}

/// Calls `visit(piece, from, bytes, at)` for each piece's share of a window; `at` counts from its start.
template <class Visit>
void for_each_share(const window& part, Visit&& visit) {
    constexpr std::ptrdiff_t ahead = 12;
    for (const piece* each = part.first; each != part.last; ++each) {
        if (part.last - each > ahead) prefetch_start(each[ahead]);
        const size_t begin = std::max(each->offset, part.begin), end = std::min(each->end(), part.end);
        if (begin < end) visit(*each, begin - each->offset, end - begin, begin - part.begin);
    }
}

/// Writes a window's bytes to `out`, with zeros between the pieces.
inline void fill(const window& part, char* out) {
    size_t filled = 0;
    for_each_share(part, [&](const piece& each, size_t from, size_t bytes, size_t at) {
        if (at > filled) std::memset(out + filled, 0, at - filled);
        if (each.convert)
            each.convert->read(each.host, from, bytes, out + at);
        else
            std::memcpy(out + at, static_cast<const char*>(each.host) + from, bytes);
        filled = at + bytes;
    });
}

/// As `fill`, for `bulk_copy`'s kind of target. Short pieces are first joined in the cache.
inline void fill_in_bulk(const window& part, char* out) {
    constexpr size_t line = 64;
    alignas(line) char joined[32 << 10];
    size_t written = 0, held = 0;
    const auto flush = [&] {
        bulk_copy(out + written, joined, held);
        written += std::exchange(held, 0);
    };
    const auto join = [&](size_t bytes, auto&& write) {
        for (size_t done = 0, now; (now = std::min(bytes - done, sizeof joined - held)) != 0; done += now) {
            write(joined + held, done, now);
            if ((held += now) == sizeof joined) flush();
        }
    };
    const auto add_short = [&](const char* source, size_t bytes) {
        // Writing often, and only whole lines, lets the stores drain while the next pieces are fetched.
        if (held >= bulk_run + line) {
            const size_t rest = reinterpret_cast<std::uintptr_t>(out + written + held) % line;
            held -= rest;
            const char* const kept = joined + held;
            flush();
            std::memcpy(joined, kept, held = rest);
        }
        std::memmove(joined + held, source, bytes);
        held += bytes;
    };
    for_each_share(part, [&](const piece& each, size_t from, size_t bytes, size_t at) {
        if (const size_t gap = at - written - held)
            join(gap, [](char* to, size_t, size_t now) { std::memset(to, 0, now); });
        const char* const source = static_cast<const char*>(each.host);
        if (!each.convert && bytes < bulk_run) return add_short(source + from, bytes);
        if (each.convert && each.convert->seeks_cheaply())
            return join(bytes, [&](char* to, size_t done, size_t now) {
                each.convert->read(source, from + done, now, to);
            });
        flush();
        each.convert ? each.convert->read(source, from, bytes, out + at)
                     : bulk_copy(out + at, source + from, bytes);
        written += bytes;
    });
    flush();
    end_bulk_copies();
}

} // namespace cuferry::detail
