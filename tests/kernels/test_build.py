"""Programs from all three compilers, right up to loading. None of this needs a GPU."""

import pickle
from functools import partial
from pathlib import Path

import pytest

import cuferry as cf
from cuferry.compile import discovery, nvrtc
from cuferry.kernels.building.build import build, describe_type
from cuferry.kernels.building.source import make_source
from cuferry.kernels.names import is_undeclared
from cuferry.kernels.type_names import Types
from cuferry.reflect import symbols
from cuferry.reflect.mangling import parse_name
from cuferry.types.compare import difference
from cuferry.types.declare.annotations import resolve

TARGETS = {"host": (None, "auto"), "nvrtc": ("sm_90", "nvrtc"), "nvcc": ("sm_90", "nvcc")}
every_compiler = pytest.mark.parametrize(
    "target", ["host", "nvrtc", pytest.param("nvcc", marks=pytest.mark.thorough)]
)

SOURCE = """
struct Node;
struct Far { short q; };
struct Tree { int depth; Node* root; const Far* far; };
struct Node { double x; Tree* owner; };
struct Unused { char tag; float4 v; };
typedef unsigned index_t;

__device__ int counter;
__constant__ float gain[3];
__constant__ const int fixed[2] = {1, 2};
constexpr int TILE = 16;
__managed__ long long total;
static __device__ int hidden;
namespace { __device__ int nameless; __global__ void inner(int* p) { *p = nameless++; } }
namespace ns {
__device__ double weight = 2;
template <class T> __global__ void fill(T* to, const T value) { *to = value; }
extern "C" __global__ void in_c(Tree* tree, float k, const int* __restrict__ in) { counter++; }
}
static __global__ void local(int (*rows)[3]) { rows[0][0] = fixed[hidden++] + TILE; }
__global__ void twice(int* whole) {}
__global__ void twice(float* real) {}
__global__ void view(cuferry::span<const Tree> trees) { static int calls; calls++; }
__device__ void helper(int*) {}
"""


def program_of(text, target, expressions=(), types=(), options=()):
    arch, compiler = TARGETS[target]
    return build(make_source(text, [resolve(type) for type in types], options, compiler), arch, expressions)


def parameter(program, kernel, index=0):
    (signature,) = (each for each in program.kernels.values() if each.name == kernel)
    return signature.parameters[index].type


@every_compiler
def test_kernels_and_variables(target):
    program = program_of(SOURCE, target)
    assert program.compiler == target
    assert sorted(map(str, program.kernels.values())) == [
        "in_c(Tree* tree, float k, const int* in)",
        "inner(int* p)",
        "local(int[3]* rows)",
        "twice(float* real)",
        "twice(int* whole)",
        "view(cuferry::span<const Tree> trees)",
    ]
    assert {name: str(variable.type) for name, variable in program.variables.items()} == {
        "counter": "int",
        "gain": "float[3]",
        "total": "int64_t",
        "hidden": "int",
        "nameless": "int",
        "ns::weight": "double",
    }
    assert [name.rpartition("::")[2] for name in program.statics] == ["calls"]

    tree = parameter(program, "in_c").target
    assert [(member.name, member.offset) for member in tree.members] == [
        ("depth", 0),
        ("root", 8),
        ("far", 16),
    ]
    assert tree.member("root").type.target.member("owner").type.target is tree
    assert tree.member("far").type.target.size == 2
    assert pickle.loads(pickle.dumps(program)).image == program.image


@pytest.mark.parametrize("target", ["nvrtc", pytest.param("nvcc", marks=pytest.mark.thorough)])
def test_every_symbol_is_in_the_cubin(target):
    program = program_of(SOURCE, target)
    held = symbols.in_cubin(program.image)
    assert {kernel.symbol for kernel in program.kernels.values()} == set(held.kernels)
    sizes = {variable.symbol: variable.type.size for variable in program.variables.values()}
    assert sizes.items() <= held.variables.items()


