// Threads call the const members of one value at the same moment, from each state in which the first call
// has work to do.
#include <algorithm>
#include <functional>
#include <thread>

#include "testing.h"

using Mirror = cuferry::mirror<int>;
using Reader = std::function<bool()>;

static std::atomic<int> wrong{0};

__global__ void push(cuferry::vector<int> to) { to.push_back(7); }
__global__ void count_into(cuferry::vector<const int> from, size_t* count) { *count = from.size(); }

/// Runs each reader on a thread of its own, and returns how many were told of an overflow.
static int together(const std::vector<Reader>& readers) {
    std::atomic<size_t> waiting{readers.size()};
    std::atomic<int> told{0};
    std::vector<std::thread> threads;
    for (const Reader& reader : readers)
        threads.emplace_back([&] {
            for (--waiting; waiting;) std::this_thread::yield();
            try {
                wrong += !reader();
            } catch (const cuferry::error& failure) {
                ++(std::string(failure.what()).find("needed room") == std::string::npos ? wrong : told);
            }
        });
    for (std::thread& each : threads) each.join();
    return told;
}

static bool sevens(const Mirror& numbers, size_t size) {
    const auto values = numbers.read();
    return values.size() == size && size_t(std::count(values.begin(), values.end(), 7)) == size;
}

/// Every pair of readers meets a new mirror, which `prepare` leaves with `size` sevens.
static void read_mirrors(size_t size, bool overflowed, void (*prepare)(Mirror&)) {
    Mirror numbers;
    const Mirror& shared = numbers;
    const std::vector<Reader> readers{
        [&] { return sevens(shared, size); },
        [&] { return shared.size() == size; },
        [&] { return shared.capacity() >= size; },
        [&] { return sevens(Mirror(shared), size); },
        [&] { return shared.device_read().size() == size; },
        [&] {
            size_t count = 0;
            cuferry::launch(count_into, {1, 1}, shared, &count);
            cuferry::synchronize();
            return count == size;
        },
    };
    for (int round = 0; round < 4; ++round)
        for (const Reader& one : readers)
            for (const Reader& other : readers) {
                prepare(numbers = Mirror());
                int told = together({one, other, one, other});
                told += together({readers[0]});
                wrong += told != int(overflowed);
            }
}

static void push_on_the_device(Mirror& numbers, size_t size, unsigned pushes) {
    numbers.resize(size, 7);
    numbers.reserve(size + 4);
    cuferry::launch(push, {1, pushes}, numbers);
}

static void read_values(cuferry::memory memory) {
    const std::vector<int> flat(64 * 64, 7);
    for (int round = 0; round < 50; ++round) {
        const auto matrix = cuferry::zeros<int>(64, 64, {memory});
        const auto numbers = cuferry::to_device(flat, {memory});
        const Reader table = [&] { return matrix.row_pointers()[63] == &matrix.view()(63, 0); };
        const Reader back = [&] { return numbers.to_host() == flat; };
        const Reader lent = [&] { return numbers.view(cuferry::stream()).size() == flat.size(); };
        const Reader in_place = [&] { return memory == cuferry::memory::device || numbers.host()[63] == 7; };
        wrong += together({table, table, back, back, lent, lent, in_place, in_place});
    }
}

int main() {
    constexpr size_t many = 20000;
    read_mirrors(0, false, [](Mirror&) {});
    read_mirrors(many, false, [](Mirror& m) { m.resize(many, 7); });
    read_mirrors(many, false, [](Mirror& m) { m.resize(many, 7), m.device_write(); });
    read_mirrors(many, true, [](Mirror& m) { m.resize(many, 7), m.write().push_back(7); });
    read_mirrors(many + 2, false, [](Mirror& m) { push_on_the_device(m, many, 2); });
    read_mirrors(many + 4, true, [](Mirror& m) { push_on_the_device(m, many, 9); });
    for (int memory = 0; memory < 3; ++memory) read_values(cuferry::memory(memory));
    std::printf("%d wrong\n", wrong.load());
}
