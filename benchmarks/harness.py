"""What the transfer benchmarks share: a list of rows, a fair race, and figures beside their targets."""

import gc
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache

import numpy as np

KIB, MIB, GIB = 2**10, 2**20, 2**30
OURS, LINK = "cuferry", "pinned copy"
ROWS = {}
rng = np.random.default_rng()

try:
    import cupy
    import cupyx
except ImportError:
    cupy = cupyx = None


def row(name, title, *, two_cores=False, gpu=True):
    """Registers `function(report)`. With `two_cores` it also runs as NAME@2, held to two cores."""

    def register(function):
        ROWS[name] = {"function": function, "title": title, "gpu": gpu, "two_cores": two_cores}
        return function

    return register


@dataclass
class Report:
    name: str
    title: str
    two_cores: bool = False
    timings: dict = field(default_factory=dict)
    figures: list = field(default_factory=list)
    sweep: list = field(default_factory=list)
    errors: list = field(default_factory=list)

    def race(self, make, contenders, *, rounds, calls=1):
        """Times each contender, a pair of `run(data)` and `check(data, result)`, on fresh `make()`s.

        The first round is reported apart, and the last is checked. One that fails leaves the race.
        `calls` is the number of operations in one run.
        """
        rounds = min(rounds, 3) if self.two_cores else rounds
        times = {name: [] for name in contenders}
        for round in range(1 + rounds):
            data = None
            data = _without_collector(make)
            names = list(times)
            # Whoever goes later finds more of the data in the processor's cache.
            for name in names[round % len(names) :] + names[: round % len(names)]:
                run, check = contenders[name]
                try:
                    synchronize()
                    start = time.perf_counter()
                    result = run(data)
                    synchronize()
                    times[name].append((time.perf_counter() - start) / calls)
                    if round == rounds and check and not check(data, result):
                        raise AssertionError("the values are wrong")
                except Exception as error:
                    if name == OURS:
                        raise
                    self.errors.append(f"{name}: {error!r}")
                    del times[name]
                result = None
        self.timings |= {
            name: {"first": each[0], "median": statistics.median(each[1:])} for name, each in times.items()
        }

    def median(self, name):
        return self.timings[name]["median"]

    def figure(self, label, value, *, at_least=None, at_most=None):
        met = None if at_least is None else value >= at_least
        met = met if at_most is None else value <= at_most
        self.figures.append(
            {"label": label, "value": value, "at_least": at_least, "at_most": at_most, "met": met}
        )

    def faster_than(self, *peers, at_least=None, ours=OURS):
        """The ratio to the best of `peers`. On two cores the target is only to win."""
        if timed := [peer for peer in peers if peer in self.timings]:
            best = min(timed, key=self.median)
            target = 1 if self.two_cores else at_least
            self.figure(f"times faster than {best}", self.median(best) / self.median(ours), at_least=target)

    def share_of_link(self, at_least=None):
        if LINK in self.timings:
            share = 100 * self.median(LINK) / self.median(OURS)
            self.figure("% of the link", share, at_least=None if self.two_cores else at_least)


def _without_collector(make):
    """The collector is on while timing, but is spared the walk over the test data."""
    gc.disable()
    try:
        return make()
    finally:
        gc.freeze()
        gc.enable()


def synchronize():
    """Waits for every stream. CuPy, cuda.core and cuferry share the primary context."""
    cupy.cuda.runtime.deviceSynchronize()


@cache
def _link_buffers():
    return cupyx.empty_pinned(GIB, np.uint8), cupy.empty(GIB, np.uint8)


def link(nbytes, *directions):
    """The contender that only copies `nbytes` "up" from, or "down" to, pinned memory."""
    host, device = _link_buffers()
    runtime = cupy.cuda.runtime
    ends = {
        "up": (device.data.ptr, host.ctypes.data, runtime.memcpyHostToDevice),
        "down": (host.ctypes.data, device.data.ptr, runtime.memcpyDeviceToHost),
    }
    copies = [(*ends[way], min(GIB, nbytes - at)) for way in directions for at in range(0, nbytes, GIB)]

    def run(_):
        for to, source, kind, size in copies:
            runtime.memcpyAsync(to, source, size, kind, 0)

    return run, None


def in_pieces(function, *arrays):
    """`function` over matching pieces of flat arrays, in threads, to fill and check gigabytes quickly."""
    step = 16 * MIB // arrays[0].itemsize
    pieces = [[array[at : at + step] for array in arrays] for at in range(0, len(arrays[0]), step)]
    if len(pieces) == 1:
        return [function(*arrays)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(lambda piece: function(*piece), pieces))


def random_words(nbytes):
    """Random uint32s in pageable memory: one random block, under another random key in each piece."""
    words = np.empty(nbytes // 4, np.uint32)
    block = rng.integers(2**32, size=min(len(words), 4 * MIB), dtype=np.uint32)
    in_pieces(lambda piece: np.bitwise_xor(block[: len(piece)], _key(), out=piece), words)
    return words


def refresh(words):
    """Changes every word, so that nothing from an earlier round is right."""
    in_pieces(lambda piece: np.bitwise_xor(piece, _key(), out=piece), words)
    return words


def _key():
    return rng.integers(1, 2**32, dtype=np.uint32)


def same(left, right):
    return left.shape == right.shape and all(in_pieces(np.array_equal, left.ravel(), right.ravel()))
