// The parts of the staging engine that only some sizes, or some timings, reach.
#include <sys/wait.h>

#include "testing.h"

namespace engine = cuferry::detail;

TEST(an_upload_of_many_pieces_carries_every_byte) {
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
    auto target = cuferry::to_device(std::vector<unsigned char>(end));
    engine::upload(device, engine::address_of(target.view().data()), pieces.data(), pieces.size(),
                   engine::gaps::padding, nullptr);
    CHECK(target.to_host() == expected);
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
    MockLink link;
    link.stalled = true;
    for (int i = 0; i < 3; ++i) link.send(1);
    std::vector<engine::ring::lease> filling;
    while (auto next = link.chunks.take(nullptr, false)) filling.push_back(std::move(next));
    CHECK(3 + filling.size() == 28);
    const cuferry::stream other;
    CHECK(bool(link.chunks.take(other, false)));
    CHECK(!link.chunks.take(nullptr, false)); // Not even the idle one.
    CHECK(bool(link.chunks.take(nullptr, true)));
}

bool is_mapped(char* page) { return msync(page, 4096, MS_ASYNC) == 0; }

TEST(a_forked_child_shares_no_page_of_the_ring) {
    MockLink link;
    const auto chunk = link.chunks.take(nullptr);
    CHECK(is_mapped(chunk.data()));
    const pid_t child = fork();
    if (child == 0) _exit(is_mapped(chunk.data()));
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

// With nvcc, Eigen and Thrust bring in cuda.h, which renames this call.
#ifdef CUFERRY_CPU
TEST(a_driver_that_cannot_pin_still_gets_chunks_and_a_reset_frees_them) {
    MockLink link;
    link.api.cuMemHostRegister = [](void*, size_t, unsigned) { return engine::cu::not_supported; };
    char* const page = link.chunks.take(nullptr).data();
    CHECK(is_mapped(page));
    link.chunks.free_after_reset();
    CHECK(!is_mapped(page));
}
#endif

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
