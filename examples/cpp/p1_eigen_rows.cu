// Dynamic Eigen vectors in a std::vector. Copying the objects with cudaMemcpy would copy their heap pointers;
// to_device copies what they hold, and the kernel gets a view.
#include <cstdio>
#include <vector>

#include <cuferry/eigen.h>

using Rows = std::vector<Eigen::VectorXf>;

__global__ void centre(cuferry::view<Rows> rows) {
    const size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < rows.size()) rows[i].array() -= rows[i].mean();
}

int main() {
    Rows rows;
    for (int n = 2; n < 1000; ++n) rows.push_back(Eigen::VectorXf::LinSpaced(n, 0, float(n - 1)));

    auto device = cuferry::to_device(rows);
    cuferry::launch(centre, {(rows.size() + 255) / 256, 256}, device.view());
    device.to_host(rows);

    for (const Eigen::VectorXf& row : rows)
        if (std::abs(row[0] + float(row.size() - 1) / 2) > 0.01f) return std::puts("wrong"), 1;
    std::printf("centred %zu rows\n", rows.size());
}
