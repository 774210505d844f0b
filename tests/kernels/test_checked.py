"""Checked mode from Python: each view's bad access is named, and harms nothing."""

import contextlib
import io
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from values import run_script

import cuferry as cf
from cuferry.compile import discovery
from cuferry.compile.compiler import Job
from cuferry.kernels.building.build_cuda import compile_code
from cuferry.kernels.building.source import make_source, with_checks
from cuferry.types.declare.annotations import resolve

only_cpu = pytest.mark.skipif("cf.backend() != 'cpu'", reason="a GPU's assert ends its use")


@cf.struct
class Track:
    hits: cf.Vec[cf.f32]
    charge: cf.i32 | None = None


@dataclass
class Shape:
    size: cf.f32


@dataclass
class Disc(Shape):
    pass


@cf.struct
class Point:
    x: cf.f32
    y: cf.f32


@cf.struct
class Link:
    values: cf.Vec[cf.i32]
    next: cf.Ptr["Link"] = None


@cf.struct
class World:
    tracks: cf.Vec[Track]
    found: cf.Growable[cf.i32]
    image: cf.Matrix[cf.f32]
    volume: cf.Tensor3[cf.f32]
    links: cf.Csr[cf.f32]
    points: cf.Columns[Point]
    shapes: cf.Vec[cf.Poly[Shape]]
    tokens: cf.Vec[cf.i32 | cf.f64]
    groups: dict[str, cf.Vec[cf.i32]]
    pair: tuple[cf.i32, cf.Vec[cf.i32]]
    chain: Link


def world():
    sparse = pytest.importorskip("scipy.sparse")
    return World(
        [Track([1, 2, 3], 1), Track([]), Track([]), Track([4])],
        [7, 8],
        np.ones((2, 3), "f4"),
        np.ones((2, 3, 4), "f4"),
        sparse.csr_array(np.eye(3, dtype="f4")),
        [Point(1, 2), Point(3, 4)],
        [Disc(1), None],
        [1, 2.5],
        {"a": [1], "b": [2, 3]},
        (1, [5]),
        Link([1], Link([2], Link([3]))),
    )


