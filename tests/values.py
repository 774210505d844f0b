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

cpu_only = pytest.mark.skipif("cf.backend() != 'cpu'", reason="drives the CPU back end's stand-in device")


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


@cache
def kernels():
    return cf.Module(Path(__file__).with_suffix(".cu"), types=[Track, Link, Thing, Point, Body, Polygon])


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
