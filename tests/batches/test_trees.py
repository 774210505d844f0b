"""Trees of NumPy arrays, which become NumPy's on the CPU back end and CuPy's on a GPU."""

import pickle
import re
from collections import Counter, OrderedDict, UserDict, defaultdict, namedtuple
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuferry as cf
from cuferry import _native
from cuferry.compile.own_kernels import compile_header

Pair = namedtuple("Pair", "left right")
X = np.arange(6, dtype=np.float32)


@dataclass(frozen=True, slots=True)
class Frozen:
    boxes: object
    name: str = "a"


@dataclass
class Checked:
    boxes: object
    twice: object = field(init=False)

    def __post_init__(self):
        assert self.boxes is X
        self.twice = 2 * self.boxes


class Rows(list):
    def __init__(self, first, weights):
        super().__init__([first])
        self.weights = weights


class Attributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Backwards(tuple):
    def __iter__(self):
        return reversed(self)


def host(array):
    return array if isinstance(array, np.ndarray) else array.get()


def same(left, right):
    return (left.dtype, left.shape, left.tobytes()) == (right.dtype, right.shape, right.tobytes())


def address(array):
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr


ROUTES = {
    "send": lambda tree, to: cf.send(tree, to),
    "fetch": lambda tree, to: cf.fetch(cf.send(tree, to)),
    "bundle": lambda tree, to: cf.send(cf.bundle(tree), to),
    "pickled": lambda tree, to: cf.fetch(pickle.loads(pickle.dumps(cf.bundle(tree)))),
    "nested": lambda tree, to: cf.send([cf.bundle(tree)], to)[0],
    "prefetch": lambda tree, to: next(cf.prefetch([tree], to)),
}
each_route = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)


@each_route
def test_leaves_of_every_dtype_and_shape_arrive(route, to):
    dtypes = [*"?bBhHiIlLqQefdFD", ml_dtypes.bfloat16]
    cube = np.arange(120).reshape(4, 5, 6)
    records = np.array([(1, 2.5), (3, 4.5)], "u1,f8")
    leaves = [cube.astype(dtype) for dtype in dtypes]
    leaves += [cube.T, cube[::-1], cube[:, 1:3], cube[..., ::2], cube[1, 2, 3, ...], cube[:, :0], cube[:0]]
    leaves += [np.broadcast_to(X, (3, 6)), records["f1"], X.view(np.recarray), X.reshape(1, 6, 1)]

    arrived = route(leaves, to)

    for leaf, result in zip(leaves, arrived, strict=True):
        assert same(host(result), np.asarray(leaf))
    assert same(host(route(X.astype(">f4"), to)), X)


@each_route
def test_containers_keep_their_classes_and_order(route, to):
    ordered = OrderedDict(a=X, b=X + 1)
    ordered.move_to_end("a")
    tree = {
        "z": (Pair(X, "text"), [None, 3, 2.5, b"b", {1, 2}, np.float32(2)], (), {}),
        3: ordered,
        (1, 2): [defaultdict(list, k=X), Counter(k=X), UserDict(k=X)],
        "a": [Frozen(X), Checked(X), Rows(X, X + 2)],
    }

    out = route(tree, to)

    assert list(out) == list(tree) and type(out["z"]) is tuple and out["z"][1:] == tree["z"][1:]
    pair, (frozen, checked, rows) = out["z"][0], out["a"]
    assert type(pair) is Pair and pair.right == "text" and pair.left is not X and same(host(pair.left), X)
    assert type(out[3]) is OrderedDict and list(out[3]) == ["b", "a"] and same(host(out[3]["b"]), X + 1)
    assert [type(each) for each in out[1, 2]] == [defaultdict, Counter, UserDict] and out[1, 2][0][0] == []
    assert all(each["k"] is pair.left for each in out[1, 2])
    assert (type(frozen), type(checked), type(rows)) == (Frozen, Checked, Rows) and frozen.name == "a"
    assert frozen.boxes is checked.boxes is rows[0] is pair.left
    assert same(host(checked.twice), 2 * X) and same(host(rows.weights), X + 2)
    assert tree[1, 2][2]["k"] is X and tree["a"][0].boxes is X