# Each statement runs with `n` at 0, which the compiler does not know.
MISTAKES = {
    "w.tracks[n + 4].hits[0] = 9": "index 4 is outside w.tracks, which has 4 elements",
    "w.tracks[0].hits[n + 3] = 9": "index 3 is outside w.tracks[0].hits, which has 3 elements",
    "w.tracks[3].hits[n - 1] = 9": "index -1 is outside w.tracks[3].hits, which has 1 element",
    "w.tracks[2].hits.front() = 9": "index 0 is outside w.tracks[2].hits, which has 0 elements",
    "w.tracks[1].hits.back() = 9": "index -1 is outside w.tracks[1].hits, which has 0 elements",
    "Track copy = w.tracks[3]; copy.hits[n + 1] = 9": "index 1 is outside w.tracks[3].hits, which has 1",
    "w.tracks[0].hits.first(2)[n + 2] = 9": "index 2 is outside a part of w.tracks[0].hits, which has 2",
    "w.tracks[0].hits = w.tracks[0].hits.first(n + 4)": "4 elements from index 0 is outside w.tracks[0]",
    "w.tracks[0].hits = w.tracks[0].hits.last(n + 4)": "the last 4 elements is outside w.tracks[0].hits,",
    "w.tracks[0].hits.subspan(n + 4)": "index 4 is outside w.tracks[0].hits, which has 3 elements",
    "w.tracks[0].hits.subspan(2, n - 1)": "of -1 elements from index 2 is outside w.tracks[0].hits,",
    "*w.tracks[1].charge = 9": "the optional w.tracks[1].charge is empty",
    "w.tracks[2].charge.value() = 9": "the optional w.tracks[2].charge is empty",
    "for (auto& each : w.tracks) if (*each.charge == n) break": "the optional w.tracks[1].charge is empty",
    "w.found[n + 2] = 9": "index 2 is outside w.found, which has 2 elements",
    "w.image(n + 2, 0) = 9": "index 2 is outside w.image, which has 2 rows",
    "w.image(0, n + 3) = 9": "index 3 is outside w.image, which has 3 columns",
    "w.image[n + 2][0] = 9": "index 2 is outside w.image, which has 2 rows",
    "w.image[1][n + 3] = 9": "index 3 is outside w.image, which has 3 columns",
    "w.volume(0, n + 3, 0) = 9": "index 3 is outside w.volume, which has 3 elements along axis 1",
    "w.volume.shape(n + 3)": "index 3 is outside w.volume, which has 3 dimensions",
    "w.links.values(n + 3)": "index 3 is outside w.links, which has 3 rows",
    "w.links.values(1)[n + 1] = 9": "index 1 is outside a row of w.links, which has 1 element",
    "w.links.values(2).last(0)[n] = 9": "index 0 is outside a row of w.links",
    "w.tracks[3].hits.subspan(1)[n] = 9": "a part of w.tracks[3].hits",
    "w.points[n + 2].x = 9": "index 2 is outside w.points, which has 2 elements",
    "w.shapes[1]->size = 9": "the poly w.shapes[1] is null",
    "cuferry::visit([](auto& each) { each.size = 9; }, w.shapes[1])": "the poly w.shapes[1] is null",
    "cuferry::get<int>(w.tokens[1]) = 9": "the variant w.tokens[1] holds arm 1, not arm 0",
    "cuferry::get<1>(w.tokens[0]) = 9": "the variant w.tokens[0] holds arm 0, not arm 1",
    '(*w.groups.find("b"))[n + 2] = 9': "index 2 is outside w.groups['b'], which has 2 elements",
    "w.found[0] = w.groups.begin()[1].first[n + 1]": "index 1 is outside w.groups['b'] (its key),",
    "auto key = w.groups.begin()->first; w.found[0] = key[n + 1]": "outside w.groups['a'] (its key),",
    "cuferry::span<float> none{}; none[n] = 9": "outside an empty view (perhaps w.tracks[1].hits),",
    "cuferry::get<1>(w.pair)[n + 1] = 9": "index 1 is outside w.pair[1], which has 1 element",
    "w.chain.next->next->values[n + 1] = 9": "index 1 is outside w.chain.next.next.values, which has 1",
    "cuferry::span<int>(table, 2)[n + 2] = 9": "index 2 is outside the view of 0x",
    "for (int i = n; w.tracks[0].hits[i] != 77; ++i) {}": "index 3 is outside w.tracks[0].hits",
}
CASES = "".join(
    f"    if (which == {i}) {{ {text.replace('w.', 'w->')}; }}\n" for i, text in enumerate(MISTAKES)
)
SCALE = """
__global__ void scale(cuferry::span<Track> tracks, int past) {
    const size_t t = blockIdx.x * blockDim.x + threadIdx.x;
    for (size_t i = 0; i < tracks[t].hits.size() + (t >= 17 ? past : 0); ++i) tracks[t].hits[i] *= 2;
}
"""
SOURCE = f"""
#include <cooperative_groups.h>
__device__ int table[3];
__global__ void mistake(World* w, int which, int n) {{
{CASES}}}
{SCALE}
__global__ void by_pointer(Track* tracks, int i) {{ tracks[2].hits[i] = 9; }}
__global__ void rest(cuferry::span<Track> tracks, int i) {{ tracks[1].hits.subspan(i)[0] = 9; }}
__global__ void by_value(World w, int i) {{ w.tracks[0].hits[i] = 9; }}
__global__ void copy(cuferry::span<const int> from, cuferry::span<int> to, int i, int j) {{
    to[j] = from[i];
}}
// CUDA 13.0 fails to compile this if `place_of` gives `__isGlobal` the bare pointer.
__global__ void loop(cuferry::span<cuferry::optional<char3>>* in, float* out) {{
    for (auto& each : *in) if (each) *out++ = each->x, *out++ = each->y, *out++ = each->z;
}}
__global__ void fill(cuferry::matrix<int> out) {{ out(blockIdx.y, threadIdx.x) = 1; }}
__global__ void meet(cuferry::span<int> out, unsigned bad, bool whole_grid) {{
    out[threadIdx.x == bad ? 999 : threadIdx.x] = 1;
    __syncthreads();
    __syncwarp();
    if (whole_grid) cooperative_groups::this_grid().sync();
    out[threadIdx.x] += 1;
}}
__global__ void speak(int n) {{ printf("n is %d", n), printf("!"), printf(" and so on\\n"); assert(n > 0); }}
"""


