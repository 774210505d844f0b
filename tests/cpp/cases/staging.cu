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

TEST(a_slow_link_gets_no_more_chunks_than_may_wait_for_it) {
    engine::gpu& device = engine::gpu::get(-1);
    const engine::device::scope current(device);
    static bool busy;
    engine::driver api = device.api;
    api.cuMemcpyAsync = [](engine::address, engine::address, size_t, engine::stream_t) { return 0; };
    api.cuEventQuery = [](engine::handle) { return int(busy); };
    engine::ring chunks(api);
    busy = true;
    for (int i = 0; i < 10; ++i) chunks.take_within(3, nullptr).copy(1, 1, 16, nullptr);
    chunks.trim();
    CHECK(chunks.pinned_bytes() == 3 * chunks.chunk_bytes());
    busy = false;
    chunks.trim();
    CHECK(chunks.pinned_bytes() == 0);
}

/// A second chunk arrives while the driver is busy with the first.
TEST(a_chunk_that_is_left_in_the_outbox_is_sent_or_given_back) {
    static std::function<int(engine::address)> on_copy;
    engine::gpu& device = engine::gpu::get(-1);
    const engine::device::scope current(device);
    engine::driver api = device.api;
    api.cuMemcpyAsync = [](engine::address to, engine::address, size_t, engine::stream_t) {
        return on_copy(to);
    };
    for (const int status : {0, int(engine::cu::invalid_value)}) {
        engine::ring chunks(api);
        engine::outbox box(nullptr);
        std::vector<engine::address> copied;
        on_copy = [&](engine::address to) {
            if (to == 1) box.send({chunks.take(nullptr), 2, 16});
            copied.push_back(to);
            return to == 1 ? status : 0;
        };
        const auto send = [&](engine::address to) { box.send({chunks.take(nullptr), to, 16}); };
        status ? THROWS("cuMemcpyAsync", send(1)) : send(1);
        send(3);
        using order = std::vector<engine::address>;
        CHECK(copied == (status ? order{1, 3} : order{1, 2, 3}));
        device.synchronize();
        chunks.trim();
        CHECK(chunks.pinned_bytes() == 0);
    }
}
