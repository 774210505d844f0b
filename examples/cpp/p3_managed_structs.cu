// An array of structs in managed memory, and the same structs as a struct of arrays, under one kernel.
#include <cstdio>
#include <vector>

#include <cuferry/cuferry.h>

struct Thing {
    bool is_solid;
    double matrix[9];
};
CUFERRY_PLAIN(Thing)
CUFERRY_COLUMNS(Thing, is_solid, matrix)

template <class Things>
__global__ void make_identity(Things things) {
    const size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < things.size() && things[i].is_solid)
        for (int k = 0; k < 9; k += 4) things[i].matrix[k] = 1;
}

int main() {
    auto managed = cuferry::zeros<Thing>(1000, {cuferry::memory::managed});
    managed.host()[10].is_solid = true;
    auto columns = cuferry::to_columns(managed.to_host());

    cuferry::launch(make_identity<cuferry::span<Thing>>, {4, 256}, managed);
    cuferry::launch(make_identity<cuferry::columns<Thing>>, {4, 256}, columns);

    const cuferry::span<Thing> in_place = managed.host();
    const std::vector<Thing> copied = columns.to_host();
    for (size_t i = 0; i < copied.size(); ++i)
        if (in_place[i].matrix[8] != (i == 10) || copied[i].matrix[8] != (i == 10))
            return std::puts("wrong"), 1;
    std::printf("both arrangements agree on %zu things\n", copied.size());
}