@pytest.fixture(scope="module")
def module():
    return cf.Module(SOURCE, types=[World], checked=True)


@contextlib.contextmanager
def bounds_error(text):
    with pytest.raises(cf.BoundsError, match=re.escape(text)) as caught:
        yield caught
        cf.synchronize()


def tracks_of(count):
    return cf.to_device([Track([1, 2, 3, 4]) for _ in range(count)])


def test_one_past_a_row(module):
    tracks = tracks_of(18)
    module.scale(tracks, 1, grid=1, block=18)
    with pytest.raises(IndexError) as caught:
        tracks.to_host()
    assert str(caught.value) == (
        "scale(): index 4 is outside tracks[17].hits, which has 4 elements (block 0, thread 17)."
    )
    assert caught.value.path == "tracks[17].hits"
    module.scale(tracks, 0, grid=1, block=18)
    assert [track.hits.tolist() for track in tracks.to_host()] == [[4, 8, 12, 16]] * 18


def test_the_others_are_counted_and_the_next_row_is_whole(module):
    tracks = tracks_of(22)
    with bounds_error("; and 3 more)."):
        module.scale(tracks, 1, grid=1, block=21)
    assert [track.hits.tolist() for track in tracks.to_host()] == [[2, 4, 6, 8]] * 21 + [[1, 2, 3, 4]]


@pytest.mark.parametrize(("which", "text"), list(enumerate(MISTAKES.values())), ids=list(MISTAKES))
def test_every_view(module, which, text):
    device = cf.to_device(world())
    before = pickle.dumps(cf.pack(device.to_host(), World))
    with bounds_error(text) as caught:
        module.mistake(device, which, 0, grid=1, block=1)
    assert re.fullmatch(r"mistake\(\): .* \(block 0, thread 0\)\.", str(caught.value))
    assert pickle.dumps(cf.pack(device.to_host(), World)) == before


def test_a_loop_over_optionals(module):
    rows = cf.to_device([[(1, 2, 3), None, (4, 5, 6)]], cf.Vec[cf.Vec[cf.char3 | None]])
    module.loop(rows, out := cf.zeros(cf.f32, 6), grid=1, block=1)
    assert out.to_host().tolist() == [1, 2, 3, 4, 5, 6]


def test_an_empty_span_between_two_rows_is_not_blamed_on_the_second(module):
    tracks = tracks_of(3)
    with bounds_error("index 0 is outside a part of tracks[1].hits or a part of tracks[2].hits, which has 0"):
        module.rest(tracks, 4, grid=1, block=1)


