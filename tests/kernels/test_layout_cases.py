"""The measured layout cases as classes from `module.types`."""

import json
from pathlib import Path

import numpy as np
import pytest

import cuferry as cf
from cuferry.compile import discovery
from cuferry.kernels.building.build import build
from cuferry.kernels.building.source import make_source

FOLDER = Path(__file__).parents[1] / "cases" / "layout"
CASES = {case["type"]: case for case in json.loads((FOLDER / "expected.json").read_text())}
OPTIONS = ["-std=c++20", "-DEIGEN_DONT_VECTORIZE"]
# For each struct: a late member as C++ reads it, and keywords that set it to 42.
READS = {
    "ClothPatch": ("live_frame(2, 0)", {"live_frame": [[0, 0], [0, 0], [42, 0]]}),
    "ShellFace": ("strain(0, 1)", {"strain": [[0, 42], [0, 0], [0, 0]]}),
    "CameraRig": ("focal", {"focal": 42}),
    "OrbitSum": ("body", {"body": 42}),
    "QueueTicket": ("serial", {"serial": 42}),
    "ProbeGrid": ("ny", {"ny": 42}),
    "RayHit": ("normal.w", {"normal": (0, 0, 0, 42)}),
    "DomainInfo": ("smoothing", {"smoothing": 42}),
    "Spring": ("stiffness", {"stiffness": 42}),
    "CellFlags": ("age", {"age": 42, "parent": 2**40 - 1, "solid": 1}),
    "WireRecord": ("stamp", {"stamp": 42, "unit": 255, "crc": [255] * 3}),
    "Account": ("owner_", {"owner_": 42, "branch": -1}),
    "Tracer": ("height()", {"position": (0, 0, 42)}),
}
# nvcc's figures in expected.json hold with these options too, so one compile serves all the cases.
SOURCE = "#pragma nv_diag_suppress 265\n" + "".join(
    f'#include "{FOLDER / CASES[name]["file"]}"\n'
    f"__global__ void read_{name}({name}* items, double* out) {{ *out = items[1].{read}; }}\n"
    for name, (read, _) in READS.items()
)


@pytest.fixture(scope="module")
def module():
    return cf.Module(SOURCE, options=[*OPTIONS, "-Xcompiler=-fno-access-control"])


@pytest.fixture(scope="module")
def by_nvcc():
    if not discovery.nvcc().version.startswith("13.0"):
        pytest.skip("the figures are those of nvcc 13.0")
    program = build(make_source(SOURCE, [], OPTIONS, "nvcc"), "sm_90")
    return {str(type): type for type in program.types()}


@pytest.mark.parametrize("name", READS)
@pytest.mark.thorough
def test_layouts_are_those_of_the_generated_code(by_nvcc, name):
    struct, expected = by_nvcc[name], CASES[name]["device"]
    assert (struct.size, struct.align) == (expected["size"], expected["align"])
    assert {member: struct.member(member).offset for member in expected["offsets"]} == expected["offsets"]


@pytest.mark.parametrize("name", READS)
@pytest.mark.thorough
def test_a_kernel_reads_what_python_wrote(module, name):
    cls = module.types[name]
    items = [cls(), cls(**READS[name][1])]
    device, out = cf.to_device(items), cf.zeros(cf.f64, 1)
    module[f"read_{name}"](device, out, grid=1, block=1)
    assert out.to_host()[0] == 42
    assert device.to_host() == items


@pytest.mark.gpu
def test_a_value_with_the_declared_layout_is_refused_where_the_code_has_another(module):
    names, formats = ["steps", "energy", "body", "dt"], ["i4", "V8", "i4", "f4"]
    declared = np.dtype({"names": names, "formats": formats, "offsets": [0, 16, 32, 36], "itemsize": 48})
    with pytest.raises(cf.ArgumentError, match=r"OrbitSum\.body is at byte 24 in the kernel but at byte 32"):
        module.read_OrbitSum(cf.to_device(np.zeros(2, declared)), cf.zeros(cf.f64, 1), threads=1)


@pytest.mark.skipif(not Path("/usr/include/glm").is_dir(), reason="needs glm")
def test_glm_takes_its_device_layout_on_both_back_ends():
    kernel = "__global__ void shade(SpriteVertex* v) { v[1].tint.w = v[1].place.z; }"
    module = cf.Module(f'#include "{FOLDER}/sprite_vertex.h"\n{kernel}')
    SpriteVertex = module.types["SpriteVertex"]
    assert cf.layout(SpriteVertex).offsets == CASES["SpriteVertex"]["device"]["offsets"]
    vertices = [SpriteVertex(), SpriteVertex()]
    vertices[1].place.z = 42
    device = cf.to_device(vertices)
    module.shade(device, grid=1, block=1)
    assert device.to_host()[1].tint.w == 42
