from __future__ import annotations

import dataclasses
import enum
import gc
import weakref

import numpy as np
import pytest

import cuferry as cf
from cuferry.types.declare.annotations import resolve
from cuferry.types.kinds.scalar import F32


@cf.struct
class Early:
    late: Late
    quoted: cf.Ptr["Late"]  # noqa: UP037


@cf.struct
class Late:
    back: Early | None


def graph_classes(real):
    class Colour(enum.IntEnum):
        RED = 1

    @cf.struct
    class Vertex:
        colour: Colour
        edges: cf.Vec[Edge]
        position: cf.Array[real] = cf.field(shape=3)

    @cf.struct
    class Edge:
        to: Vertex | None

    return Vertex, Edge


def test_a_later_class_of_the_module():
    assert resolve(Early).member("late").type is resolve(Late)
    assert resolve(Early).member("quoted").type.target is resolve(Late)
    assert cf.layout(Early).size == 16


def test_each_call_of_a_function_has_its_own_classes():
    for (vertex, edge), dtype in [(graph_classes(cf.f32), "f4"), (graph_classes(cf.f64), "f8")]:
        assert vertex(1, []).position.dtype == dtype
        assert resolve(vertex).member("edges").type.element.cls is edge
        assert resolve(edge).member("to").type.target.cls is vertex


def test_a_name_from_an_enclosing_function():
    real = cf.f32

    def inner():
        @cf.struct
        class Sample:
            value: real

        return Sample

    assert resolve(inner()).members[0].type == F32


def test_local_plain_dataclasses():
    @dataclasses.dataclass
    class Tree:
        leaves: list[Leaf]

    @dataclasses.dataclass
    class Leaf:
        tree: Tree | None

    assert resolve(Tree).members[0].type.element.cls is Leaf


def test_a_member_does_not_hide_the_type_of_its_name():
    @cf.struct
    class Odd:
        float: float = 1.0
        Late: Late | None = None

    assert cf.layout(Odd).offsets == {"float": 0, "Late": 8}


def test_a_failure_leaves_nothing_behind():
    @cf.struct
    class Outer:
        inner: Inner

    @cf.struct
    class Inner:
        outer: Outer | None
        last: Last

    for cls in (Outer, Inner):
        with pytest.raises(cf.DeclarationError, match=r"Inner\.last: the name `Last`"):
            resolve(cls)

    @cf.struct
    class Last:
        x: cf.f64

    assert cf.layout(Outer).size == 16


def test_a_class_holds_none_of_its_functions_data():
    def declare():
        data = np.zeros(3)

        @cf.struct
        class Node:
            next: Node | None

        return Node, weakref.ref(data)

    cls, data = declare()
    gc.collect()
    assert data() is None and cf.layout(cls).size == 8
