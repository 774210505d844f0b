"""Whatever fails, the error is clear, nothing leaks, and other values stay intact."""

import itertools
import struct
import threading

import numpy as np
import pytest
from values import Body, Point, Track, cpu_only, kernels, run_script, tracks

import cuferry as cf
from cuferry import _native
from cuferry.backends.selection import current


def a_little_of_everything():
    d = cf.to_device([*tracks(), Track(3, np.ones(1_000_000))])
    kernels().scale(d, 2, threads=1)
    kernels().add(cf.to_device([Point(1, 2)] * 3)["x"], 1, threads=3)
    kernels().mark_table(cf.zeros(cf.f64, (2, 2), pitched=True), 2, 2, threads=2)
    d[1].update(tracks()[1])
    mirror = cf.Mirror(np.int32([1]), capacity=2)
    kernels().push(mirror, 1, threads=1)
    mirror.append(5)
    managed = cf.to_device(Body([1], 2), memory="managed")
    return d.to_host()[0].hits.tolist(), list(mirror), managed.host().scale


@cpu_only
def test_failing_each_allocation_copy_and_launch_in_turn():
    bystander = cf.to_device(tracks())
    expected = a_little_of_everything()
    cf.release_memory()
    blocks = _native.cpu_live_blocks()
    for call in itertools.count(1):
        _native.cpu_fail_in(call)
        try:
            result = a_little_of_everything()
        except cf.DeviceError as error:
            result = str(error)
        finally:
            left = _native.cpu_fail_in(0)
        cf.release_memory()
        assert _native.cpu_live_blocks() == blocks
        if left > 0:
            break
        assert "cu" in result and "failed" in result
    assert (call > 30, result, bystander.to_host()) == (True, expected, tracks())


class Meddler:
    def __init__(self, meddle):
        self.meddle, self.y, self.tag = meddle, 0, 0

    @property
    def x(self):
        self.meddle()
        return 0


@pytest.mark.parametrize("change", [list.clear, lambda values: values.extend([Point(0, 0)] * 1000)])
def test_a_property_that_resizes_the_list(change):
    values = [Point(0, 0), Meddler(lambda: change(values)), Point(0, 0)]
    with pytest.raises(cf.ConversionError, match="changed its length"):
        cf.to_device(values, cf.Vec[Point])


def test_an_error_in_a_property_passes_through():
    with pytest.raises(ZeroDivisionError):
        cf.to_device([Meddler(lambda: 1 / 0)], cf.Vec[Point])


def test_rows_that_another_thread_replaces_arrive_whole():
    rows, done = [np.full(20_000, 0, np.float32) for _ in range(100)], threading.Event()

    def replace():
        for value in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            rows[value % 100] = np.full(20_000, value % 1000, np.float32)

    thread = threading.Thread(target=replace)
    thread.start()
    try:
        for _ in range(10):
            assert all(row.min() == row.max() for row in cf.to_device(rows).to_host())
    finally:
        done.set()
        thread.join()


def test_an_interrupt_ends_a_long_transfer():
    run_script("""
        import signal, time
        d, long = cf.to_device([1, 2]), np.broadcast_to(np.float64(1), 2**30)
        cf.set_threads(1)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        before = cf.stats()
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            cf.to_device(long, cf.Vec[cf.f16])
        assert (cf.stats().uploads, cf.stats().allocations) == (before.uploads, before.allocations)
        assert d.to_host().tolist() == [1, 2]
    """)


def test_a_forked_child_is_told_and_leaves_its_parent_alone():
    run_script("""
        d = cf.to_device(np.arange(1_000_000))
        if not os.fork():
            for use in (d.to_host, lambda: cf.zeros(cf.f32, 1), cf.synchronize):
                with pytest.raises(cf.StateError, match="spawn"):
                    use()
            assert cf.pack([Point(1, 2)] * 50_000).nbytes == 600_000
            del d
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        assert d.to_host()[-1] == 999_999
    """)