@every_compiler
def test_instances(target):
    wanted = [parse_name(text).address for text in ("ns::fill<index_t>", "twice(float *const)")]
    program = program_of(SOURCE, target, tuple(wanted))
    assert [str(program.kernels[program.instances[each]]) for each in wanted] == [
        "ns::fill<unsigned int>(unsigned* to, unsigned value)",
        "twice(float* real)",
    ]


@every_compiler
def test_an_unknown_template_is_told_from_wrong_arguments(target):
    source = "namespace ns { template <class T> __global__ void k(T*) {} }"
    for text, undeclared in {
        "k<int>": True,
        "ns::q<int>": True,
        "no::k<int>": True,
        "ns::k<Q>": False,
    }.items():
        with pytest.raises(cf.CompileError) as caught:
            program_of(source, target, (parse_name(text).address,))
        assert is_undeclared(parse_name(text), str(caught.value)) == undeclared, caught.value


@every_compiler
def test_a_type_that_no_kernel_uses(target):
    arch, compiler = TARGETS[target]
    source = make_source(SOURCE, [], (), compiler)
    unused = describe_type(source, arch, "Unused")
    assert (unused.size, unused.align, unused.member("v").offset) == (32, 16, 16)
    assert "Absent" in describe_type(source, arch, "Absent")


@every_compiler
@pytest.mark.thorough
def test_counts_for_a_template_that_has_no_instance_yet(target):
    arch, compiler = TARGETS[target]
    source = make_source("template <class T> struct Grid { T* cells; int n; };", [], (), compiler)
    describe = partial(describe_type, source, arch)
    types = Types(build(source, arch), (), {"Grid.cells": "n"}, describe, source.text)
    assert resolve(types["Grid<float>"]).member("cells").type.count == "n"
    with pytest.raises(cf.DeclarationError, match="known size"):
        types["Grid<void>"]


@cf.struct
class Track:
    id: cf.i32
    hits: cf.Vec[cf.f32]
    name: str
    weight: cf.f16
    z: cf.c64
    pose: cf.Array[cf.f64] = cf.field(shape=(3, 2))
    parent: cf.Ptr["Track"] = None


@every_compiler
@pytest.mark.thorough
def test_the_compiler_sees_a_class_as_the_model_does(target):
    text = """
    struct Own { float mass; int columns; };
    __global__ void k(cuferry::span<Track> tracks, cuferry::columns<Track> split, cuferry::columns<Own> own) {
        for (auto row : split) row.id = tracks[0].id;
        own[0].mass = own[1].columns;
        own[2] = Own{1, 2};
    }"""
    program = program_of(text, target, types=[Track])
    assert difference(parameter(program, "k"), resolve(cf.Vec[Track])) is None
    assert difference(parameter(program, "k", 1), resolve(cf.Columns[Track])) is None
    assert [member.name for member in parameter(program, "k", 2).element.members] == ["mass", "columns"]


@every_compiler
def test_options_and_includes_beside_a_file(target, tmp_path, monkeypatch):
    folder = tmp_path / "süß kernels"
    (tmp_path / "more").mkdir()
    folder.mkdir()
    (folder / "beside.h").write_text("struct Tile { char bytes[TILE(2, 3)]; extra_t extra; };")
    (tmp_path / "more" / "extra.h").write_text("using extra_t = char;")
    (folder / "k.cu").write_bytes(
        b'\xef\xbb\xbf// caf\xe9\r\n#include <extra.h>\r\n#include "beside.h"\r\n'
        b"static_assert(__cplusplus > 201703L);\r\n__global__ void k(Tile tile) {}"
    )
    monkeypatch.chdir(tmp_path)
    options = ["-I", "more", "-DTILE(a,b)=(a*b)", "--std=c++20", "-O3", "--use_fast_math", "-lineinfo"]
    program = program_of(Path(folder.name, "k.cu"), target, options=options)
    assert parameter(program, "k").size == 7


