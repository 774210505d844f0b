"""The same programs on a real GPU, under Compute Sanitizer. Without a pool, it sees each allocation's end."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from cpp.building import CASES, EXAMPLES, command, generate_case_headers, nvcc_for, run

pytestmark = pytest.mark.gpu

# Compute Sanitizer reports every call that fails, on purpose or not.
FAILS_CALLS = [
    "a_failed_call_is_named_with_its_size",
    "a_cooperative_grid_that_is_too_large_is_told_the_limit",
]


def build(*words):
    """Warnings are test_library.py's concern. Here they must not keep a program from running."""
    run(*(re.sub(r",-Werror$", "", str(word)) for word in words if word != "-Werror=all-warnings"))


def sanitized(program, *arguments):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    checks = ["--error-exitcode=9", "--leak-check=full"]
    return run("compute-sanitizer", *checks, program, *arguments, CUFERRY_POOL="0")


def test_cases(tmp_path):
    generate_case_headers(tmp_path)
    for_both_back_ends = (CASES / "suite.cu").read_text().partition("#ifdef CUFERRY_CPU")[0]
    units = [CASES / name for name in ["main.cpp", *re.findall(r'#include "(.*)"', for_both_back_ends)]]
    objects = [tmp_path / f"{unit.stem}.o" for unit in units]
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda unit, out: build(*nvcc_for(unit), f"-I{tmp_path}", "-c", "-o", out), units, objects
            )
        )
    build(*command("nvcc"), *objects, "-o", tmp_path / "suite")
    assert run(tmp_path / "suite").endswith(" 0 failures\n")
    assert "ERROR SUMMARY: 0 errors" in sanitized(tmp_path / "suite", *FAILS_CALLS)


def test_beside_the_runtime_api(tmp_path):
    build(*command("nvcc"), CASES / "runtime_api.cu", "-o", tmp_path / "program")
    assert run(tmp_path / "program") == "ran\n" * 6


def test_the_per_thread_default_stream(tmp_path):
    build(
        *command("nvcc"),
        "--default-stream=per-thread",
        CASES / "default_stream.cu",
        "-o",
        tmp_path / "program",
    )
    assert run(tmp_path / "program") == "0 wrong\n"


@pytest.mark.thorough
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(tmp_path, example):
    build(*nvcc_for(example), "-o", tmp_path / "example")
    assert "wrong" not in run(tmp_path / "example")
    assert "ERROR SUMMARY: 0 errors" in sanitized(tmp_path / "example")