@each_route
def test_subclasses_behave_as_they_did(route, to):
    attributes, backwards = route([Attributes(a=X), Backwards([X, "last"])], to)
    attributes.b = 2
    assert list(attributes) == ["a", "b"] and attributes.a is attributes["a"] is not X
    assert backwards[0] is attributes.a and next(iter(backwards)) == "last"


@pytest.mark.parametrize("answer", [{}.__getitem__, {}.get, lambda name: 1])
def test_an_object_that_answers_to_any_name_passes_untouched(answer, to):
    settings = type("Settings", (), {"__getattr__": staticmethod(answer)})()
    assert cf.fetch(cf.send([X, settings], to))[1] is settings


@pytest.mark.skipif("cf.backend() != 'cpu'", reason="only this back end refuses other libraries' arrays")
def test_a_proxy_of_a_device_array_is_not_passed_over():
    class Proxy:
        def __init__(self):
            self.array = cf.to_device(np.arange(3))

        def __getattr__(self, name):
            return getattr(self.array if name == "__cuda_array_interface__" else object(), name)

    with pytest.raises(cf.ConversionError, match="on a GPU"):
        cf.fetch([Proxy()])


@pytest.mark.parametrize("value", [None, 3, "text", object(), Frozen(1), Frozen, Pair(1, 2)], ids=type)
def test_what_holds_no_array_passes_untouched(value, to):
    assert cf.send(value, to) is value and cf.fetch([value])[0] is value
    assert cf.send(cf.bundle({"k": value}), to)["k"] is value


def test_it_is_one_transfer_each_way_and_a_repeat_is_sent_once(to):
    big = np.ones(100_000, np.uint8)
    tree = [big, big, *(np.full(3, i) for i in range(50))]
    for _ in range(60):
        tree = [tree, tree]
    before = cf.stats()

    sent = cf.send(tree, to)
    between = cf.stats()
    back = cf.fetch(sent)

    assert (between.uploads - before.uploads, between.allocations - before.allocations) == (1, 1)
    assert between.uploaded_bytes - before.uploaded_bytes < 2 * big.nbytes
    assert cf.stats().downloads - before.downloads == 1
    for _ in range(60):
        sent, back = sent[1], back[0]
    assert sent[0] is sent[1] and back[0] is back[1] and back[-1].tolist() == [49] * 3
    assert all(address(each) % 256 == 0 for each in (*sent, *back))


def test_results_live_as_long_as_any_one_and_are_apart(to):
    source, before = [np.zeros(5, np.int8) for _ in range(3)], cf.stats().allocations
    sent = cf.send(source, to)
    source[1][:] = 9
    sent[0][:] = sent[2][:] = 1
    kept = sent[1][1:]
    del sent
    cf.synchronize()

    assert cf.stats().allocations == before + 1 and kept.tolist() == [0] * 4
    del kept
    assert cf.stats().allocations == before


def test_leaves_that_are_there_already_stay(to):
    there, names = cf.send(X, to), np.array(["a"])
    assert cf.send({"old": there, "new": X}, to)["old"] is there
    back = cf.fetch([X, there, names])
    assert back[0] is X and back[2] is names and same(back[1], X)


def test_a_device_value_of_numbers_is_a_leaf(to):
    numbers, rows = cf.to_device(X), cf.to_device([X, X[:2]])
    for out in (cf.send([numbers, rows], to), cf.fetch([numbers, rows])):
        assert same(host(out[0]), X) and out[1] is rows


SLICES = st.builds(slice, st.none() | st.integers(0, 3), st.none(), st.sampled_from([1, 1, 2, -1, -3]))


