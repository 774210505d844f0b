"""Generated types and values: the round trip, and what a kernel reads of them."""

import dataclasses
import enum
import itertools
import tempfile
from typing import Literal, TypedDict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from values import round_trip

import cuferry as cf
from cuferry.compile import discovery
from cuferry.kernels.building.build_cuda import compile_code
from cuferry.kernels.building.source import make_source, with_checks
from cuferry.types.declare.annotations import resolve

NUMBERS = [bool, cf.i8, cf.u8, cf.i16, cf.u16, cf.i32, cf.u32, cf.i64, cf.u64, cf.f16, cf.f32, cf.f64]
NAMES = (f"S{i}" for i in itertools.count())


@dataclasses.dataclass(repr=False)
class Kind:
    """`values` draws a value and the numbers in it. `code(x, depth)` makes a kernel emit those of `x`."""

    annotation: object
    values: st.SearchStrategy
    code: object
    shape: tuple = None
    optional: bool = False


def joined(pairs, make=list):
    return make([value for value, _ in pairs]), [number for _, numbers in pairs for number in numbers]


def number(type):
    values = st.booleans() if type is bool else st.integers(0, 127)
    return Kind(type, values.map(lambda n: (n, [n])), lambda x, depth: f"*out++ = float({x});")


def vector(name):
    count = int(name[-1])
    values = st.lists(st.integers(0, 127), min_size=count, max_size=count).map(lambda n: (tuple(n), n))
    return Kind(
        getattr(cf, name), values, lambda x, depth: "".join(f"*out++ = {x}.{c};" for c in "xyzw"[:count])
    )


def each(inner):
    return lambda x, depth: f"for (auto& e{depth} : {x}) {{ {inner.code(f'e{depth}', depth + 1)} }}"


def vec(inner):
    def make(pairs, as_array):
        items, numbers = joined(pairs)
        strided = as_array and inner.annotation in NUMBERS
        return np.array(items[::-1], ">i8")[::-1] if strided else items, [len(items), *numbers]

    values = st.builds(make, st.lists(inner.values, max_size=3), st.booleans())
    return Kind(
        cf.Vec[inner.annotation], values, lambda x, depth: f"*out++ = {x}.size();" + each(inner)(x, depth)
    )


def growable(inner):
    return dataclasses.replace(vec(inner), annotation=cf.Growable[inner.annotation])


def array(inner, n):
    return Kind(
        cf.Array[inner.annotation],
        st.lists(inner.values, min_size=n, max_size=n).map(joined),
        each(inner),
        (n,),
    )


def tensor(type, shape):
    values = st.integers(0, 100).map(lambda first: list(range(first, first + 6)))
    return Kind(
        cf.Tensor3[type],
        values.map(lambda numbers: (np.reshape(numbers, shape), numbers)),
        lambda x, depth: "".join(f"*out++ = float({x}{index});" for index in np.ndindex(shape)),
    )


def sparse(format):
    values = st.lists(st.integers(0, 2), min_size=3, max_size=3)
    return Kind(
        cf.Csr[cf.f32],
        values.map(lambda row: (coo_array([row]).asformat(format), [n for n in row if n])),
        lambda x, depth: f"for (float value : {x}.values(0)) *out++ = value;",
    )


def pointer(inner):
    values = st.just((None, [])) | inner.values
    return Kind(
        cf.Ptr[inner.annotation],
        values,
        lambda x, depth: f"if ({x}) {{ {inner.code(f'(*{x})', depth)} }}",
        optional=True,
    )


def optional(inner):
    """A struct or None is a pointer, and reads alike."""
    if inner.optional:
        return inner
    return dataclasses.replace(pointer(inner), annotation=inner.annotation | None)


def tuple_of(items):
    return Kind(
        tuple[*(kind.annotation for kind in items)],
        st.tuples(*(kind.values for kind in items)).map(lambda pairs: joined(pairs, tuple)),
        lambda x, depth: "".join(kind.code(f"cuferry::get<{i}>({x})", depth) for i, kind in enumerate(items)),
    )


