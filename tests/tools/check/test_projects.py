"""Folders and builds, where the check has to find the structs by itself."""

import json

import pytest

SKEWED = """\
#pragma once
struct Inner { int a;
#ifdef __CUDA_ARCH__
    int extra;
#endif
};
struct Sent { Inner* inner; };
struct StaysHome { long double wide; };
"""


@pytest.mark.thorough
def test_a_folder_gives_the_structs_that_kernels_take_from_its_headers(quick, write):
    write("lib/api/geo/types.h", SKEWED)
    write("src/step.cpp", "#include <geo/types.h>\n__global__ void step(Sent sent) {}\n")
    run = quick(".", "--no-fix")
    assert run.status == 1
    assert {name: entry["agree"] for name, entry in run.types.items()} == {"Sent": False, "Inner": False}
    assert run.types["Inner"]["file"] == "lib/api/geo/types.h"


@pytest.mark.thorough
def test_every_way_to_the_device_is_found(write):
    from cuferry.tools.check.crossings import scan
    from cuferry.tools.lint.targets import Target

    sent = ["Taken", "Declared", "Copied", "Constant", "Cast", "Helped", "Captured", "Element"]
    structs = "".join(f"struct {name} {{ int x; }};\n" for name in [*sent, "Home"])
    write("types.h", structs + "namespace geo { template <class T> struct Box { T v; }; }\n")
    source = """#include "types.h"
        #include <array>
        typedef struct { int x; } Plain;
        __constant__ Constant constant[2];
        __global__ void declared(const Declared*, Plain);
        __global__ void taken(Taken, std::array<Element, 2>, void* raw) { ((Cast*)raw)->x = 1; }
        template <class T> __global__ void any(T) {}
        void upload(void* to, const void* from) { cudaMemcpy(to, from, 4, cudaMemcpyDefault); }
        void run(void* gpu, Copied copied, Helped helped, Captured captured, Home home) {
            declared<<<1, 1>>>(nullptr, {});
            cudaMemcpy(gpu, (void*)&copied, sizeof copied, cudaMemcpyDefault);
            upload(gpu, &helped);
            memset(&home, 0, sizeof home);
            any<<<1, 1>>>(geo::Box<float>{});
            any<<<1, 1>>>([=] __device__() { return captured.x; });
        }"""
    found = scan(Target(write("a.cu", source), True))
    assert not found.error
    assert {crossing.name for crossing in found.crossings} == {*sent, "Plain", "geo::Box<float>"}


@pytest.mark.thorough
def test_structs_are_followed_through_untyped_variables(write):
    from cuferry.tools.check.crossings import scan
    from cuferry.tools.lint.targets import Target

    ways = {
        "Local": "void* raw = &it; send(raw);",
        "Chained": "void *a, *b; a = &it; b = a; a = b; send(b);",
        "Offset": "auto* bytes = reinterpret_cast<const std::byte*>(&it); send(bytes + n); send(&bytes[n]);",
        "Chosen": "void* raw = n ? (void*)&it : nullptr; send(raw);",
        "Member": "struct { void* to; } job; job.to = &it; send(job.to);",
        "Staged": "char bytes[64]; memcpy(&bytes[8], &it, sizeof it); send(bytes);",
        "Packed": "std::vector<char> all(9); std::memcpy(all.data(), &it, sizeof it); send(all.data());",
        "Fetched": "char bytes[4]; cudaMemcpy(bytes, gpu, 4, cudaMemcpyDefault); it = *(Fetched*)bytes;",
        "Managed": "void* raw; cudaMallocManaged(&raw, 4); *static_cast<Managed*>(raw) = it;",
        "Launched": "void* all[] = {&n, &it}; cudaLaunchKernel(gpu, 1, 1, all, 0, nullptr);",
        "Home": "void *raw = &it, *other = &n; memset(raw, 0, 4); send((char*)other + it.x);",
    }
    source = """#include <cstddef>
        #include <cstring>
        #include <vector>
        void* gpu;
        void send(const void* from) { cudaMemcpy(gpu, from, 4, cudaMemcpyDefault); }
        """
    for name, body in ways.items():
        source += f"struct {name} {{ int x; }}; void run({name} it, int n) {{ {body} }}\n"
    found = scan(Target(write("a.cu", source), True))
    assert not found.error
    assert {crossing.name for crossing in found.crossings} == set(ways) - {"Home"}