@every_compiler
@pytest.mark.thorough
def test_macros_with_short_names_break_nothing(target, tmp_path):
    (tmp_path / "first.h").write_text("struct Row { T cells[N]; };")
    text = """
    #define U 2
    #define type short
    #define size 4
    #ifdef GONE
    #error
    #endif
    #include <cuda_fp16.h>
    __device__ type table[U * size * ON];
    template <class Each> __global__ void k(Row* row, cuferry::span<Each>) {}"""
    options = ["-DT=float", "-D", "N=3", "-DON", "-DGONE", "-UGONE", "-include", tmp_path / "first.h"]
    program = program_of(text, target, ("&k<T>",), types=[Track], options=options)
    assert parameter(program, "k<float>").target.size == 12
    assert program.variables["table"].type.size == 16


@every_compiler
def test_errors_have_the_users_lines(target, tmp_path):
    text = "\n__global__ void k(Track* t) {\n    t->id = oops;\n}\n"
    with pytest.raises(cf.CompileError, match=r"<source>[(:]3\b.*oops") as caught:
        program_of(text, target, types=[Track])
    assert "t->id = oops;" in str(caught.value)

    (tmp_path / "bad.cu").write_text(text)
    with pytest.raises(cf.CompileError, match=r"bad\.cu[(:]3\b.*oops"):
        program_of(tmp_path / "bad.cu", target, types=[Track])


@every_compiler
def test_a_struct_declared_on_both_sides(target):
    with pytest.raises(cf.CompileError, match="Remove it from one of the two"):
        program_of("struct Track { int id; };", target, types=[Track])


@every_compiler
def test_structs_by_value_that_the_kernel_never_reads(target):
    """nvcc leaves these out of its debug information."""
    text = """
    struct A { char bytes[200]; };
    struct B { int words[50]; };
    struct Small { short parts[6]; };
    __global__ void k(int n, A, B read, const A, Small small, int* out) { *out = read.words[n]; }
    extern "C" __global__ void in_c(A, int n, B) {}"""
    assert sorted(map(str, program_of(text, target).kernels.values())) == [
        "in_c(A arg0, int n, B arg2)",
        "k(int n, A arg1, B read, A arg3, Small small, int* out)",
    ]


@every_compiler
@pytest.mark.thorough
def test_parameters_have_a_limit(target):
    text = "struct Big { char bytes[%d]; };\n__global__ void k(int n, Big big) {}"
    assert parameter(program_of(text % 32_760, target), "k", 1).size == 32_760
    with pytest.raises(cf.CompileError, match=r"at most 32,764 bytes. Pass the large one by pointer"):
        program_of(text % 32_761, target)


def auto(text, arch="sm_90", options=()):
    return build(make_source(text, [], options, "auto"), arch)


def test_auto_keeps_to_nvrtc_for_the_usual_headers():
    names = "cstdint stdint.h cstddef cstdio stdio.h cmath math.h cassert cfloat climits cuda_fp16.h"
    includes = "".join(
        f"#include <{name}>\n" for name in [*names.split(), "cstdlib", "cstring", "cuda_runtime.h"]
    )
    kernel = "__global__ void k(std::uint8_t* p) { *p = std::sqrt(M_PI) + FLT_MIN + INT_MAX + UINT8_MAX; }"
    assert auto(includes + kernel).compiler == "nvrtc"


@pytest.mark.parametrize(
    "text",
    [
        "#include <array>\n__global__ void k(std::array<int, 3>* a) { (*a)[0] = 1; }",
        "__global__ void k(int* a) {}\nint main() { k<<<1, 1>>>(nullptr); }",
    ],
    ids=["library", "host-code"],
)
def test_auto_takes_nvcc_where_the_source_needs_it(text):
    assert auto(text).compiler == "nvcc"
    with pytest.raises(cf.CompileError, match='use compiler="nvcc"'):
        program_of(text, "nvrtc")