def ending_with(last_lines, body="x[2] = 1;", checked=True):
    """What a program prints that launches a kernel, runs `last_lines` and ends."""
    program = f"""if True:
        import os, sys
        import cuferry as cf
        numbers = cf.zeros(cf.i32, 2)
        source = r'__global__ void k(cuferry::span<int> x) {{ printf("ran\\n"); {body} }}'
        cf.Module(source, checked={checked}).k(numbers, threads=1, block=1)
        {last_lines}"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert "atexit" not in done.stderr
    return done


@pytest.mark.thorough
@pytest.mark.parametrize(
    "last_lines", ["pass", "cf.release_memory()", "sys.exit(3)", "os.wait() if os.fork() else sys.exit()"]
)
def test_a_bad_access_that_nothing_raised_is_printed_at_exit(last_lines):
    done = ending_with(last_lines)
    assert done.stderr.count("no wait or read raised this BoundsError: k(): index 2 is outside x,") == 1
    assert done.stdout == "ran\n"


@pytest.mark.thorough
def test_a_bad_access_is_printed_at_exit_even_if_standard_output_is_closed():
    assert "BoundsError: k(): index 2" in ending_with("sys.stdout.close()").stderr


@pytest.mark.thorough
def test_a_crashed_device_harms_no_exit():
    assert ending_with("pass", "__trap();").returncode == 0


@only_cpu
@pytest.mark.thorough
def test_the_last_unchecked_kernel_is_heard_unless_the_program_was_interrupted():
    done = ending_with("pass", "assert(x[0]);", checked=False)
    assert done.stdout == "ran\n" and "no wait or read raised this KernelFault" in done.stderr
    assert ending_with("raise KeyboardInterrupt", "assert(x[0]);", checked=False).stdout == ""


@pytest.mark.gpu
def test_an_unchecked_program_does_not_wait_for_a_gpu_at_exit(monkeypatch):
    monkeypatch.delenv("CUFERRY_CHECKED", raising=False)
    ask = "from cuferry.backends import selection; sys.exit(selection.current().may_report)"
    assert ending_with(ask, "", checked=False).returncode == 0


def test_each_way_to_pass_a_value(module):
    device, numbers = cf.to_device(world()), cf.zeros(cf.i32, 6)
    with bounds_error("index 0 is outside tracks[2].hits,"):
        module.by_pointer(device["tracks"], 0, grid=1, block=1)
    with bounds_error("index 5 is outside w.tracks[0].hits,"):
        module.by_value(device, 5, grid=1, block=1)
    with bounds_error("index 2 is outside to, which has 2 elements"):
        module.copy(numbers, numbers[2:4], 0, 2, grid=1, block=1)
    with bounds_error("index 2 is outside from, which has 2 elements"):
        module.copy(device["found"], numbers, 2, 0, grid=1, block=1)
    with bounds_error("index 3 is outside to, which has 3 elements"):
        module.copy(numbers, cf.Mirror(np.zeros(3, "i4")), 0, 3, grid=1, block=1)


@pytest.mark.parametrize("streams", [1, 2])
def test_the_launch_that_did_it_is_named(module, streams):
    a, b, tracks = cf.zeros(cf.i32, 2), cf.zeros(cf.i32, 2), tracks_of(3)
    on = [cf.Stream() for _ in range(streams)]
    with bounds_error("copy(): index 2 is outside from,"):
        module.copy(a, b, 0, 0, grid=1, block=1, stream=on[0])
        module.copy(b, a, 2, 0, grid=1, block=1, stream=on[0])
        module.scale(tracks, 0, grid=1, block=3, stream=on[-1])
        module.scale(tracks, 0, grid=1, block=3, stream=on[-1])


def test_positions_in_several_dimensions(module):
    with bounds_error("fill(): index 2 is outside out, which has 2 rows (block (0, 2), thread 0)."):
        module.fill(cf.zeros(cf.i32, (2, 1)), grid=(1, 3), block=1)


READS = {
    "to_host": lambda value, stream: value.to_host(),
    "part": lambda value, stream: int(value[0]),
    "host": lambda value, stream: value.host(),
    "stream": lambda value, stream: stream.synchronize(),
    "to_arrow": lambda value, stream: pytest.importorskip("pyarrow") and value.to_arrow(),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_each_wait_or_read_raises_once(module, read):
    value, stream = cf.zeros(cf.i32, 2, memory="managed"), cf.Stream()
    read(value, stream)
    module.copy(value, value, 0, 2, grid=1, block=1, stream=stream)
    with pytest.raises(cf.BoundsError):
        read(value, stream)
    read(value, stream)


def test_into_is_left_alone_and_a_dropped_value_is_freed(module):
    value, into = cf.zeros(cf.i32, 2), np.ones(2, "i4")
    cf.synchronize()
    held = cf.stats().allocations
    module.copy(cf.zeros(cf.i32, 3), value, 3, 0, grid=1, block=1)
    assert cf.stats().allocations == held
    with pytest.raises(cf.BoundsError, match="outside from, which has 3"):
        value.to_host(into=into)
    assert into.tolist() == [1, 1]


@pytest.mark.parametrize("whole_grid", [False, True])
@pytest.mark.parametrize("bad", [0, 40])
def test_barriers_do_not_wait_for_the_thread(module, bad, whole_grid):
    out = cf.zeros(cf.i32, 64)
    with bounds_error(f"thread {bad})"):
        module.meet(out, bad, whole_grid, grid=1, block=64, cooperative=whole_grid)
    assert out.to_host().tolist() == [0 if i == bad else 2 for i in range(64)]


@pytest.mark.parametrize("before", ["ran", "ran on a stream", "was refused", "ran in another module"])
def test_an_earlier_cooperative_launch_does_not_make_a_bad_access_fatal(module, before):
    out = cf.zeros(cf.i32, 64)
    if before == "was refused":
        with pytest.raises(cf.Error, match="all its blocks"):
            module.meet(out, 99, True, grid=100_000, block=64, cooperative=True)
    elif before == "ran in another module":
        cf.Module("__global__ void idle() {}", checked=False).idle(grid=2, block=1, cooperative=True)
    else:
        stream = cf.Stream() if before == "ran on a stream" else None
        module.meet(out, 99, True, grid=2, block=64, cooperative=True, stream=stream)
    with bounds_error("index 64 is outside to"):
        module.copy(cf.zeros(cf.i32, 1), out, 0, 64, grid=2, block=1)
    module.fill(cells := cf.zeros(cf.i32, (1, 1)), grid=1, block=1)
    assert cells.to_host().tolist() == [[1]]


@pytest.mark.gpu
def test_nor_does_a_graph_of_one(module):
    cupy = pytest.importorskip("cupy")
    out, stream = cf.zeros(cf.i32, 64), cupy.cuda.Stream(non_blocking=True)
    module.meet(out, 99, True, grid=1, block=64, cooperative=True, stream=stream)
    stream.begin_capture()
    module.meet(out, 99, True, grid=1, block=64, cooperative=True, stream=stream)
    graph = stream.end_capture()
    graph.launch(stream), graph.launch(stream), stream.synchronize()
    with bounds_error("index 64 is outside to"):
        module.copy(cf.zeros(cf.i32, 1), out, 0, 64, grid=2, block=1)
    assert out.to_host().tolist() == [2] * 64


LATE = """
#include <cooperative_groups.h>
#include "stall.h"
__global__ void late(cuferry::span<int> x, int milliseconds, int i) {
    stall(milliseconds);
    if (blockIdx.x && !threadIdx.x) x[i] = 1;
    if (i) cooperative_groups::this_grid().sync();
}
"""


@pytest.mark.parametrize("others_cooperate", [True, False])
def test_a_grid_does_not_wait_for_ever_for_a_first_thread(others_cooperate):
    """Other streams' launches start and end while the first one runs."""
    done = run_script(f"""
        module = cf.Module({LATE!r}, options=["-I" + {str(Path(__file__).parents[1])!r}], checked=True)
        launches = [(cf.Stream(), cf.zeros(cf.i32, 2)) for _ in range(6)]
        for mistaken in [False, True]:
            cf.synchronize()
            for i, (stream, x) in enumerate(launches):
                late, whole = mistaken and not i, not i or {others_cooperate}
                module.late(x, 300 * late, 2 * late, grid=16, block=32, cooperative=whole, stream=stream)
        with pytest.raises(cf.BoundsError) as caught:
            cf.synchronize()
        print(caught.value)
    """)
    assert re.search(
        r"late\(\): index 2 is outside x, which has 2 elements \(block \d+, thread 0", done.stdout
    )