def test_exit_with_live_values_and_threads():
    result = run_script("""
        import threading
        mass, stream, mirror = cf.zeros(cf.f32, 4), cf.Stream(), cf.Mirror([1])
        body, live = cf.to_device(Body(mass, 1)), cf.zeros(cf.f32, 4, memory="pinned").host()
        capsule, started = mass.__dlpack__(), threading.Event()
        def forever():
            while True:
                cf.to_device(np.ones(500_000)).to_host()
                started.set()
        threading.Thread(target=forever, daemon=True).start()
        started.wait()
        kernels().slow_add(mass, 1, threads=4, stream=stream)
    """)
    assert "Error" not in result.stderr


def test_a_kernel_fault_is_reported_as_one():
    run_script("""
        d = cf.zeros(cf.f32, 4)
        kernels().add_raw(None, 1, 1, threads=1)
        for use in (cf.synchronize, d.to_host, lambda: cf.zeros(cf.f32, 1)):
            with pytest.raises(cf.KernelFault, match="a kernel crashed"):
                use()
    """)


@pytest.mark.parametrize("status", [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911])
def test_a_status_that_ends_the_process_is_a_fault(status):
    with pytest.raises(cf.KernelFault, match="cannot use the device again"):
        current().device.fail(status, "cuCtxSynchronize")


@pytest.mark.parametrize("checked", ["0", "1"])
def test_a_reset_is_named_and_harms_no_exit(checked):
    script = """
        values = [cf.zeros(cf.f32, 4, memory=memory) for memory in ("device", "managed", "pinned")]
        stream = cf.Stream()
        kernels().add(values[0], 1, threads=4, stream=stream)
        if cf.backend() == "cpu":
            cf._native.cpu_reset()
        else:
            from cuda.bindings import driver
            assert driver.cuDevicePrimaryCtxReset(0)[0] == 0
        launch = lambda: kernels().add(values[0], 1, threads=4)
        for use in (values[0].to_host, launch, lambda: cf.zeros(cf.f32, 1), stream.synchronize, cf.Stream):
            with pytest.raises(cf.DeviceError, match="was reset.*start a new process"):
                use()
        del stream, use
        values.clear()
    """
    assert "Error" not in run_script(script, CUFERRY_CHECKED=checked).stderr


@cf.struct
class Everything:
    name: str
    grid: cf.Matrix[cf.i16]
    columns: cf.Columns[Point]
    children: cf.Vec["Everything"]
    n: cf.i32
    points: cf.Vec[Point] = cf.field(count="n")
    picked: cf.Ptr[Point] = None
    other: cf.Ptr["Everything"] = None


def everything(depth=2):
    points = [Point(i, 0) for i in range(3)]
    children = [everything(depth - 1) for _ in range(depth)]
    return Everything(
        "né",
        np.ones((2, 3), int),
        [Point(1, 2)] * 2,
        children,
        0,
        points,
        points[1],
        everything(0) if depth else None,
    )


def test_copy_back_survives_any_bytes():
    """Words of the image become other words of it, nearby numbers, or noise."""
    random, value, outcomes = np.random.default_rng(0), everything(), set()
    d = cf.to_device(value, memory="pinned")
    block = d._block
    block.wait()
    words = _native.host_bytes(block, block.start, block.nbytes).view(np.uint64)
    original = words.copy()
    for round in range(4000):
        words[:] = original
        for at in random.integers(len(words), size=random.integers(1, 4)):
            near = (int(words[at]) + int(random.choice([-12, -8, -1, 1, 4, 12, 152]))) % 2**64
            words[at] = [
                original[random.integers(len(words))],
                near,
                struct.unpack("Q", random.bytes(8))[0],
                0,
            ][random.integers(4)]
        try:
            [d.to_host, lambda: d.to_host(into=everything()), lambda: d["children"][:1].to_host()][
                round % 3
            ]()
            outcomes.add("read")
        except cf.ImageError:
            outcomes.add("refused")
        except cf.ConversionError:
            assert round % 3 == 1
    assert outcomes == {"read", "refused"}
