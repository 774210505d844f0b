"""`module.types`, `counts=` and `types=`."""

import enum
import pickle

import numpy as np
import pytest

import cuferry as cf

CLOTH = """
#include <Eigen/Core>
struct Node { double mass; Eigen::Vector3d at; };
struct Patch {
    Node *a, *b, *c;
    double area, stretch, shear, damping;
    Eigen::Matrix<double, 3, 2> rest, live;
};
struct Frame { Eigen::Matrix<float, 2, 3, Eigen::RowMajor> rows; Eigen::Matrix2f squares[2]; };

__global__ void deform(cuferry::span<Patch> patches) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= patches.size()) return;
    Patch& p = patches[i];
    Eigen::Matrix<double, 3, 2> edges;
    edges.col(0) = p.b->at - p.a->at;
    edges.col(1) = p.c->at - p.a->at;
    p.live = p.stretch * edges * (p.rest.transpose() * p.rest) + p.damping * p.rest;
    p.area = p.live.squaredNorm() * p.c->mass;
}
__global__ void corner(Frame* frame) { frame->squares[1](0, 1) = frame->rows(0, 2); }
"""


@pytest.mark.thorough
def test_eigen_arithmetic_equals_numpys():
    module = cf.Module(CLOTH)
    Node, Patch, Frame = (module.types[name] for name in ("Node", "Patch", "Frame"))
    assert (cf.layout(Patch).size, cf.layout(Patch).offsets["rest"]) == (160, 64)
    random = np.random.default_rng(0)
    nodes = [Node(mass=random.random(), at=random.random(3)) for _ in range(52)]
    patches = [
        Patch(*nodes[i : i + 3], stretch=random.random(), damping=0.5, rest=random.random((3, 2)))
        for i in range(50)
    ]
    device = cf.to_device(patches)
    module.deform(device, threads=50)
    back = device.to_host()
    for patch, result in zip(patches, back, strict=True):
        edges = np.stack([patch.b.at - patch.a.at, patch.c.at - patch.a.at], axis=1)
        live = patch.stretch * edges @ (patch.rest.T @ patch.rest) + patch.damping * patch.rest
        np.testing.assert_allclose(result.live, live, atol=1e-12)
        assert result.area == pytest.approx((live**2).sum() * patch.c.mass)
    assert back[0].c is back[1].b is back[2].a

    frame = cf.to_device(Frame(rows=[[1, 2, 3], [4, 5, 6]]))
    module.corner(frame, grid=1, block=1)
    assert np.array(frame.to_host().squares).tolist() == [[[0, 0], [0, 0]], [[0, 3], [0, 0]]]


SOURCE = """
namespace geo {
struct Mesh { float3* points; int n; const int* corners; unsigned char n_corners; Mesh* next; };
template <class T> struct Grid { T* cells; size_t size; };
enum class Finish : unsigned char { matte = 1, gloss = 2 };
}
typedef struct { char tag; double value; } Reading;
using real = float;
enum class Id : short {};
struct Base { double weight; char grade; };
struct Part : Base { geo::Finish finish; Id id; int level : 5; unsigned spare : 3; };
union Word { int whole; float real; };
struct Mixed {
    Word word;
    union { struct { float x, y; }; float pair[2]; };
    union { char small; long large; };
    struct Empty {} nothing;
    void* handle;
    int from;
};
struct Spare { short a; float2 b; };
struct Particle { float3 at; double mass; };
struct Undefined;

__global__ void sum(const geo::Mesh* mesh, float* out) {
    for (; mesh; mesh = mesh->next)
        for (int i = 0; i < mesh->n_corners; ++i) *out += mesh->points[mesh->corners[i]].z * mesh->n;
}
__global__ void negate(geo::Grid<double>* g) { for (size_t i = 0; i < g->size; ++i) g->cells[i] *= -1; }
__global__ void polish(Part* part) { part->finish = geo::Finish(int(part->finish) + 1), part->level -= 9; }
__global__ void mix(Mixed* m) { m->word.real = m->pair[1], m->large = -1, m->from += 1; }
__global__ void weigh(cuferry::columns<Particle> all) { for (auto one : all) one.mass *= one.at.y; }
"""
COUNTS = {"geo::Mesh.points": "n", "Mesh.corners": "n_corners", "geo::Grid.cells": "size"}


@pytest.fixture(scope="module")
def module():
    return cf.Module(SOURCE, counts=COUNTS)


@pytest.mark.thorough
def test_counts_and_pointers(module):
    Mesh, Grid = module.types["geo::Mesh"], module.types["geo::Grid<double>"]
    tail = Mesh(points=[(0, 0, 100)], corners=[0])
    mesh, out = Mesh(points=[(0, 0, 1), (0, 0, 10)], corners=[1, 1, 0], next=tail), cf.zeros(cf.f32, 1)
    module.sum(cf.to_device(mesh), out, grid=1, block=1)
    assert out.to_host()[0] == 21 * 2 + 100

    grid = cf.to_device(Grid(cells=np.arange(4.0)))
    module.negate(grid, grid=1, block=1)
    assert grid.to_host() == Grid(cells=[0, -1, -2, -3], size=4)


