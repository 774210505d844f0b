"""Work on a value is ordered across streams and threads. The CPU back end runs work only when something
waits for it, and `slow_add` holds a GPU's stream, so a missing wait gives a wrong value every time."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from values import Body, Track, cpu_only, kernels, run_script, tracks

import cuferry as cf
from cuferry import _native

PER_THREAD = 2


def ones(n=4, **options):
    return cf.to_device(np.ones(n, np.float32), **options)


def test_each_stream_waits_for_the_last():
    first, second = cf.Stream(), cf.Stream()
    d = ones(stream=first)
    kernels().slow_add(d, 1, threads=4, stream=second)
    d[2:].update([0, 0], stream=first)
    kernels().slow_add(d, 1, threads=4)
    assert d.to_host(stream=second).tolist() == [3, 3, 1, 1]


def test_a_stream_may_be_dropped_before_its_work_ends():
    d = ones()
    for _ in range(3):
        kernels().slow_add(d, 1, threads=4, stream=cf.Stream())
    assert d.to_host(stream=cf.Stream()).tolist() == [4] * 4


def test_work_on_what_is_borrowed_is_ordered_too():
    mass = ones()
    body = cf.to_device(Body(mass, 10))
    kernels().slow_add(mass, 1, threads=4, stream=cf.Stream())
    kernels().grow(body, threads=4, stream=cf.Stream())
    assert mass.to_host().tolist() == [20] * 4
    assert body.to_host().mass is mass


def test_closing_what_is_borrowed_defers_the_free():
    mass = ones()
    body = cf.to_device(Body(mass[1:], 3))
    mass.close()
    cf.release_memory()
    other = cf.zeros(cf.f32, 4)
    kernels().grow(body, threads=3)
    assert (body["mass"].to_host().tolist(), other.to_host().any()) == ([3] * 3, False)
    before = cf.stats().allocations
    body.close()
    assert cf.stats().allocations == before - 2


def test_a_value_dropped_while_its_kernel_runs():
    stream, out = cf.Stream(), cf.zeros(cf.f64, 1)
    d = ones(1000)
    kernels().slow_add(d, 1, threads=1000, stream=stream)
    kernels().total(d, out, threads=1, stream=stream)
    del d
    others = [cf.zeros(cf.f32, 1000) for _ in range(4)]
    assert out.to_host()[0] == 2000
    assert not any(each.to_host().any() for each in others)


def test_a_borrowed_member_can_be_replaced_but_not_by_host_data():
    first, second = ones(), ones()
    d = cf.to_device([Body(first, 2)])
    d[0].update(Body(second, 5))
    kernels().grow(d[0], threads=4)
    assert (first.to_host()[0], second.to_host()[0], d.to_host()[0].mass is second) == (1, 5, True)
    for wrong in ([1] * 4, ones(3)):
        with pytest.raises(cf.ConversionError, match=r"value\[0\]\.mass"):
            d.update([Body(wrong, 1)])


def test_a_kernel_may_shorten_what_is_borrowed():
    d = cf.to_device([Track(0, cf.to_device(np.arange(5, dtype=np.float32)))])
    kernels().shorten(d, 0, 1, 2, threads=1)
    assert d.to_host()[0].hits.to_host().tolist() == [1, 2]
    kernels().shorten(d, 0, 1, 4, threads=1)
    with pytest.raises(cf.ImageError, match=r"value\[0\]\.hits"):
        d.to_host()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cf.zeros(cf.f64, 4), "The member has float but the value has double"),
        (lambda: ones()[::2], "8 bytes apart"),
        (lambda: cf.zeros(cf.f32, (2, 2)), "Reshape"),
        (lambda: cf.Mirror(np.ones(2, "f4")), "Mirror"),
    ],
)
def test_a_wrong_array_cannot_be_borrowed(make, message):
    with pytest.raises(cf.ArgumentError, match=rf"^value\.mass: .*{message}"):
        cf.to_device(Body(make(), 1))


def test_eight_threads_at_once():
    shared = cf.zeros(cf.f32, 4)

    def work(number):
        stream = cf.Stream() if number % 2 else None
        big = np.full(400_000, number, np.float32)
        for _ in range(10):
            d, e = cf.to_device(tracks(20), stream=stream), cf.to_device(big, stream=stream)
            kernels().scale(d, number, threads=20, stream=stream)
            kernels().add(e, 1, threads=100, stream=stream)
            assert d.to_host(stream=stream)[19].hits[-1] == 20 * number
            assert e.to_host().sum() == 400_000 * number + 100
            kernels().add(shared[number % 4 :], 0, threads=0, stream=stream)

    kernels()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@cpu_only
def test_mixing_devices_is_an_error():
    run_script("""
        from cuferry.backends.cpu import CpuBackend
        CpuBackend.count = staticmethod(lambda: 2)
        here, there, out = cf.zeros(cf.f32, 2), cf.to_device(np.ones(2, "f4"), device=1), cf.zeros(cf.f64, 1)
        kernels().add(there, 1, threads=2)
        assert (here.device, there.device, there.to_host().tolist()) == (0, 1, [2, 2])
        assert cf.to_device(there, device=0).to_host().tolist() == [2, 2]
        for mix in [
            lambda: kernels().total(there, out, threads=1),
            lambda: cf.to_device(Body(there, 1)),
            lambda: here.update(there),
            lambda: kernels().add(here, 1, threads=2, stream=cf.Stream(device=1)),
        ]:
            with pytest.raises(cf.Error, match="device"):
                mix()
    """)


def test_values_cannot_borrow_each_other():
    @cf.struct
    class Two:
        lent: cf.Vec[cf.f32]
        own: cf.Vec[cf.f32]

    first = cf.to_device(Two(ones(), [1] * 4))
    second = cf.to_device(Two(first["own"], [1] * 4))
    for lender in (first, second):
        with pytest.raises(cf.ArgumentError, match=r"^value\.lent: a value cannot borrow itself"):
            first.update(Two(lender["own"], [1] * 4))


def on_a_thread_that_ends(work):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


def test_staging_threads_keep_to_the_callers_per_thread_stream():
    size, threads = 3 << 20, cf.set_threads(4)
    try:
        d = ones(size, stream=PER_THREAD)
        for turn in range(3):
            d.update(np.full(size, turn, np.float32), stream=PER_THREAD)
            kernels().slow_add(d[size - 4 :], 1, threads=4, stream=PER_THREAD)
            back = d.to_host(stream=PER_THREAD)
            assert (back[:-4] == turn).all() and (back[-4:] == turn + 1).all()
    finally:
        cf.set_threads(threads)


@pytest.mark.parametrize("then", [PER_THREAD, None])
def test_the_per_thread_streams_of_threads_that_have_ended(then):
    d = ones()
    for _ in range(3):
        on_a_thread_that_ends(lambda: kernels().slow_add(d, 1, threads=4, stream=PER_THREAD))
    assert d.to_host(stream=then).tolist() == [4] * 4


def test_waiting_for_the_per_thread_stream_waits_for_its_launches():
    d = ones(memory="pinned")
    live = _native.host_bytes(d._block, d._block.start, d._block.nbytes).view(np.float32)
    kernels().slow_add(d, 1, threads=4, stream=PER_THREAD)
    cf.synchronize(PER_THREAD)
    assert live[-4:].tolist() == [2] * 4


def values_to_drop():
    """Of each kind of memory: one last used on the legacy stream, one on another, and one exported."""
    values = []
    for memory in ("device", "managed", "pinned"):
        values += [ones(memory=memory), ones(memory=memory, stream=cf.Stream()), ones(memory=memory)]
        values[-1].__dlpack__()
    return values


def drop_during_captures(begin, end):
    counts, own = ones(), cf.Stream()
    kernels().add(counts, 0, threads=4)
    for stream in (own.__cuda_stream__()[1], PER_THREAD):
        for mode in range(3):
            here, there = values_to_drop(), values_to_drop()
            cf.synchronize()
            begin(stream, mode)
            here.clear()
            on_a_thread_that_ends(there.clear)
            kernels().add(counts, 1, threads=4, stream=stream)
            assert end(stream), (stream, mode)
            cf.synchronize()
    assert counts.to_host().tolist() == [7] * 4
    assert cf.stats().allocations == 1


def drop_during_real_captures():
    from cuda.bindings import driver

    def begin(stream, mode):
        assert driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode(mode))[0] == 0

    def end(stream):
        status, graph = driver.cuStreamEndCapture(stream)
        return status == 0 and driver.cuGraphLaunch(driver.cuGraphInstantiate(graph, 0)[1], stream)[0] == 0

    drop_during_captures(begin, end)


def drop_during_cpu_captures():
    drop_during_captures(_native.cpu_begin_capture, lambda _: _native.cpu_end_capture())
    cf.release_memory()
    assert _native.cpu_live_blocks() == 0
    _native.cpu_begin_capture(PER_THREAD, 2)
    cf.zeros(cf.f32, 1)
    assert not _native.cpu_end_capture(), "the stand-in must notice work on the legacy stream"


@pytest.mark.parametrize("pool", ["1", "0"])
def test_dropping_values_ends_no_capture(pool):
    test = "drop_during_cpu_captures" if cf.backend() == "cpu" else "drop_during_real_captures"
    run_script(f"from transfer import test_order; test_order.{test}()", CUFERRY_POOL=pool)
