"""A header that a release's `cuferry gen` wrote works from C++ and from Python, with its counts."""

from pathlib import Path

import pytest
from cpp.building import command, run

import cuferry as cf
from cuferry.kernels.building.build import build
from cuferry.kernels.building.source import make_source

SOURCE = Path(__file__).parent / "cases" / "released" / "tend.cu"


def test_from_python():
    module = cf.Module(SOURCE)
    types = module.types
    terrace = types["farm::Terrace"](heights=[1, 1], level=6)
    rows = types["farm::Rows<unsigned short, 2>"](items=[2, 2, 2], fixed=[8, 9])
    there = cf.to_device(types["farm::Field"]("east", 1, [types["farm::Stone"]()], terrace, rows))
    module.tend(there, grid=1, block=1)
    back = there.to_host()
    assert (back.stones[0].x, back.terrace.heights.tolist(), back.rows.items.tolist()) == (
        5,
        [1, 6],
        [2, 2, 9],
    )


@pytest.mark.thorough
def test_from_cpp(tmp_path):
    run(*command("g++"), SOURCE, "-o", tmp_path / "program")
    assert run(tmp_path / "program") == "5 6 9"


@pytest.mark.thorough
def test_nvcc_finds_the_same_counts():
    assert build(make_source(SOURCE, [], (), "nvcc"), "sm_90").counts == {
        "farm::Strip": {"heights": "n"},
        "farm::Terrace": {"heights": "n"},
        "farm::Rows<unsigned short, 2>": {"items": "count"},
    }
