// The parts of the staging engine that only some processors, or some timings, reach.
#include "testing.h"

namespace engine = cuferry::detail;

TEST(only_long_uploads_with_many_threads_and_a_large_cache_stay_in_it) {
    const auto cached = [](size_t megabytes, unsigned threads, size_t cache) {
        return engine::route::choose(megabytes << 20, threads, cache << 20).kind == engine::stores::cached;
    };
    CHECK(cached(250, 16, 300) && cached(8192, 12, 260));
    CHECK(!cached(128, 16, 300) && !cached(1024, 8, 300) && !cached(1024, 16, 105) && !cached(1024, 16, 0));
}

TEST(both_routes_carry_every_byte) {
    std::vector<unsigned char> source(9 << 20);
    for (size_t i = 0; i < source.size(); ++i) source[i] = (i * 2654435761u >> 13) % 255 + 1;
    std::vector<engine::piece> pieces;
    size_t end = 0;
    for (size_t i = 0, from = 0, bytes; from + (bytes = 1 + i * i * 37 % 70001) <= source.size(); ++i) {
        pieces.push_back({end + i % 5 * 3, bytes, &source[from], nullptr});
        from += bytes, end = pieces.back().end();
    }
    std::vector<unsigned char> expected(end);
    for (const engine::piece& each : pieces) std::memcpy(&expected[each.offset], each.host, each.bytes);
    engine::gpu& device = engine::gpu::get(-1);
    const engine::device::scope current(device);
    for (const engine::route way : {engine::route{}, engine::route{engine::stores::cached, 100 << 10, 2}}) {
        auto target = cuferry::to_device(std::vector<unsigned char>(end));
        engine::upload_by(way, device, engine::address_of(target.view().data()), pieces.data(), pieces.size(),
                          engine::gaps::padding, nullptr, nullptr);
        CHECK(target.to_host() == expected);
    }
}

/// A ring whose copies do only what `on_copy` does, and end only when the link is not `stalled`.
struct MockLink {
    static inline std::function<int(engine::address)> on_copy;
    static inline bool stalled;

    engine::gpu& device = engine::gpu::get(-1);
    const engine::device::scope current{device};
    engine::driver api = device.api;
    engine::ring chunks{api};
    engine::outbox box;

    MockLink() {
        on_copy = [](engine::address) { return 0; };
        api.cuMemcpyAsync = [](engine::address to, engine::address, size_t, engine::stream_t) {
            return on_copy(to);
        };
        api.cuEventQuery = [](engine::handle) { return int(stalled); };
    }
    ~MockLink() {
        stalled = false;
        chunks.trim();
        CHECK(chunks.pinned_bytes() == 0);
    }

    void send(engine::address to) { box.send({chunks.take(nullptr), to, 16}); }
};

TEST(chunks_count_against_their_stream_whether_filling_or_copying) {
    for (const size_t most : {size_t(5), ~size_t(0)}) {
        MockLink link;
        link.stalled = true;
        for (int i = 0; i < 3; ++i) link.send(1);
        std::vector<engine::ring::lease> filling;
        while (auto next = link.chunks.take(nullptr, false, most)) filling.push_back(std::move(next));
        CHECK(3 + filling.size() == std::min<size_t>(most, 28));
        const cuferry::stream other;
        CHECK(bool(link.chunks.take(other, false)));
        CHECK(!link.chunks.take(nullptr, false, most)); // Not even the idle one.
        CHECK(bool(link.chunks.take(nullptr, true, most)));
    }
}

// In these, a call from within the driver stands for another thread's.
TEST(a_chunk_that_is_left_in_the_outbox_is_sent_or_given_back) {
    using order = std::vector<engine::address>;
    for (const int status : {0, int(engine::cu::invalid_value)}) {
        MockLink link;
        order copied;
        link.on_copy = [&](engine::address to) {
            if (to == 1) link.send(2);
            copied.push_back(to);
            return to == 1 ? status : 0;
        };
        status ? THROWS("cuMemcpyAsync", link.send(1)) : link.send(1);
        link.send(3);
        CHECK(copied == (status ? order{1, 3} : order{1, 2, 3}));
    }
}

TEST(no_thread_serves_the_others_for_a_whole_upload) {
    MockLink link;
    size_t depth = 0, copies = 0, by_the_first = 0;
    link.on_copy = [&](engine::address) {
        by_the_first += depth++ == 0;
        if (++copies < 200) link.send(1);
        return --depth, 0;
    };
    link.send(1);
    CHECK(copies == 200 && by_the_first == 1 + engine::outbox::shift);
}