def test_any_view_crosses_in_both_directions(to):
    whole = {dtype: np.arange(4 * 5 * 3 * 7).astype(dtype).reshape(4, 5, 3, 7) for dtype in "BhfD"}
    there = cf.send(whole, to)

    @settings(max_examples=60)
    @given(st.sampled_from("BhfD"), st.tuples(*[SLICES] * 4), st.permutations(range(4)))
    def check(dtype, index, order):
        view = whole[dtype][index].transpose(order)
        assert same(host(cf.send(view, to)), view)
        assert same(cf.fetch([there["B"], there[dtype][index].transpose(order)])[1], view)

    check()
    there.clear()


@pytest.mark.thorough
def test_large_leaves_cross_in_several_windows(to):
    words = np.arange(18 << 20, dtype=np.uint32)
    tree = [X, words, words.reshape(-1, 1024)[::7, 5:], words[:3_000_000:3]]
    sent = cf.send(tree, to)
    back = cf.fetch([*sent, sent[1].reshape(-1, 1024)[::7, 5:]])
    assert all(map(np.array_equal, back, [*tree, tree[2]]))


@pytest.mark.parametrize("call", [cf.send, cf.fetch, cf.bundle])
def test_a_cycle_is_refused_with_its_path(call, to):
    tree = {"a": [X, Pair(1, Frozen([]))]}
    tree["a"][1].right.boxes.append(tree["a"])
    with pytest.raises(cf.ConversionError, match="cycle") as raised:
        call(tree, to) if call is cf.send else call(tree)
    assert raised.value.path == "tree['a'][1].right.boxes[0]"


@pytest.mark.parametrize(
    "leaf, text",
    [
        (np.array(["a"]), ".tolist()"),
        (np.zeros(2, "i4,f4"), "plain numbers"),
        (np.zeros(2, np.longdouble), "plain numbers"),
        (np.ma.masked_array([1]), "mask"),
        (np.broadcast_to(X[0], (2**30, 2**30)), "more elements"),
    ],
    ids=["text", "records", "long", "masked", "huge"],
)
def test_a_leaf_that_cannot_cross_is_refused_with_its_path(leaf, text, to):
    with pytest.raises(cf.ConversionError, match=re.escape("tree['k'][1]: ") + ".*" + re.escape(text)):
        cf.send({"k": (X, leaf)}, to)


def test_other_mistakes_are_refused(to):
    deep = []
    for _ in range(5000):
        deep = [deep]
    with pytest.raises(cf.ConversionError, match="deep"):
        cf.send(deep, to)
    for call in (
        lambda: cf.send(X, "cuda"),
        lambda: cf.send(X, "cupy" if to == "numpy" else "numpy"),
        lambda: cf.send(X, to, device=99),
        lambda: cf.send(X, to, stream="s"),
        lambda: cf.fetch(X, "cupy"),
        lambda: cf.prefetch([X], to, depth=0),
        lambda: cf.prefetch(3, to),
        lambda: cf.prefetch({"one batch": X}, to),
    ):
        with pytest.raises(cf.ArgumentError):
            call()


@pytest.mark.parametrize("step", range(1, 8))
def test_a_failed_call_to_the_driver_loses_nothing(step):
    if cf.backend() != "cpu":
        pytest.skip("only the CPU back end can be made to fail")
    cf.fetch(cf.send(X, "numpy"))
    _native.cpu_fail_in(step)
    try:
        with pytest.raises(cf.DeviceError):
            for _ in range(2):
                cf.fetch(cf.send([X, X[::2]], "numpy"))
    finally:
        _native.cpu_fail_in(0)
    assert same(cf.fetch(cf.send(X, "numpy")), X)


def test_the_packing_kernel_compiles_for_a_gpu():
    assert b"cuferry_pack_leaves" in compile_header("cuferry/engine/leaves.h", "sm_90")
