"""Modules that a release pickled load and launch. Running this file stores the present release's pickles."""

import pickle
import pickletools
import sys
from pathlib import Path

import pytest
from values import Colour, Point, Track, tracks

import cuferry as cf

STORED = Path(__file__).with_name("pickles")
SOURCE = """
struct Strip { float* heights; int n; };
__global__ void raise_last(Strip* strip) { strip->heights[strip->n - 1] += STEP; }
__global__ void count(cuferry::span<Track> tracks, int* out) { *out = tracks.size() + Colour::BLUE; }
__global__ void shift(cuferry::columns<Point> points) { points[0].x += STEP; }
"""


def make():
    types = [Track, Colour, cf.Columns[Point]]
    return cf.Module(SOURCE, types=types, counts={"Strip.heights": "n"}, options=["-DSTEP=3", "-std=c++17"])


@pytest.mark.parametrize("file", [*STORED.glob("module.*.pickle"), None], ids=lambda file: file and file.stem)
def test_it_launches(file):
    module = pickle.loads(file.read_bytes() if file else pickle.dumps(make()))
    strip, out = cf.to_device(module.types["Strip"](heights=[1, 2])), cf.zeros(cf.i32, 1)
    points = cf.to_device([Point(1, 2)], cf.Columns[Point])
    module.raise_last(strip, grid=1, block=1)
    module.count(cf.to_device(tracks()), out, grid=1, block=1)
    module.shift(points, grid=1, block=1)
    assert strip.to_host().heights.tolist() == [1, 5]
    assert out.to_host()[0] == len(tracks()) + Colour.BLUE
    assert points.to_host()[0] == Point(4, 2)


def test_a_new_pickle_names_one_module_of_cuferry_and_holds_no_generated_text():
    assert list(STORED.glob("module.*.pickle"))
    data = pickle.dumps(cf.Module("__global__ void k() {}"))
    texts = {text for _, text, _ in pickletools.genops(data) if isinstance(text, str)}
    assert {text for text in texts if text.startswith(("cuferry", "#include"))} == {"cuferry.kernels.module"}


if __name__ == "__main__":
    (STORED / f"module.{sys.argv[1]}.pickle").write_bytes(pickle.dumps(make(), 4))
