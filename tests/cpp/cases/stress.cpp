// Several threads share the ring, the workers and one value. Run with a small ring, so that they contend.
#include <numeric>
#include <thread>

#include "testing.h"

using Rows = std::vector<std::vector<int>>;

static Rows rows_of(int seed) {
    Rows rows(9000);
    for (size_t i = 0; i < rows.size(); ++i) {
        rows[i].resize(i == 700 ? 150000 : (i * 31 + size_t(seed)) % 40);
        std::iota(rows[i].begin(), rows[i].end(), seed);
    }
    return rows;
}

int main() {
    const Rows common = rows_of(0);
    const auto shared = cuferry::to_device(common);
    cuferry::mirror<int> numbers(100000, 7);
    numbers.device_write();
    std::atomic<int> wrong{0};
    std::vector<std::thread> threads;
    for (int seed = 1; seed <= 4; ++seed)
        threads.emplace_back([&, seed] {
            const cuferry::stream own;
            Rows rows = rows_of(seed), back;
            wrong += numbers.read()[99999] != 7;
            for (int round = 0; round < 6; ++round) {
                CUstream_st* const stream = round % 2 ? static_cast<CUstream_st*>(own) : nullptr;
                auto device = cuferry::to_device(rows, {cuferry::memory(round % 3), stream});
                rows[700][size_t(round)] = -seed;
                device.update(rows, own);
                device.view(stream);
                device.to_host(back);
                wrong += back != rows;
                shared.to_host(back, stream);
                wrong += back != common;
            }
        });
    for (std::thread& each : threads) each.join();
    std::printf("%d wrong\n", wrong.load());
}
