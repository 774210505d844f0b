// A double** matrix whose rows lie anywhere, copied to pitched memory and back.
#include <cstdio>
#include <vector>

#include <cuferry/cuferry.h>

__global__ void add_position(cuferry::matrix<double> m) {
    const size_t r = blockIdx.x, c = threadIdx.x;
    m[r][c] += double(100 * r + c);
}

// A kernel that was written for a table of rows needs no change.
__global__ void negate(double** m) { m[blockIdx.x][threadIdx.x] *= -1; }

int main() {
    constexpr unsigned rows = 40, cols = 70;
    std::vector<std::vector<double>> storage(rows, std::vector<double>(cols, 0.5));
    double* table[rows];
    for (unsigned r = 0; r < rows; ++r) table[r] = storage[r].data();

    cuferry::options how;
    how.pitched = true;
    auto device = cuferry::to_device(cuferry::rows(table, rows, cols), how);
    cuferry::launch(add_position, {rows, cols}, device);
    cuferry::launch(negate, {rows, cols}, device);
    device.to_host(cuferry::rows(table, rows, cols));

    for (unsigned r = 0; r < rows; ++r)
        for (unsigned c = 0; c < cols; ++c)
            if (table[r][c] != -(100 * r + c + 0.5)) return std::puts("wrong"), 1;
    std::printf("%u rows of %zu bytes at a pitch of %zu\n", rows, cols * sizeof(double),
                device.view().pitch());
}
