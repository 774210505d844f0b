"""A build that disagrees is never said to agree, and a report never costs an input."""

import json
import os
from pathlib import Path

import pytest

from cuferry.compile import discovery
from cuferry.tools.check.sides import Settings, plan

thorough = pytest.mark.thorough


def rig(condition):
    return f"struct Rig {{ char tag;\n#if {condition}\n double w;\n#else\n float w;\n#endif\n}};\n"


@pytest.fixture
def build(write):
    def build(*commands, header=None):
        write("rig.h", header or rig("defined(WIDE)"))
        entries = [{"directory": os.getcwd(), "file": each.split()[-1], "command": each} for each in commands]
        for entry in entries:
            write(entry["file"], '#include "rig.h"\n')
        write("compile_commands.json", json.dumps(entries))

    return build


BUILDS = [
    ["g++ -c a.cpp", "g++ -DWIDE -c b.cpp", "nvcc -c k.cu"],
    ["g++ -c a.cpp", "nvcc -o one.o -c k.cu", "nvcc -DWIDE -o two.o -c k.cu"],
    ["g++ -g -femit-struct-debug-reduced -c a.cpp", "nvcc -DWIDE -c k.cu"],
    ["g++ -c a.cpp", "env LANG=C nvcc -DWIDE -c k.cu"],
    ["g++ -gtoggle -gsplit-dwarf -fdebug-prefix-map=/=/x -c a.cpp", "nvcc -DWIDE -c k.cu"],
    ["g++ -c a.cpp", "gcc -std=c11 -DWIDE -c b.c", "nvcc -c k.cu"],
    ["nvcc -Xcompiler=-DWIDE,-gtoggle -c a.cpp", "nvcc -Xcompiler=-femit-struct-debug-baseonly -c k.cu"],
]


@pytest.mark.parametrize("commands", BUILDS)
@pytest.mark.parametrize("asked", [["--nvrtc-only"], pytest.param([], marks=thorough)], ids=["NVRTC", "nvcc"])
def test_a_build_that_disagrees(check, build, commands, asked):
    build(*commands)
    assert check("rig.h", "-p", ".", "--no-fix", *asked).status == 1


def test_the_report_names_the_source_whose_flags_differ(quick, build):
    build(*BUILDS[0])
    found = quick("rig.h", "-p", ".").types["Rig"]
    assert found["difference"]["between"] == ["g++ (a.cpp)", "g++ (b.cpp)"]
    assert "only the host flags for b.cpp have `-DWIDE`" in found["difference"]["causes"][0]
    assert found["fix"]["summary"] == "Remove `-DWIDE` from the host flags."


def test_a_source_that_does_not_read_the_header_is_not_asked(quick, build, write):
    build(*BUILDS[0])
    write("b.cpp", "")
    assert quick("rig.h", "-p", ".").status == 0


@thorough
def test_host_flags_count_where_only_nvcc_can_read_the_header(check, build):
    header = "struct Tip { float4 at; };\n" + rig("defined(WIDE)")
    build("g++ -std=gnu++17 -DWIDE -c a.cpp", "nvcc -c k.cu", header=header)
    assert check("rig.h", "-p", ".", "--no-fix").status == 1


@pytest.mark.parametrize("words", [[], ["--type=Rig"], ["--type=Holder"]])
@pytest.mark.parametrize("asked", [["--nvrtc-only"], pytest.param([], marks=thorough)], ids=["NVRTC", "nvcc"])
def test_a_side_that_cannot_be_read_is_no_agreement(check, write, words, asked):
    write("blind", '#!/bin/sh\nexec g++ "$@" -femit-struct-debug-reduced\n')
    os.chmod("blind", 0o755)
    write("rig.h", rig("defined(WIDE)") + "struct Holder { Rig* rig; };")
    assert check("rig.h", "--host-compiler=./blind", "--device-flags=-DWIDE", *words, *asked).status == 2


@pytest.mark.parametrize("asked", [["--nvrtc-only"], pytest.param([], marks=thorough)], ids=["NVRTC", "nvcc"])
def test_every_architecture_is_asked(check, write, asked):
    write("rig.h", rig("__CUDA_ARCH__ == 900"))
    run = check("rig.h", "--no-fix", "--device-flags=-arch=all-major", *asked)
    assert run.status == 1 and "(sm_90)" in run.types["Rig"]["difference"]["message"]


def test_the_architectures_that_flags_stand_for():
    def asked(*flags):
        sides = plan("k.cu", Settings(device_flags=flags)).others
        return [dict(side.options)["-arch"] for side in sides if side.on_gpu]

    known = [f"sm_{number}" for number in discovery.nvcc().architectures]
    assert asked("-arch=all") == known and "sm_86" in known
    assert asked("--gpu-architecture", "all-major")[:3] == [known[0], "sm_80", "sm_90"]
    assert set(asked("-arch=native")) <= set(known) and asked("-arch=native")
    listed = [f"-gencode=arch=compute_{n},code=[compute_{n},sm_{n}]" for n in (90, 80, 86)]
    assert asked(*listed, "-gencode", "code=sm_103,arch=compute_100") == ["sm_80", "sm_86", "sm_90", "sm_100"]


def test_enumerators_are_compared(quick, write):
    phase = "enum Phase { SOLID,\n#ifdef __CUDA_ARCH__\nGAS\n#else\nLIQUID\n#endif\n};\n"
    run = quick(write("cell.h", phase + "struct Cell { Phase* phases[2]; };"), "--no-fix")
    assert "1 means Phase::LIQUID for g++ but GAS for NVRTC" in run.types["Cell"]["difference"]["message"]


@pytest.mark.parametrize("folder", ["c++", "thrust", "Eigen/src", "glm", "cuda/std", "my-packages"])
def test_a_folder_named_like_a_library(quick, write, folder):
    vector = rig("defined(__CUDA_ARCH__)").replace("Rig", "vector").replace("double", "int")
    write(f"{folder}/vector.h", f"namespace geo {{ {vector} }}")
    run = quick(
        write("ray.h", f'#include "{folder}/vector.h"\nstruct Ray {{ geo::vector at; }};'), "--no-fix"
    )
    assert run.types["geo::vector"]["difference"]["file"] == f"{folder}/vector.h"


@pytest.mark.parametrize(
    "output", ["rig.h", "soft", "hard", "inner.h", "flags", "compile_commands.json", "a.cpp", "./x/../rig.h"]
)
def test_a_report_never_replaces_an_input(quick, build, write, output):
    build("g++ @flags -c a.cpp", "nvcc -c k.cu", header='#include "inner.h"\nstruct Broken {')
    write("inner.h", "// inner"), write("flags", "-DX"), os.mkdir("x")
    os.symlink("rig.h", "soft"), os.link("rig.h", "hard")
    before = Path(output).read_text()
    run = quick("rig.h", "-p", ".", "-o", output)
    assert (run.status, Path(output).read_text()) == (2, before) and "Write to another" in run.err


def test_nor_a_header_that_only_the_compiler_can_name(quick, write):
    write("inner.h", "// inner")
    write("rig.h", '#define INNER "inner.h"\n#include INNER\n' + rig("1"))
    assert (quick("rig.h", "-o", "inner.h").status, Path("inner.h").read_text()) == (2, "// inner")
