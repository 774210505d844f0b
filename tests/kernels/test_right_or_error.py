"""Modules that once gave a wrong value in silence."""

import enum
from dataclasses import dataclass
from pathlib import Path

import pytest

import cuferry as cf

Phase = enum.IntEnum("Phase", {"GAS": 0, "SOLID": 1})
SOURCE = """
enum Phase { SOLID, GAS };
struct Cell { Phase phase; };
struct Grid { cuferry::span<Cell> cells; };
__device__ Phase* chosen;
__global__ void boil(Phase* p) { *p = GAS; }
__global__ void deep(Grid* grid) {}
__global__ void by_value(Cell cell) {}
"""


@dataclass
class Cell:
    phase: Phase


@dataclass
class Grid:
    cells: list[Cell]


@pytest.fixture(scope="module")
def module():
    return cf.Module(SOURCE)


def test_enumerators_are_compared(module):
    with pytest.raises(cf.ArgumentError, match="Phase::SOLID is 0 in the kernel but 1 in the value"):
        module.boil(cf.to_device([Phase.SOLID]), threads=1)
    with pytest.raises(cf.ArgumentError, match=r"Cell\.phase: Phase::SOLID"):
        module.deep(cf.to_device(Grid([Cell(Phase.GAS)])), threads=1)
    with pytest.raises(cf.ArgumentError, match="SOLID"):
        module.by_value(Cell(Phase.GAS), threads=1)
    with pytest.raises(cf.ArgumentError, match="SOLID"):
        module.globals["chosen"] = cf.to_device([Phase.GAS])


def test_one_member_of_another_enum_is_compared():
    module = cf.Module("""
    enum Phase { SOLID, GAS };
    struct Cell { Phase phase; Phase bits : 2; };
    __device__ Phase chosen;
    __global__ void put(Phase p, Cell c, int* out) { *out = p == GAS; }""")
    out, own, cell = cf.zeros(cf.i32, 1), module.types["Phase"], module.types["Cell"]
    for right in (own.GAS, 1, enum.IntEnum("State", {"kSolid": 0, "kGas": 1}).kGas):
        out[:] = 0
        module.put(right, cell(right, right), out, threads=1)
        assert out[0] == 1
    for wrong in (
        lambda: module.put(Phase.GAS, cell(), out, threads=1),
        lambda: module.put(0, cell(Phase.GAS), out, threads=1),
        lambda: module.globals.__setitem__("chosen", Phase.GAS),
        lambda: cf.to_device(cell(0, Phase.GAS)),
        lambda: cf.to_device([cell(Phase.GAS)] * 50_000),
        lambda: cf.to_device([Phase.GAS], cf.Vec[own]),
    ):
        with pytest.raises(cf.Error, match="of another enum: Phase::SOLID is 0 here"):
            wrong()


def test_an_enum_that_means_the_same_passes(module):
    for own in (module.types["Phase"], enum.IntEnum("State", {"kSolid": 0, "kGas": 1, "kPlasma": 2})):
        there = cf.to_device([own(0)])
        module.boil(there, grid=1, block=1)
        assert there.to_host()[0] == own(1)


def test_a_folder_named_like_the_standard_library(tmp_path):
    (tmp_path / "c++").mkdir()
    (tmp_path / "c++/k.cu").write_text("""namespace geo { struct vector { float x, y, z; }; }
    struct Ray { geo::vector at; int id; };
    __global__ void k(Ray* ray) { ray->at.x += 1; }""")
    Ray = cf.Module(tmp_path / "c++/k.cu").types["Ray"]
    assert cf.to_device(Ray(id=1)).to_host().id == 1


@pytest.mark.parametrize(
    ("preamble", "file", "exists"),
    [
        ('#if __has_include("tune.h")\n#include "tune.h"\n#else\n#define VALUE 1\n#endif', "tune.h", False),
        pytest.param('/* NVRTC only */ #include "tune.h"', "tune.h", True, marks=pytest.mark.thorough),
        pytest.param('#include "link/top.h" // NVRTC only', "real/tune.h", True, marks=pytest.mark.thorough),
    ],
)
def test_no_stale_kernel(tmp_path, monkeypatch, preamble, file, exists):
    def value():
        out = cf.zeros(cf.i32, 1)
        cf.Module(preamble + "\n__global__ void k(int* out) { *out = VALUE; }").k(out, threads=1)
        return out.to_host()[0]

    monkeypatch.chdir(tmp_path)
    Path("real/inner").mkdir(parents=True)
    Path("real/inner/top.h").write_text('#include "../tune.h"\n')
    Path("link").symlink_to("real/inner")
    if exists:
        Path(file).write_text("#define VALUE 1\n")
    assert value() == 1
    Path(file).write_text("#define VALUE 22\n")
    assert value() == 22