@pytest.mark.gpu
def test_nor_in_a_module_that_has_lost_its_counting_kernel():
    source = LATE.replace("__global__", 'extern "C" __global__')
    options = [f"-I{Path(__file__).parents[1]}", "-Xptxas=--entry=late"]
    run_script(f"""
        module = cf.Module({source!r}, options={options!r}, checked=True)
        module.late(cf.zeros(cf.i32, 2), 0, 2, grid=2, block=32, cooperative=True)
        with pytest.raises(cf.BoundsError, match="index 2 is outside x"):
            cf.synchronize()
    """)


@pytest.mark.thorough
def test_the_variable_and_a_pickle(monkeypatch):
    monkeypatch.setenv("CUFERRY_CHECKED", "1")
    stored = pickle.dumps(cf.Module(SCALE, types=[Track]))
    monkeypatch.setenv("CUFERRY_CHECKED", "yes")
    with pytest.raises(cf.ArgumentError, match="CUFERRY_CHECKED is 'yes'"):
        cf.Module(SCALE, types=[Track])
    monkeypatch.delenv("CUFERRY_CHECKED")
    with bounds_error("tracks[17].hits"):
        tracks = tracks_of(18)
        pickle.loads(stored).scale(tracks, 1, grid=1, block=18)


@pytest.mark.thorough
@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_it_compiles_for_a_gpu(compiler):
    source = with_checks(make_source(SOURCE, [resolve(World)], (), compiler), True)
    code = compile_code(source, getattr(discovery, compiler)(), "sm_90", ()).value
    assert b"cuferry_launch_label" in code.image and list(code.symbols.variables) == ["table"]
    assert (
        b"cuferry_mark_cooperative" in code.image and "cuferry_mark_cooperative" not in code.symbols.kernels
    )


