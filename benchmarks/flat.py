"""Plain arrays of every size, up and down, against CuPy and the link."""

from functools import cache
from types import SimpleNamespace

import numpy as np
from harness import GIB, KIB, LINK, MIB, OURS, Report, cupy, link, random_words, refresh, row, same

import cuferry as cf

CUPY = "CuPy"
SWEEP = [*(lead * 10**power * KIB for power in range(6) for lead in (1, 3)), 10**6 * KIB, 4 * GIB]
HUGE = 4 * GIB + 64 * MIB


@cache
def _buffers(capacity):
    return random_words(capacity), random_words(capacity)


def buffers(nbytes):
    """A source and a destination whose pages exist already."""
    return [words[: nbytes // 4] for words in _buffers(GIB if nbytes <= GIB else HUGE)]


def race_up(report, nbytes, rounds):
    source, scratch = buffers(nbytes)

    def arrived(download):
        def check(source, value):
            download(value, refresh(scratch))
            return same(scratch, source)

        return check

    contenders = {
        OURS: (cf.to_device, arrived(lambda value, out: value.to_host(into=out))),
        CUPY: (cupy.asarray, arrived(lambda value, out: value.get(out=out))),
        LINK: link(nbytes, "up"),
    }
    report.race(lambda: refresh(source), contenders, rounds=rounds)


def race_down(report, nbytes, rounds):
    source, out = buffers(nbytes)

    def make():
        ours = cf.to_device(refresh(source))
        return SimpleNamespace(ours=ours, theirs=cupy.asarray(source))

    def check(data, _):
        arrived = same(out, source)
        refresh(out)
        return arrived

    contenders = {
        OURS: (lambda data: data.ours.to_host(into=out), check),
        CUPY: (lambda data: data.theirs.get(out=out), check),
        LINK: link(nbytes, "down"),
    }
    report.race(make, contenders, rounds=rounds)


@row("small", "a 4 KiB array, up")
def small(report):
    race_up(report, 4 * KIB, rounds=1001)
    report.faster_than(CUPY, at_least=1)


@row("up", "a 1 GiB pageable array, up", two_cores=True)
def up(report):
    race_up(report, GIB, rounds=7)
    report.faster_than(CUPY, at_least=3)
    report.share_of_link(at_least=80)


@row("down", "1 GiB, down into an existing array", two_cores=True)
def down(report):
    race_down(report, GIB, rounds=5)
    report.faster_than(CUPY, at_least=1)
    report.share_of_link(at_least=70)


def sweep(report, race):
    for nbytes in SWEEP:
        point = Report(report.name, report.title, errors=report.errors)
        race(point, nbytes, rounds=min(max(256 * MIB // nbytes, 3), 101))
        report.sweep.append({"bytes": nbytes, **{name: point.median(name) for name in point.timings}})
    ours = {point["bytes"]: point[OURS] for point in report.sweep}
    ratio, size = min((point[CUPY] / point[OURS], point["bytes"]) for point in report.sweep if CUPY in point)
    report.figure(f"times faster than CuPy at the worst size, {size // KIB:,} KiB", ratio, at_least=1)
    growth, size = max((ours[10 * size] / ours[size], size) for size in ours if 10 * size in ours)
    report.figure(
        f"times the time for ten times the data, worst from {size // KIB:,} KiB", growth, at_most=12
    )


@row("sweep-up", "arrays of 1 KiB to 4 GiB, up")
def sweep_up(report):
    sweep(report, race_up)


@row("sweep-down", "arrays of 1 KiB to 4 GiB, down")
def sweep_down(report):
    sweep(report, race_down)


@row("huge", "one value above 4 GiB: a long row of bytes, and a short one that lies beyond it")
def huge(report):
    source, scratch = buffers(HUGE)

    def rows(words):
        return np.split(words.view(np.uint8), [HUGE - KIB])

    def check(data, value):
        back = rows(refresh(scratch))
        value.to_host(into=back)
        return all(map(same, back, data))

    contenders = {
        OURS: (lambda data: cf.to_device(data, cf.Vec[cf.Vec[cf.u8]]), check),
        LINK: link(HUGE, "up"),
    }
    report.race(lambda: rows(refresh(source)), contenders, rounds=3)
    report.share_of_link()
    report.figure("MiB of pinned staging memory", cf.stats().staging_bytes / MIB, at_most=128)
