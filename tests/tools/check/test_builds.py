"""Flags from a build, the CMake function and the pre-commit hook."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cuferry
from cuferry.compile import discovery

CELL = "#include <real.h>\nstruct Cell { real mass;\n#ifdef TRACE\nint origin;\n#endif\n};\n"


@pytest.fixture
def sources(write):
    write("my include/real.h", "typedef REAL real;\n")
    write("src/cell.h", CELL)
    write("src/main.cpp", '#include "cell.h"\nint main() {}\n')
    write("src/step.cu", '#include "cell.h"\n__global__ void step(Cell* c) { c->mass = 1; }\n')


@pytest.mark.usefixtures("sources")
@pytest.mark.thorough
def test_both_forms_of_command_with_response_files(check, write, project):
    write("build/includes.rsp", '-I"../my include"')
    host = [
        *discovery.host_compiler().command,
        "@includes.rsp",
        "-DREAL=float",
        "-o",
        "main.o",
        "-c",
        "../src/main.cpp",
    ]
    device = (
        f"{discovery.nvcc().path} -forward-unknown-to-host-compiler -DREAL=float --options-file includes.rsp "
        '"--generate-code=arch=compute_90,code=[compute_90,sm_90]" -Xcompiler=-fPIC,-DTRACE -MD -MT step.o '
        "-MF step.d -x cu -rdc=true -c ../src/step.cu -o step.o"
    )
    folder = str(project / "build")
    entries = [
        {"directory": folder, "file": "../src/main.cpp", "arguments": host},
        {"directory": folder, "file": "../src/step.cu", "command": device},
    ]
    write("build/compile_commands.json", json.dumps(entries))
    run = check("src/cell.h", "-p", "build")
    cell = run.types["Cell"]
    assert (run.status, cell["host"]["size"], cell["device"]["size"]) == (1, 4, 8)
    assert cell["fix"]["summary"] == "Add `-DTRACE` to the host flags."
    assert {compiler["why"] for compiler in run.document["compilers"]} == {"from compile_commands.json"}
    assert sorted(path.name for path in Path("build").iterdir()) == ["compile_commands.json", "includes.rsp"]


@pytest.mark.usefixtures("sources")
@pytest.mark.thorough
def test_the_cmake_function(write):
    cmake, ctest = (shutil.which(name) for name in ("cmake", "ctest"))
    if not cmake or subprocess.run([cmake, "--version"], capture_output=True).returncode:
        pytest.skip("needs cmake")
    write(
        "CMakeLists.txt",
        f"""cmake_minimum_required(VERSION 3.20)
        project(cells CXX CUDA)
        enable_testing()
        find_package(cuferry REQUIRED PATHS "{Path(cuferry.__file__).parent}/cmake" NO_DEFAULT_PATH)
        set(CUFERRY_COMMAND "{sys.executable}" -m cuferry)
        add_executable(cells src/main.cpp src/step.cu)
        target_include_directories(cells PRIVATE "my include")
        target_compile_definitions(cells PRIVATE REAL=float $<$<COMPILE_LANGUAGE:CXX>:TRACE>)
        cuferry_add_check(differs FILES src/cell.h TYPES Cell TARGETS cells OPTIONS --no-fix)
        cuferry_add_check(matches FILES src/cell.h TARGETS cells OPTIONS --device-flags=-DTRACE)
        """,
    )
    configure = [
        cmake,
        "-B",
        "build",
        f"-DCMAKE_CUDA_COMPILER={discovery.nvcc().path}",
        "-DCMAKE_CUDA_ARCHITECTURES=90",
    ]
    configured = subprocess.run(configure, capture_output=True, text=True)
    assert configured.returncode == 0, configured.stderr
    out = subprocess.run([ctest, "--output-on-failure"], cwd="build", capture_output=True, text=True).stdout
    assert re.search(r"differs \.+\*+Failed", out) and re.search(r"matches \.+ +Passed", out), out
    assert "only the host flags have `-DTRACE`" in out


def test_the_pre_commit_hook(quick, write):
    hooks = (Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text()
    hook = dict(re.findall(r"(\w+): (.*)", hooks.partition("- id: cuferry-check")[2].partition("\n- ")[0]))
    files = write("plain.hpp", "int f();"), write("sum.cuh", "struct Sum { long double total; };")
    assert all(re.search(hook["files"], file) for file in files) and not re.search(hook["files"], "main.py")
    program, command, *options = shlex.split(hook["entry"])
    assert (program, command) == ("cuferry", "check")
    assert [quick(*options, "--no-fix", file).status for file in files] == [0, 1]
