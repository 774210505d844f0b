"""A fix is shown only if it works, as it is printed, by itself."""

import shutil
import subprocess
from pathlib import Path

import pytest

STAND_IN = "#pragma once\n#ifndef __CUDACC__\nstruct float4 { float x, y, z, w; };\n#endif\n"


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_the_printed_diff_cures_an_included_header(quick, write):
    write("lib/include/math/vectors.h", STAND_IN)
    write("src/common.h", '#include "../lib/include/math/vectors.h"\n')
    write("src/hit.h", '#include <math/vectors.h>\n#include "common.h"\nstruct Hit { int id; float4 at; };\n')
    words = "src/hit.h", "--type=Hit", "--host-flags=-Ilib/include", "--device-flags=-I lib/include"
    diff = quick(*words).types["Hit"]["fix"]["diff"]
    assert Path("lib/include/math/vectors.h").read_text() == STAND_IN
    subprocess.run(["patch", "-p0"], input=diff, text=True, check=True, capture_output=True)
    assert quick(*words).status == 0


def test_one_fix_covers_two_causes(quick, write):
    source = "struct Hit {\nint id;\nfloat4 at;\nlong double t;\n#ifdef DEBUG\nint line;\n#endif\n};"
    hit = quick(write("hit.h", STAND_IN + source), "--type=Hit", "--host-flags=-DDEBUG").types["Hit"]
    assert len(hit["difference"]["causes"]) == 3
    assert all(part in hit["fix"]["summary"] for part in ("alignas(16)", "`double`", "-DDEBUG"))


def test_a_change_that_does_not_work_is_not_shown(quick, write):
    write("sum.h", "struct Sum { long double total; };\nstatic_assert(sizeof(Sum) == 16);\n")
    run = quick("sum.h", format="text")
    assert run.status == 1
    assert "proven" not in run.out.lower()
    assert "1 change tried without success" in run.out
    assert quick("sum.h").types["Sum"]["fix"] is None


def test_a_change_that_fails_does_not_spoil_the_others(quick, write):
    structs = "".join(f"struct S{n} {{ long double v; }};\n" for n in range(4))
    run = quick(write("sums.h", structs + "static_assert(sizeof(S2) == 16);"))
    assert {name: bool(entry["fix"]) for name, entry in run.types.items()} == {
        f"S{n}": n != 2 for n in range(4)
    }


def test_a_flag_that_breaks_another_struct_is_no_fix(quick, write):
    first = "struct A {\nint n;\n#ifdef WIDE\nint more;\n#endif\n};\n"
    second = "struct B {\nint n;\n#if defined(WIDE) && defined(__CUDA_ARCH__)\nint more;\n#endif\n};\n"
    run = quick(write("ab.h", first + second), "--host-flags=-DWIDE")
    assert run.types["B"]["agree"]
    assert run.types["A"]["fix"]["summary"] == "Remove `-DWIDE` from the host flags."


@pytest.mark.parametrize(
    ("source", "edit"),
    [
        (
            "#ifdef __CUDACC__\n#pragma pack(push, 1)\n#endif\nstruct S { char c; int i; };\n"
            "#ifdef __CUDACC__\n#pragma pack(pop)\n#endif\nstruct After { char c; int i; };",
            "-#pragma pack(pop)",
        ),
        (
            "struct A { int a; };\nstruct B { double b; };\n"
            "struct S :\n#ifdef __CUDA_ARCH__\nA\n#else\nB\n#endif\n{ int x; };",
            "-B",
        ),
        ("struct S {\n#ifndef __CUDACC__\nvirtual\n#endif\nvoid f();\nint x;\n};", "-#ifndef __CUDACC__"),
        (
            "#ifndef __CUDACC__\n#define VECTOR(name) struct name { float x, y, z, w; }\n"
            "VECTOR(float4);\n#endif\nstruct S {\n  char c;\n  float4\n      a,\n      b;\n};",
            "+  alignas(16) float4\n",
        ),
    ],
)
def test_what_lies_around_the_members(quick, write, source, edit):
    assert edit in quick(write("s.h", source)).types["S"]["fix"]["diff"]


def test_two_versions_of_a_header(quick, write):
    write("old/cell.h", "struct Cell { int a; };")
    write("new/cell.h", "struct Cell { int a, b; };")
    write("grid.h", "#include <cell.h>\nstruct Grid { Cell* cells; };")
    grid = quick("grid.h", "--host-flags=-Inew", "--device-flags=-Iold").types["Grid"]
    assert any("new/cell.h" in cause and "old/cell.h" in cause for cause in grid["difference"]["causes"])
    assert "device flags" in grid["fix"]["summary"]
