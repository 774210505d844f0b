"""Matrices and columns."""

from typing import Annotated

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from values import Point, Polygon, Track, kernels, moved, round_trip, tracks

import cuferry as cf

VALUE = np.arange(35.0).reshape(5, 7)
MARKED = VALUE + 100 * np.arange(5)[:, None] + np.arange(7)
FORMS = [(order, pitched) for order in "CF" for pitched in (False, True)]


def matrix(element=cf.f64, order="C", pitched=False):
    return Annotated[cf.Matrix[element], cf.Options(order=order, pitched=pitched)]


@pytest.mark.parametrize(("order", "pitched"), FORMS)
@pytest.mark.parametrize(
    "source", [VALUE, np.asfortranarray(VALUE), VALUE.astype(">i2"), VALUE.tolist(), list(VALUE)]
)
def test_every_form_of_matrix_reaches_a_view(order, pitched, source):
    d = cf.to_device(source, matrix(cf.f64, order, pitched))
    assert d.pitch == (512 if pitched else 56 if order == "C" else 40)
    kernels().mark(d, threads=5)
    assert_array_equal(d.to_host(), MARKED)
    assert d.to_host().flags[order + "_CONTIGUOUS"]


@pytest.mark.parametrize("pitched", [False, True])
def test_a_matrix_passes_as_a_table_of_rows_and_by_its_pitch(pitched):
    d, e = (cf.to_device(VALUE, matrix(pitched=pitched)) for _ in range(2))
    kernels().mark_table(d, 5, 7, threads=5)
    kernels().mark_pitched(e.ptr, e.pitch, 5, 7, threads=5)
    assert_array_equal(d.to_host(), MARKED)
    assert_array_equal(e.to_host(), MARKED)


def test_only_a_dense_matrix_passes_for_a_pointer():
    dense, pitched = cf.to_device(VALUE), cf.to_device(VALUE, matrix(pitched=True))
    for _ in range(2):
        with pytest.raises(
            cf.ArgumentError, match=r"argument 1, `m`: the matrix is pitched.*\.ptr and \.pitch"
        ):
            kernels().mark_pitched(pitched, 56, 5, 7, threads=5)
        with pytest.raises(cf.ArgumentError, match="C order"):
            kernels().mark_table(cf.to_device(VALUE, matrix(order="F")), 5, 7, threads=5)
        dense.update(VALUE)
        kernels().mark_pitched(dense, 56, 5, 7, threads=5)
        assert_array_equal(dense.to_host(), MARKED)
    assert_array_equal(pitched.to_host(), VALUE)


def test_ragged_rows_pass_as_a_table():
    d = cf.to_device([[1.0, 1.0], [1.0], [1.0, 1.0, 1.0]])
    kernels().mark_table(d, 3, 1, threads=3)
    assert [row.tolist() for row in d.to_host()] == [[1, 1], [101], [201, 1, 1]]


def test_a_block_of_a_matrix_passes_in_place():
    d = cf.zeros(cf.f64, (4, 4))
    kernels().mark(d[2:, 1::2], threads=2)
    assert d.to_host()[2:].tolist() == [[0, 0, 0, 1], [0, 100, 0, 101]]


@pytest.mark.parametrize(("order", "pitched"), FORMS)
def test_matrices_as_members_and_of_structs(order, pitched):
    @cf.struct
    class Plate:
        heat: matrix(cf.f32, order, pitched)
        cells: matrix(Point, order, pitched)
        none: matrix(cf.u8, order, pitched)

    plate = Plate(VALUE, [[Point(r, c) for c in range(3)] for r in range(2)], np.zeros((0, 4), int))
    assert round_trip([plate, plate])[1] == plate
    assert cf.to_device(plate)["cells"]["y"].to_host().tolist() == [[0, 1, 2]] * 2


POINTS = [Point(i, -i, i % 3) for i in range(40)]
TABLE = {"tag": np.arange(40) % 3, "x": np.arange(40.0), "y": list(range(0, -40, -1))}


