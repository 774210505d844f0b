"""The forms that a struct can take, and the ways in which it can differ."""

import shutil
from pathlib import Path

import pytest

from cuferry.compile import discovery

CASES = Path(__file__).parent / "cases"


@pytest.mark.thorough
def test_structs_that_agree(check):
    run = check(CASES / "alike.h")
    assert run.status == 0, run.out
    types = {name.removeprefix("sim::"): entry for name, entry in run.types.items()}
    assert all(entry["agree"] for entry in types.values())
    assert {"Grid<char, 3>", "Both::Hidden", "Variant", "params", "Local", "CudaOnly", "Part", "Bolt"} <= set(
        types
    )
    assert not {"Unused", "HostOnly", "Undefined"} & set(types)
    assert types["Both"]["device"]["offsets"] == {"Left::id": 0, "Right::id": 4, "hidden": 8, "mode": 16}
    assert types["Variant"]["device"] == {"size": 8, "align": 4, "offsets": {"i": 0, "f": 0, "pair": 4}}
    assert types["Packed"]["device"] == {"size": 6, "align": 1, "offsets": {"c": 0, "i": 1}}
    assert {(note["rule"], note["message"].split("`")[1]) for note in run.document["notes"]} == {
        ("vtable", "sim::Shared"),
        ("vtable", "sim::Shape"),
        ("owning-container", "sim::Stranded.values"),
        ("owning-container", "sim::Stranded.name"),
        ("reference", "sim::Stranded.total"),
        ("function-pointer", "sim::Stranded.hook"),
        ("one-side", "sim::HostOnly"),
    }
    asked = [compiler["side"] for compiler in run.document["compilers"]]
    assert asked[1:] == ["nvcc host pass", "nvcc device pass"]


@pytest.mark.thorough
def test_structs_that_differ(check):
    run = check(CASES / "unlike.h")
    expected = {
        "float2": (None, "stand-in", "struct alignas(8) float2"),
        "int4": (None, "stand-in", "typedef struct alignas(16) {"),
        "Aligned": (None, "__CUDACC__", "+struct alignas(16) Aligned {"),
        "HoldsAligned": ("inner", "__CUDACC__", "+struct alignas(16) Aligned {"),
        "StandIns": ("uv", "stand-in", "struct alignas(8) float2"),
        "Samples": ("values", "__CUDA_ARCH__", "-typedef double real;"),
        "Stack": ("frames", "__CUDA_ARCH__", "-constexpr int depth = 3;"),
        "Sums": ("terms", "long double", "+struct Sums { double terms[2];"),
        "Phase": ("z", "long double", "+struct Phase { std::complex<double> z;"),
        "Leads": ("cached->value", "__CUDA_ARCH__", "inner/cached.h"),
        "Swapped": ("b", "__CUDACC__", "-    int b, a;"),
        "InPadding": ("extra", "__CUDACC__", "+    int extra;"),
        "Widths": ("a", "__CUDA_ARCH__", "-#ifdef __CUDA_ARCH__"),
        "Cached": ("value", "__CUDA_ARCH__", "-#endif"),
    }
    assert (run.status, set(run.types)) == (1, set(expected))
    for name, (member, cause, edit) in expected.items():
        found = run.types[name]
        assert found["difference"]["member"] == member, name
        assert cause in found["difference"]["causes"][0], name
        assert edit in found["fix"]["diff"], name


@pytest.mark.thorough
def test_only_nvccs_host_pass_differs(check, write):
    source = (
        "struct Plan {\nint n;\n#if defined(__CUDACC__) && !defined(__CUDA_ARCH__)\nvoid* stream;\n#endif\n};"
    )
    plan = check(write("plan.h", source), "--no-fix").types["Plan"]
    assert (plan["agree"], plan["host"], plan["difference"]["between"][1]) == (
        False,
        plan["device"],
        "nvcc host pass",
    )


@pytest.mark.thorough
def test_each_architecture_is_asked(check, write):
    write("tile.cu", "struct Tile {\nint n;\n#if __CUDA_ARCH__ >= 900\nint cluster;\n#endif\n};")
    built_for = " ".join(f"-gencode arch=compute_{n},code=[sm_{n},compute_{n}]" for n in (90, 80, 86))
    tile = check("tile.cu", f"--device-flags={built_for} -G -Werror all-warnings", "--no-fix").types["Tile"]
    sizes = [(side["side"], side["size"]) for side in tile["sides"]]
    passes = [(f"nvcc device pass (sm_{number})", size) for number, size in ((80, 4), (86, 4), (90, 8))]
    assert sizes == [("nvcc host pass", 4), *passes]
    assert tile["device"]["size"] == 8


KERNEL = """
struct Body { float3 at; REAL mass; __host__ __device__ float x() const { return at.x; } };
__managed__ Body sun;
template <class T> __global__ void move(T* bodies) { bodies[threadIdx.x].at.x += sun.mass; }
void step(Body* bodies) { move<<<1, 1>>>(bodies); }
"""