def union(first, second):
    """Each arm is a struct of its own, so that a value shows its arm."""
    arms = record([first], 1), record([second], 1)
    return Kind(
        arms[0].annotation | arms[1].annotation,
        arms[0].values | arms[1].values,
        lambda x, depth: "".join(
            f"if (auto* a{depth} = cuferry::get_if<{i}>(&{x})) {{ {arm.code(f'(*a{depth})', depth + 1)} }}"
            for i, arm in enumerate(arms)
        ),
    )


def hierarchy(shared, added):
    """A base with one member, and a subclass with one more."""
    base = record([shared], 1)
    derived = record([shared, added], 1, base.annotation)

    def code(x, depth):
        own = f"if (auto* a{depth} = cuferry::get_if<{derived.annotation.__name__}>(&{x}))"
        rest = f"{own} {{ {added.code(f'a{depth}->m1', depth + 1)} }}"
        return f"if ({x}) {{ {shared.code(f'{x}->m0', depth)} {rest} }}"

    values = st.just((None, [])) | base.values | derived.values
    return Kind(cf.Poly[base.annotation], values, code, optional=True)


def labels(annotation, all):
    values = st.sampled_from([(label, [position]) for position, label in enumerate(all)])
    return Kind(annotation, values, lambda x, depth: f"*out++ = int({x});")


def mapping(inner, as_text):
    """A kernel emits each value as `find` gives it."""

    def make(pairs):
        items, numbers = joined(pairs)
        return {"é" * i if as_text else i << 32: item for i, item in enumerate(items)}, numbers

    def code(x, depth):
        found = inner.code(f"(*{x}.find(e{depth}.first))", depth + 1)
        return f"for (auto& e{depth} : {x}) {{ {found} }}"

    values = st.lists(inner.values, max_size=3).map(make)
    return Kind(dict[str if as_text else int, inner.annotation], values, code)


def record(members, align, *bases):
    names = [f"m{i}" for i in range(len(members))]
    namespace = {
        name: cf.field(shape=kind.shape) for name, kind in zip(names, members, strict=True) if kind.shape
    }
    namespace["__annotations__"] = {name: kind.annotation for name, kind in zip(names, members, strict=True)}
    cls = cf.struct(align=align)(type(next(NAMES), bases, namespace))
    values = st.tuples(*(kind.values for kind in members)).map(
        lambda pairs: joined(pairs, lambda items: cls(*items))
    )
    return Kind(
        cls, values, lambda x, depth: "".join(kind.code(f"{x}.m{i}", depth) for i, kind in enumerate(members))
    )


def adapted(inner):
    """The wrapper is a struct only for its `==`, which sees through arrays."""
    cls = cf.struct(type(next(NAMES), (), {"__annotations__": {"held": object}}))
    cf.adapt(cls, inner.annotation, lambda wrapper: wrapper.held, cls)
    return Kind(cls, inner.values.map(lambda pair: (cls(pair[0]), pair[1])), inner.code)


def typed_dict(inner):
    cls = TypedDict(next(NAMES), {"key": inner.annotation, "other": cf.HostOnly[object]})  # noqa: UP013
    values = inner.values.map(lambda pair: ({"key": pair[0], "other": None}, pair[1]))
    return Kind(cls, values, lambda x, depth: inner.code(f"{x}.key", depth))


def records(inner):
    member = inner | st.builds(array, inner, st.integers(1, 3))
    return st.builds(record, st.lists(member, min_size=1, max_size=4), st.sampled_from([1, 1, 32]))