def test_auto_reports_the_real_error():
    with pytest.raises(cf.CompileError, match=r"(?s)^nvcc.*\(2\).*oops"):
        auto("#include <array>\n__global__ void k() { oops; }")
    with pytest.raises(cf.CompileError, match=r"(?s)^NVRTC.*\(1\).*oops"):
        auto("__global__ void k() { oops; }")


def test_a_missing_nvcc_comes_with_its_install_command(monkeypatch):
    def missing():
        raise cf.ToolchainError(discovery.INSTALL_NVCC)

    monkeypatch.setattr(discovery, "nvcc", missing)
    with pytest.raises(cf.ToolchainError, match=r"needs nvcc.*pip install"):
        auto("#include <vector>\n// No nvcc.")
    with pytest.raises(cf.CompileError, match="oops"):
        auto("__global__ void k() { oops; }")


def test_without_nvrtc_auto_takes_nvcc_or_says_what_to_install(monkeypatch):
    def missing(hint):
        raise cf.ToolchainError(hint)

    monkeypatch.setattr(discovery, "nvrtc", partial(missing, nvrtc.INSTALL))
    assert auto("").compiler == "nvcc"
    monkeypatch.setattr(discovery, "nvcc", partial(missing, discovery.INSTALL_NVCC))
    with pytest.raises(cf.ToolchainError, match=r"pip install .*nvrtc"):
        auto("")


def test_the_cpu_back_end_needs_a_host_compiler_and_no_toolkit(monkeypatch):
    for name in ("nvcc", "nvrtc", "cuda_includes"):
        monkeypatch.delattr(discovery, name)
    monkeypatch.setenv("CUFERRY_CACHE_DIR", "/dev/null")
    assert program_of("#include <cuda_runtime.h>\n__global__ void k(float3) {}", "host").kernels
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(cf.ToolchainError, match="apt-get install g"):
        program_of("", "host")


@pytest.mark.parametrize("target", ["host", "nvcc"])
def test_a_missing_eigen_comes_with_its_install_command(target, monkeypatch):
    monkeypatch.setattr(discovery, "eigen_include", lambda: None)
    with pytest.raises(cf.CompileError, match="pip install cmeel-eigen"):
        program_of("#include <Eigen/Core>", target)


def test_a_host_function_called_from_a_kernel_is_an_error():
    """nvcc only warns, and leaves a kernel that does nothing."""
    text = """
    int on_host(int n) { return n + 1; }
    template <class T> __host__ __device__ T on_both(T n) { return on_host(n); }
    __global__ void k(int* p) { *p = on_both(*p); }"""
    with pytest.raises(cf.CompileError, match="on_host"):
        auto(text)


@pytest.mark.parametrize("arch", ["sm_75", "sm_120"])
@pytest.mark.thorough
def test_cubins_of_other_generations(arch):
    wanted = ("&ns::fill<short>",)
    usual, other = (build(make_source(SOURCE, [], (), "nvrtc"), each, wanted) for each in ("sm_90", arch))
    assert sorted(map(str, other.kernels.values())) == sorted(map(str, usual.kernels.values()))
    assert (other.variables.keys(), other.statics.keys()) == (usual.variables.keys(), usual.statics.keys())


def test_architectures():
    text = "__device__ char arch[__CUDA_ARCH__ / 10];\n__global__ void k() { arch[0] = 1; }"
    assert auto(text, "sm_80").variables["arch"].type.size == 80
    assert auto(text, options=["-arch=sm_86"]).variables["arch"].type.size == 86
    for newer in auto(text, "sm_990"), auto(text, options=["-arch=compute_80"]):
        assert b".entry _Z1kv" in newer.image
        assert [str(kernel) for kernel in newer.kernels.values()] == ["k()"]
    with pytest.raises(cf.ToolchainError, match="cannot compile for this GPU"):
        auto(text, "sm_20")