def test_bases_enums_and_bit_fields(module):
    Part, Finish = module.types["Part"], module.types["geo::Finish"]
    assert issubclass(Finish, enum.IntEnum)
    assert {"weight": 0, "grade": 8}.items() <= cf.layout(Part).offsets.items()
    part = cf.to_device(Part(weight=2, finish=Finish.matte, id=-7, level=3, spare=7))
    module.polish(part, grid=1, block=1)
    assert part.to_host() == Part(weight=2, finish=Finish.gloss, id=-7, level=-6, spare=7)
    assert part.to_host().finish is Finish.gloss

    module.polish(part, grid=1, block=1)
    unnamed = part.to_host()
    assert unnamed.finish == 3
    assert pickle.loads(pickle.dumps(unnamed)) == unnamed


def test_unions_lose_no_bytes(module):
    Mixed = module.types["Mixed"]
    assert list(cf.layout(Mixed).offsets) == ["word", "x", "y", "small", "handle", "from"]
    mixed = cf.to_device(Mixed(y=2.5, **{"from": 1}))
    module.mix(mixed, grid=1, block=1)
    back = mixed.to_host()
    assert (back.word.view(np.float32)[0], back.small.view(np.int64)[0], getattr(back, "from")) == (
        2.5,
        -1,
        2,
    )
    assert cf.layout(module.types["Word"]).offsets == {"bytes": 0}


def test_columns_of_a_struct_from_the_source(module):
    Particle = module.types["Particle"]
    particles = cf.to_device([Particle((0, i, 0), 1.5) for i in range(5)], cf.Columns[Particle])
    module.weigh(particles, grid=1, block=1)
    assert particles["mass"].to_host().tolist() == [0, 1.5, 3, 4.5, 6]


@pytest.mark.thorough
def test_types_that_no_kernel_mentions(module):
    assert cf.layout(module.types["Spare"]).offsets == {"a": 0, "b": 8}
    assert cf.layout(module.types["Reading"]).size == 16
    assert cf.to_device([0.5], cf.Vec[module.types["real"]]).to_host().dtype == np.float32
    shorts = cf.to_device(module.types["geo::Grid<short>"](cells=[1, 2, 3]))
    assert shorts.to_host().size == 3


@pytest.mark.thorough
def test_one_class_for_each_struct(module):
    types = module.types
    assert types["Mesh"] is types["geo::Mesh"] is types["struct geo::Mesh"]
    assert types["geo::Grid< double >"] is types["geo::Grid<decltype(1.0)>"]
    assert {"geo::Mesh", "Part", "geo::Finish"} <= set(types)
    assert "Part" in types
    assert "Part" in repr(types)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("Prat", "Did you mean `Part`?"), ("spare", "`Spare`"), ("Undefined", "not defined"), ("a; b", "name")],
)
@pytest.mark.thorough
def test_unknown_types(module, name, hint):
    with pytest.raises(cf.UnknownNameError) as caught:
        module.types[name]
    assert hint in str(caught.value)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"points": "n"}, '"Mesh.points": "n"'),
        ({"Mush.points": "n"}, "Did you mean `.*Mesh`"),
        ({"Mesh.pionts": "n"}, "no member `pionts`. Did you mean `points`"),
        ({"Mesh.points": "count"}, "no member `count`"),
        ({"Mesh.n": "n"}, "not a pointer"),
        ({"Mesh.points": "next"}, "a length is an integer"),
        ({"Mixed.handle": "from"}, "known size"),
    ],
)
def test_bad_counts(counts, message):
    with pytest.raises(cf.Error, match=message):
        cf.Module(SOURCE, counts=counts)


def test_a_struct_that_owns_host_memory_points_to_gen():
    module = cf.Module("#include <vector>\nstruct Scene { std::vector<float> heights; };")
    with pytest.raises(
        cf.DeclarationError, match=r'Scene\.heights .* module\.types\["cuferry::view<Scene>"\]'
    ):
        module.types["Scene"]


class Kind(enum.IntEnum):
    leaf = 0
    fork = 1


@cf.struct
class Label:
    kind: Kind
    text: str


@pytest.mark.thorough
def test_classes_from_python_stay_themselves(module):
    source = """
    struct Sign { Label label; Kind other; Spare* spare; };
    __global__ void k(Sign* sign) { sign->other = Kind::fork, sign->spare->a = sign->label.text.size(); }"""
    Spare = module.types["Spare"]
    other = cf.Module(source, types=[Label, Spare])
    assert (other.types["Label"], other.types["Kind"], other.types["Spare"]) == (Label, Kind, Spare)
    sign = cf.to_device(other.types["Sign"](Label(Kind.leaf, "größe"), spare=Spare()))
    other.k(sign, grid=1, block=1)
    back = sign.to_host()
    assert (back.label, back.spare) == (Label(Kind.leaf, "größe"), Spare(a=7))
    assert back.other is Kind.fork
