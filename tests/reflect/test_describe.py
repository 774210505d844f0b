"""Types as each compiler describes them."""

import pickle
import shutil
from pathlib import Path

import pytest

from cuferry.compile import discovery
from cuferry.compile.compiler import Job
from cuferry.errors import CompileError
from cuferry.reflect import symbols
from cuferry.reflect.describe import describe, struct_names
from cuferry.types.kinds import scalar as scalars
from cuferry.types.tree import Array, Columns, Growable, Matrix, Opaque, Pointer, Span, Vector

SOURCE = """
#include <cuferry/complex.h>
#include <cuferry/views.h>
#include <cuda_fp16.h>
namespace sim {
enum class Colour : unsigned char { red = 1, white = 200 };
enum Sign { minus = -1, zero };
struct Leaf { short depth; };
struct Branch { const Leaf* leaves; Branch* next; struct Undefined* handle; };
class Base { double mass; char id; };
template <class T> struct Tree : Base {
    short id;
    unsigned level : 3;
    long parent : 40;
    union { int count; float weight; };
    Colour colour;
    Sign sign;
    alignas(32) T table[2][3];
    Branch* root;
};
struct Views {
    cuferry::span<const float> span;
    cuferry::matrix<double> matrix;
    cuferry::columns<const Leaf> columns;
    cuferry::vector<int> vector;
    cuferry::complex<float> z;
    __half half;
    float3 at;
    int4 ids;
};
struct Sum { int steps; long double total; int flags : 3; int after; };
}
"""


def job_for(compiler, source, *flags):
    if compiler == "clang++" and not shutil.which(compiler):
        pytest.skip("needs clang++")
    tool = {
        "host": discovery.host_compiler,
        "clang++": lambda: discovery.named_compiler("host", "clang++", "for a test"),
        "nvcc": discovery.nvcc,
        "nvrtc": discovery.nvrtc,
    }[compiler]()
    flags = ("-std=c++17", f"-I{discovery.include_dir()}", *flags)
    if tool.kind == "host":
        toolkit = discovery.cuda_includes(discovery.nvcc())
        return Job(tool, source, "object", (*flags, *(f"-I{folder}" for folder in toolkit)))
    return Job(tool, source, "cubin", (*flags, "-arch=sm_90"))


def types_of(struct):
    return {member.name: member.type for member in struct.members}


@pytest.fixture(
    scope="module",
    params=[
        "host",
        pytest.param("clang++", marks=pytest.mark.thorough),
        pytest.param("nvcc", marks=pytest.mark.thorough),
        "nvrtc",
    ],
)
def described(request):
    names = ["sim::Tree<float>", "sim::Views", "sim::Sum", "sim::Nope", "sim::Undefined"]
    description = describe(job_for(request.param, SOURCE), names=names).value
    return request.param, pickle.loads(pickle.dumps(description))


def test_bases_bit_fields_and_unions(described):
    tree = described[1].types["sim::Tree<float>"]
    assert (tree.name, tree.size, tree.align, tree.line) == ("sim::Tree<float>", 96, 32, 11)
    places = {member.name: member.bits or member.offset for member in tree.members}
    assert places == {
        "mass": 0,
        "Base::id": 8,
        "id": 10,
        "level": (96, 3),
        "parent": (128, 40),
        "count": 24,
        "weight": 24,
        "colour": 28,
        "sign": 32,
        "table": 64,
        "root": 88,
    }
    assert (Path(tree.file).name, tree.member("table").line) == ("source.cu", 18)


def test_enums_and_arrays(described):
    types = types_of(described[1].types["sim::Tree<float>"])
    assert (types["colour"].base, types["colour"].values) == (scalars.U8, (("red", 1), ("white", 200)))
    assert (types["sign"].base, types["sign"].values) == (scalars.I32, (("minus", -1), ("zero", 0)))
    assert types["table"] == Array(scalars.F32, (2, 3))


def test_structs_that_are_only_pointed_to(described):
    branch = types_of(described[1].types["sim::Tree<float>"])["root"].target
    types = types_of(branch)
    assert types["next"] == Pointer(branch)
    assert types["handle"] == Pointer(Opaque("sim::Undefined", 0, 1))
    assert types["leaves"].const and types_of(types["leaves"].target) == {"depth": scalars.I16}


def test_views_and_cudas_types(described):
    types = types_of(described[1].types["sim::Views"])
    leaf = types["columns"].element
    assert leaf.name == "sim::Leaf"
    assert types == {
        "span": Span(scalars.F32, const=True),
        "matrix": Matrix(scalars.F64),
        "columns": Columns(leaf, const=True),
        "vector": Growable(scalars.I32),
        "z": scalars.C64,
        "half": scalars.F16,
        "at": Vector("float3", scalars.F32, 3, 4),
        "ids": Vector("int4", scalars.I32, 4, 16),
    }