TEXT = Kind(
    str,
    st.text("abc", max_size=3).map(lambda text: (text, list(text.encode()))),
    lambda x, depth: f"for (char c : {x}) *out++ = c;",
)
Season = enum.Enum("Season", {"SPRING": "s", "FALL": "f"})
LABELS = [labels(Season, Season), labels(Literal["a", 7], ["a", 7])]
SET = Kind(
    set[cf.u8],
    st.sets(st.integers(0, 2)).map(lambda keys: (keys, [i in keys for i in range(3)])),
    lambda x, depth: "".join(f"*out++ = {x}.contains({i});" for i in range(3)),
)
LEAVES = st.sampled_from(
    [
        *map(number, NUMBERS),
        *map(vector, ["char3", "short2", "float3", "float4", "double2"]),
        TEXT,
        SET,
        *LABELS,
        sparse("csc"),
        tensor(cf.u8, (1, 2, 3)),
        tensor(cf.f64, (3, 1, 2)),
    ]
)
FLAT = st.sampled_from([number(bool), number(cf.i16), number(cf.f64), vector("float4"), LABELS[0]])
ROWS = st.deferred(lambda: (FLAT | FLAT.map(optional) | records(FLAT)).map(growable))


def around(inner):
    return st.one_of(
        inner.map(vec),
        ROWS,
        records(inner),
        records(inner).map(pointer),
        inner.map(optional),
        inner.map(adapted),
        inner.map(typed_dict),
        st.builds(mapping, inner, st.booleans()),
        st.builds(union, inner, inner),
        st.builds(hierarchy, inner, inner),
        st.lists(inner, min_size=1, max_size=3).map(tuple_of),
    )


KINDS = st.recursive(LEAVES, around, max_leaves=10)


@pytest.mark.parametrize("examples", [60, pytest.param(300, marks=pytest.mark.thorough)])
def test_the_round_trip(examples):
    settings(max_examples=examples)(given(records(KINDS), st.data())(check_round_trip))()


def check_round_trip(kind, data):
    values = [value for value, _ in data.draw(st.lists(kind.values, max_size=3))]
    for container in (cf.Vec, cf.Columns):
        with cf.to_device(values, container[kind.annotation]) as d:
            assert d.to_host() == values
            assert [part.to_host() for part in d] == values
            d.update(d.to_host())
            assert d.to_host(into=d.to_host()) == values
        with tempfile.TemporaryDirectory() as folder:
            cf.save(path := f"{folder}/value", values, container[kind.annotation])
            cf.save(path, cf.load(path))
            assert cf.load(path, container[kind.annotation]).to_host() == values
    assert round_trip(cf.pack(values, cf.Vec[kind.annotation])) == values


@pytest.mark.parametrize("examples", [2, pytest.param(8, marks=pytest.mark.thorough)])
def test_what_a_kernel_reads(examples):
    kinds = st.lists(records(KINDS), min_size=6, max_size=6)
    settings(max_examples=examples)(given(kinds, st.data())(check_kernel_reads))()


@pytest.mark.thorough
@settings(max_examples=30)
@given(st.lists(records(KINDS), min_size=6, max_size=6), st.booleans())
def test_nvrtc_compiles_the_readers(kinds, checked):
    source = make_source(readers(kinds), [resolve(kind.annotation) for kind in kinds], (), "nvrtc")
    assert (
        len(compile_code(with_checks(source, checked), discovery.nvrtc(), "sm_90", ()).value.symbols.kernels)
        == 6
    )


def readers(kinds):
    return "\n".join(
        f"__global__ void read{i}(const {kind.annotation.__name__}* in, float* out)"
        f"{{ {kind.code('(*in)', 0)} }}"
        for i, kind in enumerate(kinds)
    )


def check_kernel_reads(kinds, data):
    module = cf.Module(readers(kinds), types=[kind.annotation for kind in kinds])
    for i, kind in enumerate(kinds):
        value, numbers = data.draw(kind.values)
        with cf.to_device(value) as d, cf.zeros(cf.f32, len(numbers) + 1) as out:
            module[f"read{i}"](d, out, threads=1)
            assert out.to_host().tolist() == [*numbers, 0]
