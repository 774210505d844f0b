import copy
import dataclasses
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import cuferry as cf
from cuferry.types import tree as t
from cuferry.types.declare.annotations import resolve
from cuferry.types.declare.classes import make_class
from cuferry.types.kinds import scalar as s
from cuferry.types.kinds.vector import VECTORS, vector_class


@cf.struct
class Node:
    value: cf.Vec[cf.f32]
    next: cf.Ptr["Node"] = None


@dataclasses.dataclass
class Plain:
    values: list[float]


def chain(length, last=0):
    node = Node(last)
    for _ in range(length - 1):
        node = Node(1, node)
    return node


def test_it_is_a_slotted_dataclass():
    node = Node([1])
    assert not hasattr(node, "__dict__")
    assert dataclasses.replace(node, next=node).next is node
    assert Node.__match_args__ == ("value", "next")
    assert "Node.__init__" in Node.__init__.__qualname__


def test_a_shaped_member_is_zeros_of_its_own():
    @cf.struct
    class Body:
        pose: cf.Array[cf.f32] = cf.field(shape=(3, 2))
        corners: cf.Array[cf.int2] = cf.field(shape=4)
        links: cf.Array[cf.Ptr["Body"]] = cf.field(shape=(1, 2))
        nodes: cf.Array[Node] = cf.field(shape=2)

    one, other = Body(), Body()
    assert (one.pose.shape, one.pose.dtype, one.pose.any()) == ((3, 2), np.float32, False)
    assert (one.corners.shape, one.links, one.nodes) == ((4, 2), [[None, None]], [Node([]), Node([])])
    assert one.pose is not other.pose and one.nodes[0] is not one.nodes[1]


def test_a_count_is_optional_and_any_member_may_be_required():
    @cf.struct
    class Sized:
        n: cf.i32

    @cf.struct
    class Mesh(Sized):
        points: cf.Vec[cf.f32] = cf.field(count="n")

    assert (Mesh(points=[1]).n, Mesh(1, [2]).points) == (0, [2])
    with pytest.raises(TypeError, match="`points`"):
        Mesh(n=1)
    with pytest.raises(TypeError, match="'n'"):
        Sized()


def test_the_authors_methods_stay():
    @cf.struct
    class Base:
        x: int

        def __post_init__(self):
            self.x += 1

    @cf.struct
    class Derived(Base):
        scale: dataclasses.InitVar[int] = 1
        hidden: int = dataclasses.field(default=7, init=False)

        def __post_init__(self, scale):
            super().__post_init__()
            self.x *= scale

        def __repr__(self):
            return "mine"

        def __hash__(self):
            return 5

    value = Derived(1, 10)
    assert (value.x, value.hidden, repr(Node(value)), hash(value)) == (
        20,
        7,
        "Node(value=mine, next=None)",
        5,
    )


@pytest.mark.parametrize(
    "declaration",
    [
        lambda: cf.struct(align=24),
        lambda: cf.struct(align=512),
        lambda: cf.struct(16),
        lambda: cf.struct(Plain),
        lambda: cf.struct(type("S", (), {"__annotations__": {"x": list[int]}, "x": []})),
        lambda: cf.field(shape=(2, 0)),
        lambda: cf.field(shape=2.5),
        lambda: cf.field(shape=[1] * 17),
        lambda: cf.field(count=3),
        lambda: cf.field(default=1, default_factory=int),
        lambda: cf.Options(order="K"),
        lambda: cf.Vec[float]([1.0]),
    ],
)
def test_bad_declaration(declaration):
    with pytest.raises(cf.DeclarationError):
        declaration()


RECORDS = np.array([(1, [np.nan, 2])], [("a", "i4"), ("b", "f4", 2)])


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        ([1, 2], np.array([1.0, 2.0], "f4"), True),
        ([1, 2], np.array([1, 3]), False),
        ([1, 1], np.array([1]), False),
        (1, np.array([1]), False),
        (np.float32(1), [1], False),
        (np.float32(1), 1, True),
        (np.array(1), 1, True),
        (np.ones((2, 1)), np.ones(2), False),
        (np.ones((2, 1)), [1, 1], False),
        ([], np.zeros((0, 3)), True),
        ([2**63 - 1], np.array([2**63 - 2]), False),
        ([[1], [2, 3]], [np.array([1]), np.array([2, 3])], True),
        ([(1, 2, 3)], np.array([[1, 2, 3]]), True),
        ([1, 2, 3], cf.float3(1, 2, 3), True),
        ([float("nan")], np.array([np.nan]), True),
        (np.array([np.nan]), np.array([np.nan]), True),
        (RECORDS, RECORDS.copy(), True),
        (RECORDS[0], RECORDS.copy()[0], True),
        (RECORDS, np.zeros_like(RECORDS), False),
        (RECORDS, [1], False),
        (RECORDS[0], 1, False),
        ({"a": [1]}, {"a": np.ones(1)}, True),
        ({"a": [1, 2]}, {"b": np.ones(2)}, False),
        (Plain([1, 2]), Plain(np.array([1, 2])), True),
        (Plain([1, 2]), Node([1, 2]), False),
        ("ab", ["a", "b"], False),
        (None, np.zeros(2), False),
    ],
    ids=lambda value: "",
)
def test_equality(left, right, same):
    assert (Node(left) == Node(right)) is same
    assert (Node(right) != Node(left)) is not same


