"""A kernel that was written for a C++ program's `cuferry::view<Scene>`, launched from Python."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cuferry as cf
from cuferry.kernels.building.build import build
from cuferry.kernels.building.source import make_source
from cuferry.kernels.type_names import Types
from cuferry.types.declare.annotations import resolve

KERNEL = """
#include "scene_views.h"

__global__ void score(cuferry::view<Scene> scene, cuferry::view<std::vector<Eigen::VectorXf>> more) {
    for (auto& body : scene.bodies) body.at *= body.name.size() + body.tags[0];
    scene.rows[1] += more[0];
    scene.weights(1, 2) = scene.weights(0, 1) + scene.sides[1][0] + scene.focus->tags[1];
    scene.strip.heights[scene.strip.n - 1] = -1;
}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    shutil.copy(Path(__file__).parent / "cases" / "scene.h", folder)
    gen = ["gen", "scene.h", "--type", "Scene", "--count", "world::Strip.heights=n", "-o", "scene_views.h"]
    subprocess.run([sys.executable, "-m", "cuferry", *gen], cwd=folder, check=True)
    (folder / "score.cu").write_text(KERNEL)
    return folder / "score.cu"


@pytest.mark.thorough
def test_a_launch(source):
    module = cf.Module(source)
    Scene, Body = module.types["cuferry::view<Scene>"], module.types["cuferry::view<world::Body>"]
    assert module.types["Scene"] is Scene
    scene = Scene(
        bodies=[Body("sun", [1, 2, 3], [7])],
        rows=[[], [1, 2]],
        weights=np.arange(6.0).reshape(2, 3),
        sides=[[], [10]],
        focus=Body(tags=[0, 100]),
        strip=module.types["world::Strip"](heights=[5, 5, 5]),
    )
    device = cf.to_device(scene)
    module.score(device, cf.to_device([np.float32([0.5, 0.5])]), grid=1, block=1)
    back = device.to_host()
    assert back.bodies == [Body("sun", [10, 20, 30], [7])]
    assert back.rows[1].tolist() == [1.5, 2.5]
    assert back.weights.tolist() == [[0, 1, 2], [3, 4, 111]]
    assert back.strip.heights.tolist() == [5, 5, -1]


@pytest.mark.thorough
def test_the_types_from_nvcc(source):
    program = build(make_source(source, [], (), "auto"), "sm_90")
    scene = resolve(Types(program, (), None, None, "")["cuferry::view<Scene>"])
    assert [str(member.type) for member in scene.members] == [
        "cuferry::span<cuferry::view_of<world::Body>>",
        "cuferry::span<cuferry::span<float>>",
        "cuferry::matrix<double>",
        "cuferry::span<int16_t>[2]",
        "cuferry::view_of<world::Body>*",
        "world::Strip",
        "double",
    ]
    assert scene.member("strip").type.member("heights").type.count == "n"