def test_columns_come_back_as_they_went():
    records = round_trip(np.rec.fromarrays(TABLE.values(), names=list(TABLE)).view(np.ndarray), cf.Vec[Point])
    results = []
    for value in [POINTS, TABLE, records]:
        d = cf.to_device(value, cf.Columns[Point])
        kernels().shift_columns(d, 10, threads=len(d))
        results.append(d.to_host())
    expected = [i + 10 * (i % 3) for i in range(40)]
    assert (
        [point.x for point in results[0]] == results[1]["x"].tolist() == results[2]["x"].tolist() == expected
    )
    assert (type(results[1]), results[2].dtype) == (dict, records.dtype)


def test_a_column_is_dense():
    d = cf.to_device(POINTS, cf.Columns[Point])
    with moved() as counted:
        assert d["tag"].to_host().tolist() == [i % 3 for i in range(40)]
    assert (counted.down, d["y"].ptr - d["x"].ptr >= 160) == (80, True)


def test_rows_of_columns():
    d, expected = cf.to_device(POINTS, cf.Columns[Point]), list(POINTS)
    expected[3:5], expected[9] = [Point(0, 0, 1), Point(0, 0, 2)], Point(1, 1, 1)
    d[3:5].update(expected[3:5])
    d[9].update(expected[9])
    assert (d.to_host(), d[9].to_host(), d[4:6].to_host()) == (expected, expected[9], expected[4:6])
    kernels().shift_columns(d[3:5], 1, threads=2)
    assert d["x"][2:6].to_host().tolist() == [2, 1, 2, 5]


def test_columns_into():
    d = cf.to_device(POINTS, cf.Columns[Point])
    table, objects = {name: np.zeros(40) for name in TABLE}, [Point(0, 0) for _ in POINTS]
    column = table["y"]
    assert (d.to_host(into=objects), d.to_host(into=table)["y"] is column, column[5]) == (POINTS, True, -5)


def test_columns_of_nested_structs():
    d = cf.to_device(tracks(), cf.Columns[Track])
    kernels().scale_columns(d, 2, threads=3)
    assert [each.hits[-1] for each in d.to_host()] == [2, 4, 6]
    assert d[1]["hits"].to_host().tolist() == [0, 2, 4]
    polygons = [Polygon(1, POINTS[:1]), Polygon(2, POINTS[:2])]
    assert round_trip(polygons, cf.Columns[Polygon]) == polygons
    assert round_trip([], cf.Columns[Point]) == []
    assert not cf.zeros(cf.Columns[Point], 5).to_host()["x"].any()


def test_columns_and_structs_do_not_pass_for_each_other():
    with pytest.raises(cf.ArgumentError, match="columns"):
        kernels().shift(cf.to_device(POINTS, cf.Columns[Point]), Point(0, 0), threads=1)
    with pytest.raises(cf.ArgumentError, match="columns"):
        kernels().shift_columns(cf.to_device(POINTS), 1, threads=1)


@pytest.mark.gpu
@pytest.mark.parametrize(("order", "pitched"), FORMS)
def test_adding_large_matrices(order, pitched):
    module = cf.Module("""
    #define INDEX(axis) size_t(blockIdx.axis) * blockDim.axis + threadIdx.axis
    #define AT size_t r = INDEX(y), c = INDEX(x); if (r < 5000 && c < 5000)
    using cuferry::matrix;
    __global__ void view(matrix<double> a, matrix<const double> b) { AT a(r, c) += b(r, c); }
    __global__ void table(double** a, const double* const* b) { AT a[r][c] += b[r][c]; }
    __global__ void flat(double* a, const double* b, size_t pitch) {
        AT a[r * pitch / 8 + c] += b[r * pitch / 8 + c];
    }""")
    first, second = np.random.default_rng(0).random((2, 5000, 5000))
    a, b = (cf.to_device(each, matrix(cf.f64, order, pitched)) for each in (first, second))
    module.view(a, b, threads=(5000, 5000))
    module.flat(*((a.ptr, b.ptr) if pitched else (a, b)), a.pitch, threads=(5000, 5000))
    expected = first + second + second
    if order == "C":
        module.table(a, b, threads=(5000, 5000))
        expected += second
    assert np.array_equal(a.to_host(), expected)