def test_cycles():
    def ring(*values):
        nodes = [Node(value) for value in values]
        for node, after in zip(nodes, nodes[1:] + nodes[:1], strict=True):
            node.next = after
        return nodes[0]

    assert ring(1, 2) == ring(1, 2) != ring(1, 3)
    assert repr(ring(1, 2)) == "Node(value=1, next=Node(value=2, next=Node(...)))"
    for copied in (pickle.loads(pickle.dumps(ring(1, 2))), copy.deepcopy(ring(1, 2))):
        assert copied == ring(1, 2) and copied.next.next is copied


def test_a_long_chain_compares_prints_and_is_freed():
    long = chain(200_000)
    assert long == chain(200_000) and long != chain(200_000, last=2)
    assert len(repr(long)) < 500


def test_a_dense_graph_prints_briefly():
    nodes = [Node([]) for _ in range(100)]
    for node in nodes:
        node.value = nodes.copy()
    assert len(repr(nodes[0])) < 50_000
    assert repr(Node(list(range(100)))).endswith("31, ... 68 more], next=None)")


def source_struct():
    struct = t.Struct("ns::Grid<float>", size=48, align=8)
    struct.members = (
        t.Member("from", s.F32, 0),
        t.Member("at", VECTORS["int2"], 8),
        t.Member("next", t.Pointer(struct), 16),
        t.Member("self", t.Span(s.F32), 24),
        t.Member("kind", t.Enum("Kind", s.I32, (("NONE", 0),)), 40),
    )
    return struct


def test_a_made_class():
    struct = source_struct()
    cls = make_class(struct)
    assert resolve(cls) is struct and struct.cls is cls is make_class(struct)
    assert cls() == cls(0.0, (0, 0), None, self=[], kind=0) != cls(1)
    assert repr(cls(2.5)).startswith("ns::Grid<float>(from=2.5, at=int2(0, 0), next=None")
    assert not hasattr(cls(), "__dict__")
    for wrong in (lambda: cls(nxt=1), lambda: cls(*range(6)), lambda: cls(1, 2, at=3)):
        with pytest.raises(cf.ArgumentError):
            wrong()


def test_a_made_class_takes_any_member_name():
    members = (t.Member("two words", s.I8, 0), t.Member("__x", s.I8, 1))
    assert vars(make_class(t.Struct("Odd", members, 2))(1, 2)) == {"two words": 1, "__x": 2}


def test_made_objects_pickle_to_another_process_and_back():
    cls = make_class(source_struct())
    value = cls(1.5, next=cls(2.5))
    script = """if True:
        import pickle, sys, cuferry as cf
        value = pickle.load(sys.stdin.buffer)
        value.next.next = type(value)(cf.layout(type(value)).size)
        pickle.dump(value, sys.stdout.buffer)"""
    answer = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(value))
    assert pickle.loads(answer) == cls(1.5, next=cls(2.5, next=cls(48)))


def test_vectors():
    vector = cf.float3(1, 2, 3)
    assert (vector.x, vector.y, vector.z, vector) == (1, 2, 3, (1, 2, 3))
    assert not hasattr(vector, "w") and not hasattr(vector, "__dict__")
    assert cf.float3(np.arange(1, 4)) == vector and cf.int1(4) == (4,)
    wide = vector_class(t.Vector("double4_32a", s.F64, 4, 32))(1, 2, 3, 4)
    for value in (vector, wide):
        copied = pickle.loads(pickle.dumps(value))
        assert type(copied) is type(value) and copied == value
    with pytest.raises(cf.ArgumentError, match="3 components, not 2"):
        cf.float3(1, 2)


@cf.struct
class Bead:
    value: cf.i32
    next: cf.Ptr["Bead"] = None


def beads(values):
    chain = [Bead(value) for value in values]
    for bead, following in itertools.pairwise(chain):
        bead.next = following
    return chain


def test_lists_of_linked_structs_compare_each_object_a_few_times():
    compared = 0

    class Counting(int):
        def __eq__(self, other):
            nonlocal compared
            compared += 1
            return int(self) == int(other)

    left, right = (beads(map(Counting, range(500))) for _ in range(2))
    assert left == right and compared < 3 * 500
    compared = 0
    assert left.index(right[-1]) == 499 and compared < 3 * 500


def test_a_change_between_two_comparisons_is_seen():
    left, right, verdicts = beads(range(50)), beads(range(50)), []
    for start, value in enumerate((49, 0, 49)):
        right[-1].value = value
        verdicts += (left[start:] == right[start:],)
    first = left == right
    right[-1].value = 0
    assert (verdicts, first, left == right) == ([True, False, True], True, False)