NEEDS_FLAGS = {
    "--extended-lambda": "template <class F> __global__ void each(F f) { f(); }\n"
    "void go(P* p) { each<<<1, 1>>>([=] __device__() { p->x = 1; }); }",
    "--expt-relaxed-constexpr": "#include <algorithm>\n__global__ void k(P* p) { p->x = std::max(p->x, 1); }",
    "-rdc=true": "__global__ void child(P*) {}\n__global__ void k(P* p) { child<<<1, 1>>>(p); }",
    "-arch=sm_80": "__global__ void k(P* p) { p->x = __reduce_add_sync(~0u, 1); }",
    "-arch=sm_90a": '__global__ void k(P*) { asm volatile("wgmma.fence.sync.aligned;"); }',
    "-std=c++20": "template <class T> concept Any = true;\n__global__ void k(P*) {}",
}


@pytest.mark.thorough
@pytest.mark.parametrize(("flag", "code"), NEEDS_FLAGS.items(), ids=NEEDS_FLAGS)
def test_a_flag_that_a_source_needs_is_found_and_named(check, write, flag, code):
    write("a.cu", f"struct P {{ int x; }};\n{code}\n")
    run = check(".")
    assert (run.status, list(run.types)) == (0, ["P"])
    assert any(f"was given {flag}." in remark for remark in run.document["remarks"])


@pytest.mark.thorough
def test_no_guess_overrules_the_user_or_the_build(check, write, project):
    write("a.cu", f"struct P {{ int x; }};\n{NEEDS_FLAGS['-arch=sm_80']}\n")
    assert "__reduce_add_sync" in check(".", "--device-flags=-arch=sm_75").err
    entry = {"directory": str(project), "file": "a.cu", "command": "nvcc -c a.cu"}
    write("build/compile_commands.json", json.dumps([entry]))
    assert "__reduce_add_sync" in check(".", "-p", "build").err
    write("b.cu", f"struct P {{ int x; }};\n{NEEDS_FLAGS['-rdc=true']}\n")
    assert "separate compilation" in check("b.cu", "--device-flags=--relocatable-device-code=false").err


@pytest.mark.thorough
def test_a_fix_is_proven_and_an_error_shown_with_the_flags_that_were_found(check, write):
    concept = "template <class T> concept Any = true;\n"
    run = check(write("a.h", concept + "struct Wide { long double x; };\n"))
    assert run.status == 1 and run.types["Wide"]["fix"]
    run = check(write("b.h", concept + "struct Broken { Absent x; };\n"))
    assert "Absent" in run.err and "concept" not in run.err and "with -std=c++20 added" in run.err


@pytest.mark.thorough
def test_lint_names_the_flag_for_a_newer_standard(cuferry, write):
    write("a.cu", "#include <span>\nvoid go(std::span<int>) {}\n")
    run = cuferry("lint", ".")
    assert run.status == 2 and "`-- -std=c++20`" in run.out + run.err
    assert cuferry("lint", ".", "--", "-std=c++20").status == 0


@pytest.mark.thorough
def test_a_header_that_depends_on_its_includer_is_checked_there(check, write):
    write("cell.h", "#ifndef REAL\n#define REAL float\n#endif\nstruct Cell { REAL v; };\n")
    write("pair.h", "struct Pair { Index a, b; };\n")
    source = '#define REAL double\ntypedef int Index;\n#include "cell.h"\n#include "pair.h"\n'
    run = check(write("a.cu", source + "__global__ void k(Cell, Pair*) {}\n"))
    assert run.status == 0
    assert [(t["name"], t["host"]["size"]) for t in run.document["types"]] == [("Cell", 8), ("Pair", 8)]


@pytest.mark.thorough
def test_a_missing_library_is_named_and_the_rest_is_checked(quick, write):
    write("types.h", "struct Free { int x; };\n")
    source = '#include <nccl_absent.h>\n#include "types.h"\nstruct Stuck { int x; };\n'
    write("a.cu", source + "__global__ void k(Free, Stuck) {}\n")
    run = quick(".", format="text")
    assert run.status == 2
    assert "agrees: Free" in run.out and "`Stuck` could not be compared" in run.out
    assert run.out.count("NCCL") == 1


@pytest.mark.thorough
def test_a_search_with_errors_is_kept_until_the_header_turns_up(write, monkeypatch):
    from cuferry.tools.check import crossings
    from cuferry.tools.lint.targets import Target

    target = Target(write("a.cpp", '#include "late.h"\n'), False)
    assert "late.h" in crossings.scan(target).error
    with monkeypatch.context() as patch:
        patch.setattr(crossings.clang, "parse", None)
        assert "late.h" in crossings.scan(target).error
    write("late.h", "")
    assert not crossings.scan(target).error