def ptx_of(text, tmp_path, *flags):
    job = Job(
        discovery.nvrtc(), cf.declarations(World) + text, "ptx", ("-arch=sm_90", *flags), folder=str(tmp_path)
    )
    output = job.run().value
    assert not output.log
    return output.data


PLAIN = "__global__ void k(World* w, size_t i) { %s; }"
WITH_METHODS = "w->tracks[i].hits.subspan(i, 2)[i] = *w->tracks[i].charge + w->found[i]"
WITH_MEMBERS = "(w->tracks.data_[i].hits.data_ + i)[i] = w->tracks.data_[i].charge.value_ + w->found.data_[i]"


def test_unchecked_code_is_that_of_bare_pointers(tmp_path):
    bare = ptx_of(PLAIN % WITH_MEMBERS, tmp_path)
    unchecked = ptx_of(PLAIN % WITH_METHODS, tmp_path)
    checked = ptx_of(PLAIN % WITH_METHODS, tmp_path, "-DCUFERRY_CHECKED", "-std=c++11")
    assert sorted(re.findall(rb"\n\t(\w[\w.]+)", unchecked)) == sorted(re.findall(rb"\n\t(\w[\w.]+)", bare))
    assert b"exit;" in checked and b"cuferry_launch_label" not in unchecked


def test_views_keep_their_bytes(module):
    """A launch compares the layout of each view with the checked kernel's own."""
    device = cf.to_device(world())
    module.by_value(device, 2, grid=1, block=1)
    assert device.to_host().tracks[0].hits.tolist() == [1, 2, 9]


@only_cpu
def test_printf_reaches_sys_stdout_and_an_assert_ends_only_its_launch(module):
    value = cf.to_device(np.arange(2, dtype="i4"))
    with contextlib.redirect_stdout(io.StringIO()) as out:
        module.speak(0, grid=1, block=1)
        with pytest.raises(cf.KernelFault, match=r"speak.*Assertion `n > 0' failed in block \(0, 0, 0\)"):
            cf.synchronize()
        module.speak(1, grid=1, block=1)
        module.copy(value, value, 1, 0, grid=1, block=1)
        assert value.to_host().tolist() == [1, 1]
    assert out.getvalue() == "n is 0! and so on\nn is 1! and so on\n"
