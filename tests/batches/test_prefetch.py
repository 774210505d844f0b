"""cf.prefetch over plain iterables, and bundles between processes."""

import gc
import itertools
import multiprocessing
import os
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest

import cuferry as cf

pytestmark = pytest.mark.timeout(120)


def feeders():
    return [thread for thread in threading.enumerate() if thread.name == "cuferry-prefetch"]


def shared_pieces():
    links = [os.path.realpath(each) for each in Path("/proc/self/fd").iterdir()]
    return sum(
        "cuferry-bundle" in line for line in [*links, *Path("/proc/self/maps").read_text().split("\n")]
    )


def test_batches_come_in_order_even_from_one_reused_buffer(to):
    def load():
        buffer = np.zeros(1000, np.int32)
        for i in range(20):
            buffer[:] = i
            yield {"x": buffer, "i": i} if i % 2 else cf.bundle({"x": buffer, "i": i})

    got = list(cf.prefetch(load(), to, depth=3))
    assert [(each["i"], int(each["x"].sum())) for each in got] == [(i, 1000 * i) for i in range(20)]
    assert list(cf.prefetch([], to)) == [] and list(cf.prefetch([None], to)) == [None] and not feeders()


@pytest.mark.parametrize("depth", [1, 3])
def test_it_runs_ahead_by_depth_and_no_more(depth, to):
    loaded, taken, before = threading.Semaphore(0), 0, cf.stats().allocations

    def load():
        for i in range(12):
            assert i <= taken + depth
            loaded.release()
            yield np.full(10, i)

    for i, batch in enumerate(cf.prefetch(load(), to, depth=depth)):
        for _ in range(depth + 1 if i == 0 else i + depth < 12):
            assert loaded.acquire(timeout=60)
        assert batch[0] == i and cf.stats().allocations <= before + depth + 1
        assert not loaded.acquire(timeout=0.005)
        taken += 1
    assert taken == 12


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_arrives_after_the_batches_before_it(error, to):
    def load():
        yield from (np.ones(2), np.ones(3))
        raise error("bad file")

    sizes = []
    with pytest.raises(error, match="bad file"):
        sizes.extend(len(batch) for batch in cf.prefetch(load(), to))
    assert sizes == [2, 3] and not feeders()
    with pytest.raises(cf.ConversionError, match=r"tree\[0\]"):
        list(cf.prefetch([[np.array(["a"])]], to))


def test_leaving_early_ends_the_thread_and_the_loader_with_no_collector(to):
    before, endless = cf.stats().allocations, (np.full(4, i) for i in itertools.count())
    alive, batches = weakref.ref(endless), cf.prefetch(endless, to)
    gc.disable()
    try:
        assert next(batches)[0] == 0 and feeders()
        del endless, batches
        assert not feeders() and alive() is None and cf.stats().allocations == before
    finally:
        gc.enable()


def test_the_program_can_end_in_the_middle(to):
    script = f"""if True:
        import itertools, numpy as np, cuferry as cf
        batches = cf.prefetch((np.ones(100_000) for _ in itertools.count()), {to!r})
        kept = next(batches)"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0 and "Exception" not in run.stderr, run.stderr


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_bundle_crosses_from_a_forked_child_as_one_piece(to):
    cf.send(np.ones(1), to)
    context = multiprocessing.get_context("fork")
    here, there = context.Pipe()

    def child():
        made = cf.bundle({"rows": [np.full(i, i) for i in range(300)], "name": "n"})
        for each in (made, made, cf.bundle([]), there.recv()):
            there.send(each)
        before, kept = shared_pieces(), [cf.bundle(np.ones(1)) for _ in range(5)]
        there.send(shared_pieces() < before + len(kept))
        there.recv()

    process = context.Process(target=child)
    process.start()
    there.close()
    here.send(cf.bundle(np.arange(3)))
    first, again, empty, echoed = (here.recv() for _ in range(4))
    keeps_no_file = here.recv()
    here.send(None)
    process.join()

    assert shared_pieces() == 3 and keeps_no_file  # Each has a mapping, and no descriptor.
    for tree in (cf.send(first, to), cf.fetch(again)):
        assert [row.tolist() for row in tree["rows"]] == [[i] * i for i in range(300)] and tree["name"] == "n"
    assert cf.send(empty, to) == [] and cf.fetch(echoed).tolist() == [0, 1, 2]
    del first, again, echoed
    assert shared_pieces() == 0


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_bundles_go_to_a_process_as_it_starts(method, tmp_path):
    (script := tmp_path / "start.py").write_text(f"""
import multiprocessing, numpy as np, cuferry as cf
def show(bundles):
    print([cf.fetch(each)["x"].tolist() for each in bundles])
if __name__ == "__main__":
    bundles = [cf.bundle({{"x": np.full(2, i)}}) for i in range(3)]
    multiprocessing.get_context("{method}").Process(target=show, args=[bundles]).start()
""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout == "[[0, 0], [1, 1], [2, 2]]\n", done.stderr
