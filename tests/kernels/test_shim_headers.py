"""The shim as a C++ program uses it."""

import shutil
import subprocess
from pathlib import Path

import pytest

from cuferry.compile.discovery import include_dir

CASES = Path(__file__).parent / "cases"
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def build(folder, compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    program = folder / "program"
    includes = [f"-I{include_dir()}", f"-I{include_dir()}/cuferry/cpu/toolkit"]
    sources = [CASES / "shim_main.cpp", CASES / "shim_other.cpp"]
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    subprocess.run([compiler, *flags, *warnings, *includes, *sources, "-pthread", "-o", program], check=True)
    return program


def assert_right_answers(program):
    done = subprocess.run([program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "288 288 710 1 7\n"), done.stderr
    assert "thread (9, 0, 0): assertion failed" in done.stderr


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", ["-std=c++17", "-O2"]),
        pytest.param("g++", ["-std=c++20", "-O1", "-DCUFERRY_CPU_UCONTEXT"], marks=pytest.mark.thorough),
        pytest.param("clang++", ["-std=c++17", "-O2"], marks=pytest.mark.thorough),
    ],
    ids=["g++", "portable-fibers", "clang++"],
)
@pytest.mark.thorough
def test_two_units_and_two_threads(tmp_path, compiler, flags):
    assert_right_answers(build(tmp_path, compiler, flags))


@pytest.mark.thorough
@pytest.mark.thorough
def test_sanitizers_are_quiet_and_still_see_an_overrun(tmp_path):
    program = build(tmp_path, "g++", ["-std=c++17", "-g", *SANITIZE])
    assert_right_answers(program)
    overrun = subprocess.run([program, "one block too many"], capture_output=True, text=True)
    assert "heap-buffer-overflow" in overrun.stderr
