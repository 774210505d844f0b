"""Structs, kernels and helpers that the transfer tests share."""

import enum
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cuferry as cf

cpu_only = pytest.mark.skipif(
    os.environ.get("CUFERRY_BACKEND") == "cuda", reason="drives the CPU back end's stand-in device"
)


@cf.struct
class Track:
    id: cf.i32
    hits: cf.Vec[cf.f32]
    pose: cf.Array[cf.f64] = cf.field(shape=(3, 2))
    parent: cf.Ptr["Track"] = None


@cf.struct
class Link:
    value: cf.i64
    next: cf.Ptr["Link"] = None


@cf.struct
class Thing:
    is_solid: bool = False
    matrix: cf.Array[cf.f64] = cf.field(shape=9)


@cf.struct
class Point:
    x: cf.f32
    y: cf.f32
    tag: cf.i16 = 0


@cf.struct
class Body:
    mass: cf.Vec[cf.f32]
    scale: cf.f32


@cf.struct
class Polygon:
    n: cf.i32
    points: cf.Vec[Point] = cf.field(count="n")


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 4


SOURCE = """
#define EACH(i, n) size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; if (i < (n))
using cuferry::span;

__global__ void scale(span<Track> tracks, float k) { EACH(i, tracks.size()) for (float& hit : tracks[i].hits) hit *= k; }
__global__ void add(span<float> values, float k) { EACH(i, values.size()) values[i] += k; }
__global__ void add_raw(float* values, int n, float k) { EACH(i, n) values[i] += k; }
__global__ void total(span<const float> values, double* out) { *out = 0; for (float v : values) *out += v; }
__global__ void grow(Body body) { EACH(i, body.mass.size()) body.mass[i] *= body.scale; }
__global__ void rescale(Body* body, float k) { body->scale = k; }
__global__ void shift(span<Point> points, Point by) { EACH(i, points.size()) points[i].x += by.x, points[i].y += by.y; }
__global__ void solidify(Thing* things, int i) { if (things[i].is_solid) things[i].matrix[4] += 42; }
__global__ void perimeter(Polygon p, double* out) { *out = 0; for (int i = 0; i < p.n; ++i) *out += p.points[i].x; }
__global__ void set_count(Polygon* p, int n) { p->n = n; }

__global__ void shorten(span<Track> tracks, int i, size_t from, size_t n) { tracks[i].hits = tracks[i].hits.subspan(from, n); }
__global__ void swap_hits(span<Track> t) { auto first = t[0].hits; t[0].hits = t[1].hits; t[1].hits = first; }
__global__ void offset_parent(span<Track> t, int i, long long bytes) { t[i].parent = (Track*)((char*)t.data() + bytes); }
__global__ void reverse_tail(Link* head) {
    Link *done = nullptr, *at = head->next;
    while (at) { Link* next = at->next; at->next = done; at->value *= 10; done = at; at = next; }
    head->next = done;
}

__global__ void push(cuferry::vector<int> out, int n) { EACH(i, n) out.push_back(int(i)); }
__global__ void bump(span<int> values) { EACH(i, values.size()) values[i] += 1; }
__global__ void count(cuferry::vector<const int> values, long long* out) { *out = values.size(); }
__global__ void sum(span<const int> values, long long* out) { *out = 0; for (int v : values) *out += v; }

__global__ void mark(cuferry::matrix<double> m) { EACH(r, m.rows()) for (size_t c = 0; c < m.cols(); ++c) m[r][c] += 100 * r + c; }
__global__ void mark_table(double** m, int rows, int cols) { EACH(r, rows) for (int c = 0; c < cols; ++c) m[r][c] += 100 * r + c; }
__global__ void mark_pitched(double* m, size_t pitch, int rows, int cols) {
    EACH(r, rows) for (int c = 0; c < cols; ++c) ((double*)((char*)m + r * pitch))[c] += 100 * r + c;
}
__global__ void shift_columns(cuferry::columns<Point> points, float k) { EACH(i, points.size()) points[i].x += k * points[i].tag; }
__global__ void scale_columns(cuferry::columns<Track> t, float k) { EACH(i, t.size()) for (float& hit : t[i].hits) hit *= k; }

// Long enough on a GPU that work which fails to wait for it sees the old values.
__global__ void slow_add(span<float> values, float k) {
#ifndef CUFERRY_CPU
    for (long long start = clock64(); clock64() - start < 100000000;) {}
#endif
    EACH(i, values.size()) values[i] += k;
}
"""


@cache
def kernels():
    return cf.Module(SOURCE, types=[Track, Link, Thing, Point, Body, Polygon])


def tracks(n=3):
    return [
        Track(id=i, hits=np.arange(i + 2, dtype=np.float32), pose=np.full((3, 2), float(i))) for i in range(n)
    ]


def chain(n):
    head = None
    for value in reversed(range(n)):
        head = Link(value, head)
    return head


def chain_values(head):
    values = []
    while head is not None:
        values.append(head.value)
        head = head.next
    return values


def round_trip(value, type=None):
    with cf.to_device(value, type) as d:
        return d.to_host()


@contextmanager
def moved():
    """Counts the bytes that cross in the block."""
    before, result = cf.stats(), SimpleNamespace()
    yield result
    after = cf.stats()
    result.up, result.down = (
        after.uploaded_bytes - before.uploaded_bytes,
        after.downloaded_bytes - before.downloaded_bytes,
    )
    result.downloads = after.downloads - before.downloads


def run_script(code, **environment):
    """Runs Python code in a process of its own, with this module's names at hand."""
    prelude = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\nfrom values import *\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(code)]
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result