@pytest.mark.thorough
def test_an_includer_may_change_only_what_a_struct_points_to(check, write):
    cell = "#ifndef REAL\n#define REAL float\n#endif\nstruct Cell { REAL v; };\n"
    write("grid.h", cell + "struct Grid { Cell* cells; };\n")
    write("a.cu", '#define REAL long double\n#include "grid.h"\n__global__ void k(Grid) {}\n')
    run = check(".", "--no-fix")
    assert [(t["name"], t["agree"]) for t in run.document["types"]] == [("Grid", False), ("Cell", False)]


@pytest.mark.thorough
def test_a_build_with_a_header_that_needs_its_includer(check, write, project):
    write("body.h", "struct Body { Real m;\n#ifdef TRACE\nint id;\n#endif\n};\n")
    start = 'typedef float Real;\n#include "body.h"\n'
    write("step.cu", start + '__global__ void step(Body*) {}\n#if HIP\n#include "hip.cuh"\n#endif\n')
    write("win32.cu", "#include <windows.h>\n")
    write("hip.cuh", "#include <hip/absent.h>\n")
    write("main.cpp", start)
    commands = {"main.cpp": "g++ -DTRACE", "step.cu": "nvcc"}
    entries = [{"directory": str(project), "file": f, "command": f"{c} -c {f}"} for f, c in commands.items()]
    write("build/compile_commands.json", json.dumps(entries))
    run = check(".", "-p", "build", "--no-fix")
    assert (run.status, list(run.types)) == (1, ["Body"])
    assert any("win32.cu was skipped" in remark for remark in run.document["remarks"])


@pytest.mark.thorough
def test_sources_that_give_a_struct_two_sizes_are_named(check, write):
    write("cell.h", "struct Cell { REAL v; };\n")
    for name, real in (("a", "float"), ("b", "double")):
        write(f"{name}.cu", f'#define REAL {real}\n#include "cell.h"\n__global__ void {name}(Cell) {{}}\n')
    run = check(".", format="text")
    assert "`Cell` has 4 bytes in a.cu but 8 bytes in b.cu." in run.out
    assert "agrees: Cell in cell.h:1 (8 bytes" in run.out


@pytest.mark.thorough
def test_a_build_brings_in_the_host_sources_flags(check, write, project):
    write(
        "api/body.h", "struct Body { float m;\n#ifdef TRACE\nint id;\n#endif\n};\nstruct Home { int x; };\n"
    )
    write("src/main.cpp", '#include "body.h"\n')
    write("src/step.cu", '#include "body.h"\n__global__ void step(Body*) {}\n')
    commands = {"src/main.cpp": "g++ -DTRACE", "src/step.cu": "nvcc"}
    entries = [
        {"directory": str(project), "file": file, "command": f"{start} -Iapi -c {file}"}
        for file, start in commands.items()
    ]
    write("build/compile_commands.json", json.dumps(entries))
    for paths in (["src"], []):
        run = check(*paths, "-p", "build", "--no-fix")
        assert (run.status, list(run.types)) == (1, ["Body"])


@pytest.mark.thorough
def test_a_build_that_lists_no_cuda(quick, write, project):
    write("base/point.h", "#pragma once\nstruct Point { float x; };\n")
    write("api/body.h", "#include <point.h>\nstruct Body { Point at; };\n")
    write("src/main.cpp", "#include <body.h>\n")
    write("src/step.cu", "#include <body.h>\n__global__ void step(Body*, Point) {}\n")
    entry = {"directory": str(project), "file": "src/main.cpp", "command": "g++ -Iapi -Ibase -c src/main.cpp"}
    write("build/compile_commands.json", json.dumps([entry]))
    assert "Add --device-flags" in quick(".", "-p", "build").err
    run = quick(".", "-p", "build", "--device-flags=-arch=sm_80")
    assert (run.status, [each["name"] for each in run.document["types"]]) == (0, ["Body", "Point"])


def test_a_folder_of_headers_alone_has_every_struct_checked(quick, write):
    write("include/a.h", "struct A { int x; };\nstruct B { A a; };\n")
    assert list(quick("include").types) == ["A", "B"]
    assert list(quick("include", "--type=A").types) == ["A"]
    assert "defines C" in quick("include", "--type=C").err


def test_a_report_never_replaces_a_source_in_the_folder(quick, write, project):
    write("a.h", "struct A { int x; };\n")
    assert quick(".", "-o", "a.h").status == 2
    assert (project / "a.h").read_text().startswith("struct A")
