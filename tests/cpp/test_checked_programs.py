"""-DCUFERRY_CHECKED in a C++ program."""

import os
import re

import pytest
from cpp.building import CASES, FOR_EIGEN, attempt, command, run

from cuferry.compile import discovery

FIRST = r" \(block 0, thread 0\)\."
EXPECTED = [
    r"mistake\(\): index 3 is outside value\[1\]\.hits, which has 3 elements" + FIRST,
    r"mistake\(\): the optional value\[1\]\.charge is empty" + FIRST,
    r"mistake\(\): index 3 is outside value\[1\]\.cell, which has 3 elements" + FIRST,
    r"mistake\(\): index 3 is outside value, which has 3 elements" + FIRST,
    r"mistake\(\): index 0 is outside value\[2\]\.hits, which has 0 elements" + FIRST,
    r"mistake\(\): index 3 is outside a part of value\[1\]\.hits, which has 1 element" + FIRST,
    r"mistake\(\): index 0 is outside a part of value\[1\]\.hits, which has 0 elements" + FIRST,
    r"solver::poke<.*>\(\): index 3 is outside value, which has 3 columns" + FIRST,
    r"poke_row\(\): index 4 is outside value\[1\], which has 4 elements" + FIRST,
    r"poke_row\(\): index 2 is outside value, which has 2 elements" + FIRST,
    "fine",
    r"poke_span\(\): index 2 is outside value, which has 2 elements \(block 0, thread \d; and 3 more\)\.",
    r"on the host: index 2 is outside the view of 0x\w+, which has 2 elements\.",
]


@pytest.mark.thorough
@pytest.mark.parametrize("compiler", ["g++", "nvcc"])
def test_each_mistake_is_thrown_and_the_program_goes_on(compiler, tmp_path):
    extra = FOR_EIGEN if compiler == "nvcc" else []
    run(*command(compiler), *extra, "-DCUFERRY_CHECKED", CASES / "checked.cu", "-o", tmp_path / "checked")
    if compiler == "nvcc" and os.environ.get("CUFERRY_BACKEND") != "cuda":
        pytest.skip("it compiles, and needs a GPU to run")
    own = r"a kernel: index 5 is outside value, .*" if compiler == "nvcc" else r".*Assertion `n > 0' failed.*"
    lines = run(tmp_path / "checked").splitlines()
    for line, pattern in zip(lines, [*EXPECTED, own, "fine"], strict=True):
        assert re.fullmatch(pattern, line)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("compiler", "asserts"), [("g++", "-DNDEBUG"), ("clang++", "-UNDEBUG"), ("nvcc", "-DNDEBUG")]
)
def test_eigen_coefficients_and_assignments(compiler, asserts, tmp_path):
    flags = [*(FOR_EIGEN if compiler == "nvcc" else []), "-DCUFERRY_CHECKED", asserts]
    run(*command(compiler), *flags, CASES / "checked_eigen.cu", "-o", tmp_path / "checked")
    if compiler == "nvcc" and os.environ.get("CUFERRY_BACKEND") != "cuda":
        pytest.skip("it compiles, and needs a GPU to run")
    run(tmp_path / "checked")


@pytest.mark.thorough
def test_only_a_cooperative_grid_is_ended_for_a_first_thread(tmp_path):
    program = tmp_path / "checked"
    run(*command("nvcc"), "-DCUFERRY_CHECKED", "-DNDEBUG", CASES / "checked_grid.cu", "-o", program)
    if os.environ.get("CUFERRY_BACKEND") != "cuda":
        pytest.skip("it compiles, and needs a GPU to run")
    run("timeout", "60", program, "meet")
    for kind in ["ordinary", "chevrons alone"]:
        assert "index 2 is outside value, which has 2 elements (block 1, thread 0)" in run(program, kind)
    for kind in ["cooperative", "runtime"]:
        done = attempt("timeout", "60", program, kind)
        assert done.returncode == 1 and "a kernel crashed" in done.stdout
        assert re.search(r"block: \[1,0,0\].*cuferry: a bad access by the first thread", done.stderr)


@pytest.mark.thorough
def test_the_files_of_checked_modules_link_together(tmp_path):
    for name in ["first", "second"]:
        kernel = f"__global__ void {name}(cuferry::span<int> x) {{ x[0] = 1; }}"
        (tmp_path / f"{name}.cu").write_text(f"#include <cuferry/views.h>\n{kernel}\n")
    flags = "-DCUFERRY_CHECKED", "-DCUFERRY_MODULE", f"-I{discovery.include_dir()}", "-Xcompiler=-fPIC"
    run(*discovery.nvcc().command, *flags, "--shared", "first.cu", "second.cu", cwd=tmp_path)