@pytest.mark.parametrize("name", ["bodies.cu", "bodies.h"])
@pytest.mark.thorough
def test_source_that_only_nvcc_can_read(check, write, name):
    run = check(write(name, KERNEL), "--host-flags=-DREAL=double", "--device-flags=-DREAL=float", "--no-fix")
    body = run.types["Body"]
    assert (run.status, body["host"]["size"], body["device"]["size"]) == (1, 24, 16)
    assert "the host is nvcc's host pass" in run.document["remarks"][0]


@pytest.mark.thorough
def test_nvrtc_does_not_pack_bit_fields_as_nvcc_does(check, write):
    members = "char kind;\nunsigned a : 30;\nunsigned long b : 60;\nchar c : 6;\n"
    source = f"#pragma pack(1)\nstruct Frame {{\n{members}}};\n"
    frame = check(write("frame.h", source), "--nvrtc").types["Frame"]
    assert [side["size"] for side in frame["sides"]] == [13, 13, 13, 14]
    assert frame["device"]["size"] == 14
    assert "pack bit-fields by different rules" in frame["difference"]["causes"][0]
    assert "unsigned char : 0;" in frame["fix"]["diff"]


@pytest.mark.thorough
def test_code_that_nvcc_gets_wrong_for_a_packed_bit_field_in_a_bases_padding(check, write):
    source = """
    struct Id { int id; };
    struct Body : Id { double mass; short group : 13; };
    #pragma pack(4)
    struct Star : Body { unsigned age : 31; int planets; };
    #pragma pack()
    """
    if not discovery.nvcc().version.startswith("13.0"):
        pytest.skip("the figures are those of nvcc 13.0")
    star = check(write("star.h", source), "--type=Star").types["Star"]
    assert (star["host"]["offsets"]["planets"], star["device"]["offsets"]["planets"]) == (24, 20)
    assert (star["sides"][-1]["sizeof"], star["fix"]["summary"]) == (28, "Do not pack `Star`.")


def test_members_that_cannot_cross_are_noted(quick, write):
    run = quick(write("s.h", "struct S { virtual void f(); int& total; void (*hook)(); };"))
    assert run.status == 0
    assert [note["rule"] for note in run.document["notes"]] == ["vtable", "reference", "function-pointer"]
    assert all(note["advice"] for note in run.document["notes"])


def test_bit_fields_as_wide_as_their_type(quick, write):
    whole = quick(write("s.h", "struct S { char c; unsigned word : 32; char : 8; short half : 16; };")).types[
        "S"
    ]
    assert whole["agree"]
    assert [member["bits"] for member in whole["sides"][-1]["members"]] == [None, [32, 32], [80, 16]]


def test_templates_typedefs_and_vector_types_by_name(quick, write):
    write(
        "grid.h",
        "#include <vector_types.h>\ntemplate <class T> struct Grid { char c; T v; };\n"
        "using Fine = Grid<short>;",
    )
    run = quick(
        "grid.h", "--type", "Grid<float>", "--type", "Grid<Grid<double>>", "--type=Fine", "--type=float4"
    )
    sizes = {name: entry["device"]["size"] for name, entry in run.types.items()}
    assert (run.status, sizes) == (0, {"Grid<float>": 8, "Grid<Grid<double>>": 24, "Fine": 4, "float4": 16})


def test_a_typedef_can_name_another_instance_on_each_side(quick, write):
    write("grid.h", "template <class T> struct Grid { T v; };\nusing Field = Grid<REAL>;")
    run = quick("grid.h", "--host-flags=-DREAL=double", "--device-flags=-DREAL=float", "--no-fix")
    assert run.types["Field"]["difference"]["member"] == "v"


@pytest.mark.parametrize(
    ("declaration", "flag", "member"),
    [
        ("enum Kind { a, b };\nstruct S { Kind kind; };", "-fshort-enums", "kind"),
        ("struct S { char level; };", "-funsigned-char", "level"),
        ("struct S { char c; double d; };", "-fpack-struct=2", "d"),
        ("struct S { char c; int b : 4; };", "-mms-bitfields", "b"),
    ],
)
def test_a_flag_that_changes_layouts(quick, write, declaration, flag, member):
    found = quick(write("s.h", declaration), f"--host-flags=-O2 {flag} -DOTHER").types["S"]
    assert found["difference"]["member"] == member
    assert found["fix"]["summary"] == f"Remove `{flag}` from the host flags."


def test_enumerators_with_other_values(quick, write):
    write("s.h", "enum Kind { a,\n#ifdef MORE\nb,\n#endif\nc };\nstruct S { Kind kind; };")
    found = quick("s.h", "--host-flags=-DMORE").types["S"]
    assert found["difference"]["causes"] == ["The flags differ: only the host flags have `-DMORE`."]


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_clang_on_the_host(quick, write):
    write("s.h", "class Base { double d; char c; };\nstruct S : Base { short s; unsigned b : 3; Base* p; };")
    run = quick("s.h", "--host-compiler=clang++")
    assert (run.status, run.document["compilers"][0]["side"]) == (0, "clang++")
    assert run.types["S"]["host"] == {"size": 24, "align": 8, "offsets": {"d": 0, "c": 8, "s": 10, "p": 16}}
