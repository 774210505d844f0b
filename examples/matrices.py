"""One matrix type for every kernel that takes a matrix: as a view, a row table, flat, or with a pitch."""

from typing import Annotated

import numpy as np

import cuferry as cf

SOURCE = """
#define FOR_EACH_CELL(rows, cols)                                \\
    size_t c = blockIdx.x * size_t(blockDim.x) + threadIdx.x;    \\
    size_t r = blockIdx.y * size_t(blockDim.y) + threadIdx.y;    \\
    if (r < rows && c < cols)

__global__ void add_views(cuferry::matrix<double> sum, cuferry::matrix<const double> b) {
    FOR_EACH_CELL(sum.rows(), sum.cols()) sum(r, c) += b(r, c);
}
__global__ void add_tables(double** sum, double** b, int rows, int cols) {
    FOR_EACH_CELL(rows, cols) sum[r][c] += b[r][c];
}
__global__ void add_flat(double* sum, const double* b, int rows, int cols) {
    FOR_EACH_CELL(rows, cols) sum[r * cols + c] += b[r * cols + c];
}
__global__ void add_pitched(double* sum, const double* b, size_t pitch, int rows, int cols) {
    FOR_EACH_CELL(rows, cols) sum[r * pitch / sizeof(double) + c] += b[r * pitch / sizeof(double) + c];
}"""
module = cf.Module(SOURCE)

Dense = cf.Matrix[cf.f64]
Fortran = Annotated[cf.Matrix[cf.f64], cf.Options(order="F")]
Pitched = Annotated[cf.Matrix[cf.f64], cf.Options(pitched=True)]

if __name__ == "__main__":
    rows, cols = 300, 501
    a, b = np.random.default_rng(0).random((2, rows, cols))
    dense, fortran, pitched = (cf.to_device(b, form) for form in (Dense, Fortran, Pitched))
    sums = [cf.to_device(a, form) for form in (Dense, Pitched, Dense, Pitched)]

    module.add_views(sums[0], fortran, threads=(cols, rows))
    module.add_tables(sums[1], dense, rows, cols, threads=(cols, rows))
    module.add_flat(sums[2], dense, rows, cols, threads=(cols, rows))
    module.add_pitched(sums[3].ptr, pitched.ptr, pitched.pitch, rows, cols, threads=(cols, rows))

    for total in sums:
        np.testing.assert_array_equal(total.to_host(), a + b)
    print(f"All four sums equal NumPy's. A row of {8 * cols} bytes has a pitch of {pitched.pitch}.")
