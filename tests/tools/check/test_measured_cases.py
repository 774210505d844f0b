"""The cases that were measured with g++ 12, nvcc 13.0, Eigen 3.4 and glm 0.9.9.8."""

import json
import shlex
from pathlib import Path

import pytest

from cuferry.compile import discovery

FOLDER = Path(__file__).parents[2] / "cases" / "layout"
CASES = {case["type"]: case for case in json.loads((FOLDER / "expected.json").read_text())}

# The first member that differs, its line, and words of the cause and of the proven fix.
EXPLANATIONS = {
    "ShellFace": ("tangent", 7, "-DEIGEN_DONT_VECTORIZE", "alignas(16)"),
    "CameraRig": ("world_from_lens", 6, "-mavx", "alignas(32)"),
    "SpriteVertex": ("place", 8, "GLM_FORCE_DEFAULT_ALIGNED_GENTYPES", "Do not define"),
    "OrbitSum": ("energy", 4, "long double", "`double`"),
    "QueueTicket": ("queue", 13, "[[no_unique_address]]", "Remove `[[no_unique_address]]`"),
    "ProbeGrid": ("label", 5, "__CUDA_ARCH__", "same members"),
    "RayHit": ("normal", 10, "stand-in for CUDA's `float4`", "alignas(16)"),
    "DomainInfo": ("rank", 5, "-DWITH_CLUSTER", "Add `-DWITH_CLUSTER` to the device flags"),
    "Spring": ("stiffness", 10, "-DSIM_WIDE", "Add `-DSIM_WIDE` to the device flags"),
}


@pytest.fixture(autouse=True)
def _measured_compiler():
    if not discovery.nvcc().version.startswith("13.0"):
        pytest.skip("the figures are those of nvcc 13.0")


def flags(words):
    folders = {"eigen": discovery.eigen_include().path, "cuda": discovery.cuda_includes(discovery.nvcc())[0]}
    return shlex.join(word.format(**folders) for word in words)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.thorough] * (name != "OrbitSum")) for name in CASES]
)
def test_verdict_figures_cause_and_fix(check, name):
    case = CASES[name]
    if name == "SpriteVertex" and not Path("/usr/include/glm").exists():
        pytest.skip("needs glm")
    sides = [f"--{side}-flags={flags(case[f'{side}_flags'])}" for side in ("host", "device")]
    run = check(FOLDER / case["file"], "--type", name, *sides)
    (found,) = run.document["types"]
    assert (run.status, found["name"], found["agree"]) == (int(not case["agree"]), name, case["agree"])
    shared = found["host"]["offsets"].keys() & found["device"]["offsets"].keys()
    for side in ("host", "device"):
        assert found[side] | {"offsets": {key: found[side]["offsets"][key] for key in shared}} == case[side]
    assert found["sides"][-1]["sizeof"] == case.get("device_sizeof_says", case["device"]["size"])
    if not case["agree"]:
        member, line, cause, fix = EXPLANATIONS[name]
        assert (found["difference"]["member"], found["difference"]["line"]) == (member, line)
        assert cause in found["difference"]["causes"][0]
        assert fix in found["fix"]["summary"]


@pytest.mark.thorough
def test_the_classic_case_with_no_alignment_for_nvcc_alone(check):
    run = check(FOLDER / "cloth_patch.h", "--device-flags=-DEIGEN_MAX_ALIGN_BYTES=0")
    patch = run.types["ClothPatch"]
    assert (run.status, patch["host"]["size"], patch["device"]["size"]) == (1, 160, 152)
    assert "only the device flags have `-DEIGEN_MAX_ALIGN_BYTES=0`" in patch["difference"]["causes"][0]
    assert "+    alignas(16) Eigen::Matrix<double, 3, 2> rest_frame;" in patch["fix"]["diff"]
    assert "160 bytes" in patch["fix"]["proof"]
    assert any("Eigen is " in remark for remark in run.document["remarks"])
