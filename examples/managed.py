"""Structs in managed memory, used from both sides with no copy call. Then the same as a struct of arrays."""

import cuferry as cf


@cf.struct
class Cell:
    is_solid: bool = False
    matrix: cf.Array[cf.f64] = cf.field(shape=9)


SOURCE = """
template <class Cells>
__device__ void stiffen(Cells cells) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < cells.size() && cells[i].is_solid)
        for (int k = 0; k < 9; k += 4) cells[i].matrix[k] = 1;
}
__global__ void stiffen_structs(cuferry::span<Cell> cells) { stiffen(cells); }
__global__ void stiffen_columns(cuferry::columns<Cell> cells) { stiffen(cells); }
"""
module = cf.Module(SOURCE, types=[Cell])

if __name__ == "__main__":
    identity = [1, 0, 0, 0, 1, 0, 0, 0, 1]

    cells = cf.zeros(Cell, 100, memory="managed")
    cells.host()[10].is_solid = True
    module.stiffen_structs(cells, threads=len(cells))
    print(cells.host()[10])  # host() waits for the kernel.
    assert cells.host()[10].matrix.tolist() == identity and cells.host().matrix.sum() == 3

    columns = cf.to_device([Cell(is_solid=i == 10) for i in range(100)], cf.Columns[Cell])
    module.stiffen_columns(columns, threads=len(columns))
    assert columns.to_host()[10] == Cell(True, identity)
