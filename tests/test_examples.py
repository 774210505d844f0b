"""Each example checks its own results, so running it is the test."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cuferry as cf
from cuferry.kernels.building.build import build
from cuferry.kernels.building.source import make_source
from cuferry.types.compare import difference
from cuferry.types.declare.annotations import resolve
from cuferry.types.tree import Struct, reachable

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.py"))
NEEDS = {"forest": "sklearn", "pagerank": "networkx", "cloth": "matplotlib", "dask_cluster": "distributed"}
NEEDS["torch_training"] = NEEDS["torch_batches"] = "torch"
NEEDS["parquet"] = "pyarrow"
NEEDS["ray_tracer"] = "PIL"
MARKS = {"torch_training": [pytest.mark.gpu], "torch_batches": [pytest.mark.torch]}
SLOW = ("cloth", "dask_cluster", "forest", "pagerank", "parquet", "particles", "ray_tracer", "tokenizer")
MARKS |= {name: [pytest.mark.thorough] for name in SLOW}
WITH_KERNELS = [path for path in EXAMPLES if "__global__" in path.read_text()]


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, id=path.stem, marks=MARKS.get(path.stem, ())) for path in EXAMPLES],
)
def test_example(path, tmp_path):
    pytest.importorskip(NEEDS.get(path.stem, "numpy"))
    run = subprocess.run([sys.executable, path], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and run.stdout, run.stderr
    assert [file.name for file in tmp_path.iterdir()] == [f"{path.stem}.png"] * (
        path.stem in ("cloth", "ray_tracer")
    )


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_compute_sanitizer_is_clean(path, tmp_path):
    """Without a pool, it sees the end of each allocation."""
    pytest.importorskip(NEEDS.get(path.stem, "numpy"))
    # As docs/pytorch.md advises, since the sanitizer can hang while another thread sends.
    script = tmp_path / path.name
    script.write_text(path.read_text().replace("cf.prefetch(", "map(cf.send, "))
    command = ["compute-sanitizer", "--target-processes=application-only", sys.executable, script]
    environment = os.environ | {"CUFERRY_POOL": "0"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0 and "ERROR SUMMARY: 0 errors" in run.stdout, run.stdout + run.stderr


@pytest.mark.parametrize("compiler", ["nvrtc", pytest.param("nvcc", marks=pytest.mark.thorough)])
@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.thorough] * (path.stem != "tracks"))
        for path in WITH_KERNELS
    ],
)
def test_a_gpu_compiler_lays_out_the_example_as_the_model_does(path, compiler, monkeypatch):
    """It needs no GPU: the offsets are read from the generated code."""
    given = []
    monkeypatch.setitem(
        vars(cf), "Module", lambda source, types=(), **options: given.extend(map(resolve, types))
    )
    names = runpy.run_path(path)
    classes = [
        value for value in names.values() if isinstance(value, type) and "__cuferry_align__" in vars(value)
    ]
    declared = {struct.name: struct for struct in map(resolve, classes)}

    program = build(make_source(names["SOURCE"], [*declared.values(), *given], (), compiler), "sm_90")

    assert program.compiler == compiler and len(program.kernels) == names["SOURCE"].count("__global__")
    parameters = [parameter.type for kernel in program.kernels.values() for parameter in kernel.parameters]
    compiled = {type.name: type for type in reachable(*parameters) if isinstance(type, Struct)}
    compiled = {name: type for name, type in compiled.items() if not name.startswith("cuferry::")}
    assert compiled.keys() == declared.keys()
    for name, struct in compiled.items():
        assert struct.origin == "source" and cf.layout(struct) == cf.layout(declared[name])
        assert difference(struct, declared[name]) is None
