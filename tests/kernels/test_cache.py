"""The compile cache, as separate processes see it."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import pathlib, sys
events = []
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and events.append(event))
import cuferry as cf

out = cf.zeros(cf.i32, 1)
events.clear()
module = cf.Module(pathlib.Path(sys.argv[1]), options=sys.argv[2:])
module["k<1>"](out, grid=1, block=1)
assert cf.layout(module.types["Unused"]).size == 2
heavy = {"elftools", "cuda.bindings.nvrtc", "cuferry.reflect.describe"} & set(sys.modules)
print(out.to_host()[0], "compiled" if events or heavy else "cached")
"""
CUDA_SCRIPT = """
import sys
sys.addaudithook(lambda event, arguments: event == "subprocess.Popen" and print("process"))
from cuferry.kernels.building.source import make_source
from cuferry.kernels.building.build import build

program = build(make_source(sys.argv[1], [], (), "auto"), "sm_90")
print(program.compiler, *{"elftools", "cuda.bindings", "cuda.pathfinder"} & set(sys.modules))
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("CUFERRY_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "value.h").write_text("#ifndef VALUE\n#define VALUE 7\n#endif\nstruct Unused { short s; };")
    (tmp_path / "k.cu").write_text(
        '#include "value.h"\ntemplate <int N> __global__ void k(int* out) { *out = N * VALUE; }'
    )
    return tmp_path


def start(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    return out.strip()


def run(project, *options):
    return finish(start(SCRIPT, project / "k.cu", *options))


@pytest.mark.thorough
def test_two_processes_share_it_and_changes_are_seen(project):
    racing = [start(SCRIPT, project / "k.cu") for _ in range(2)]
    assert [finish(process).split()[0] for process in racing] == ["7", "7"]
    assert run(project) == "7 cached"

    assert run(project, "-DVALUE=8") == "8 compiled"
    header = project / "value.h"
    before = header.stat()
    header.write_text(header.read_text().replace("7", "9"))
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(project) == "9 compiled"


@pytest.mark.thorough
def test_damaged_entries_are_replaced(project):
    run(project)
    entries = sorted(path for path in (project / "cache").rglob("*") if path.is_file())
    for index, entry in enumerate(entries):
        data = entry.read_bytes()
        entry.write_bytes([b"", data[: len(data) // 2], data[:-1] + b"!"][index % 3])
    assert run(project) == "7 compiled"
    assert run(project) == "7 cached"


@pytest.mark.thorough
def test_a_cache_that_cannot_be_written(project):
    """A file in the folder's place stops root too, whom permissions do not."""
    (project / "cache").write_text("")
    assert run(project) == "7 compiled"


@pytest.mark.parametrize(
    ("include", "compiler"), [("cstdint", "nvrtc"), pytest.param("array", "nvcc", marks=pytest.mark.thorough)]
)
def test_a_cached_cuda_program_starts_no_compiler(project, include, compiler):
    source = f"#include <{include}>\n__global__ void k(int* out) {{}}"
    assert "elftools" in finish(start(CUDA_SCRIPT, source))
    assert finish(start(CUDA_SCRIPT, source)) == compiler