def test_generated_code_is_believed_over_sizeof(described):
    compiler, description = described
    total = description.types["sim::Sum"]
    on_gpu = compiler in ("nvcc", "nvrtc")
    assert (total.size, total.member("after").offset) == ((40, 28) if on_gpu else (48, 36))
    assert {struct: declared.size for struct, declared in description.drift.items()} == (
        {total: 48} if on_gpu else {}
    )
    assert not description.unproven


def test_names_that_are_no_struct(described):
    missing = described[1].missing
    assert "Nope" in missing["sim::Nope"]
    assert missing["sim::Undefined"] == "it is declared but not defined"


@pytest.mark.parametrize("compiler", ["host", pytest.param("nvcc", marks=pytest.mark.thorough)])
def test_eigen_and_the_standard_library(compiler):
    source = """
    #include <Eigen/Core>
    #include <array>
    #include <complex>
    #include <vector>
    struct Rig {
        Eigen::Matrix<double, 3, 2> columns;
        Eigen::Matrix<float, 2, 3, Eigen::RowMajor> rows;
        Eigen::Vector3f corners[4];
        std::array<std::array<int, 2>, 3> table;
        std::complex<double> z;
        Eigen::VectorXf dynamic;
    };"""
    job = job_for(compiler, source, f"-I{discovery.eigen_include().path}")
    types = types_of(describe(job, names=["Rig"]).value.types["Rig"])
    assert types["columns"].align == 16
    assert types == {
        "columns": Array(scalars.F64, (3, 2), "F"),
        "rows": Array(scalars.F32, (2, 3)),
        "corners": Array(scalars.F32, (4, 3)),
        "table": Array(scalars.I32, (3, 2)),
        "z": scalars.C128,
        "dynamic": Opaque("Eigen::Matrix<float, -1, 1, 0, -1, 1>", 16, 8),
    }


def test_kernels_and_variables():
    source = """
    struct Body { float mass; char tag; };
    namespace { __global__ void hidden(const Body* __restrict__ bodies, int) {} }
    extern "C" __global__ void plain(Body body, bool flag) {}
    namespace sky { __constant__ Body planets[8]; }"""
    job = job_for("nvrtc", source)
    listed = symbols.in_cubin(job.run().value.data)
    found = describe(job, functions=listed.kernels, variables=listed.variables).value
    signatures = {tuple(f"{p.type} {p.name}" for p in each) for each in found.parameters.values()}
    assert signatures == {("const Body* bodies", "int arg1"), ("Body body", "bool flag")}
    (planets,) = found.variables.values()
    assert (planets.shape, planets.element.align) == ((8,), 4)
    assert found.parameters["plain"][0].type is planets.element


def test_static_overloads_on_the_host():
    source = "struct P { int a; };\n" + "".join(
        f"static __attribute__((used)) void f({parameter}) {{}}\n" for parameter in ("P p", "float x")
    )
    job = job_for("host", source, "-O2")
    found = describe(job, functions=["_ZL1f1P", "_ZL1ff"]).value.parameters
    assert [f"{p.type} {p.name}" for (p,) in found.values()] == ["P p", "float x"]
    assert struct_names(job) == ["P"]


def test_a_bit_field_stays_at_its_declared_byte_when_other_members_move():
    """Probes cannot take a bit-field's address, so its place rests on this."""
    job = job_for("nvrtc", SOURCE + "__global__ void get(sim::Sum* s, int* out) { *out = s->flags; }")
    ptx = Job(job.tool, job.source, "ptx", job.flags).run().value.data.decode()
    first_bit, _ = describe(job, names=["sim::Sum"]).value.types["sim::Sum"].member("flags").bits
    assert f"+{first_bit // 8}]" in ptx


@pytest.mark.thorough
def test_a_chain_longer_than_pythons_stack():
    source = "".join(f"struct S{n} {{ struct S{n + 1}* next; }};\n" for n in range(1200))
    struct = describe(job_for("host", source), defined_in=["source.cu"]).value.types["S0"]
    for _ in range(1199):
        struct = struct.members[0].type.target
    assert (struct.name, struct.align) == ("S1199", 8)


@pytest.mark.parametrize("compiler", ["host", "nvrtc"])
def test_an_error_in_the_source_does_not_mention_probes(compiler):
    with pytest.raises(CompileError, match=r"source\.cu") as raised:
        describe(job_for(compiler, "struct Open { int a;"), names=["Open"])
    assert "cuferry" not in str(raised.value)
