"""`kernel.torch_op`. On the CPU back end an operator takes tensors on the host."""

import copy
import gc
import pickle
import weakref
from typing import NamedTuple

import numpy as np
import pytest

import cuferry as cf

pytestmark = pytest.mark.torch

SOURCE = """
#define EACH(i, n) size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; if (i < (n))
using cuferry::span;
struct Layer { char tag; cuferry::matrix<const float> weight; span<const float> bias; };
struct Job { Layer layer; const float* x; span<float> y; float gain; };
struct Pair { int n; const float* from; float* to; };

__global__ void axpy(span<const float> x, span<float> y, float a) { EACH(i, y.size()) y[i] += a * x[i]; }
__global__ void apply(Job job) {
    EACH(i, job.y.size()) {
        float sum = job.layer.bias[i] + job.layer.tag;
        for (size_t j = 0; j < job.layer.weight.cols(); ++j) sum += job.layer.weight(i, j) * job.x[j];
        job.y[i] = job.gain * sum;
    }
}
__global__ void move(span<float3> points, float3 by, const bool* skip, long long n, bool twice) {
    EACH(i, n) if (!skip || !skip[i]) points[i].z += by.z * (1 + twice);
}
__global__ void copy(Pair pair) { EACH(i, pair.n) pair.to[i] = pair.from[i]; }
__global__ void corner(cuferry::tensor<const int, 3> t, int* out) { *out = t(1, 2, 3); }
__global__ void names(int* out, int mode, int self, int ctx, int lambda, int, int args, int kwargs) {
    *out = mode + self + ctx + lambda;
}
__global__ void rows(span<span<float>> all) {}
"""


class Layer(NamedTuple):
    tag: int
    weight: object
    bias: object


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    torch.set_default_device(cf.backend())
    yield torch
    torch.set_default_device(None)


@pytest.fixture(scope="module")
def module():
    return cf.Module(SOURCE, counts={"Pair.from": "n", "Pair.to": "n"})


@pytest.fixture(scope="module")
def axpy(torch, module):
    return module.axpy.torch_op("cuferry_test::axpy", threads=lambda x, y, a: len(y))


@pytest.fixture(scope="module")
def apply(torch, module):
    return module.apply.torch_op("cuferry_test::apply", grid=lambda job: -(-len(job.y) // 32), block=32)


def job_for(torch, x, n=40):
    # torch.compile does not always see the default device.
    layer = Layer(1, torch.arange(3.0 * n, device=x.device).reshape(3, n).T, x.new_ones(n))
    return {"layer": layer, "x": x, "y": x.new_zeros(n), "gain": 2.0}


def expected(job):
    return 2 * (job["layer"].weight @ job["x"] + 2)


def test_what_is_not_const_is_declared_mutated(torch, axpy, apply):
    for op, names in ((axpy, ["y"]), (apply, ["job_y"])):
        arguments = op._opoverload._schema.arguments
        assert [each.name for each in arguments if each.alias_info and each.alias_info.is_write] == names
    x, y = torch.ones(5), torch.ones(5)
    for _ in range(2):  # The second call is bound with no call into Python.
        axpy(x, y, a=2)
    torch.ops.cuferry_test.axpy(x, y, 1)
    assert (y.tolist(), x._version, y._version) == ([6] * 5, 0, 3)


def test_a_struct_is_given_by_name_or_position(torch, module, apply):
    job = job_for(torch, torch.ones(3))
    for given in (job, tuple(job.values()), module.types["Job"](**job)):
        job["y"].zero_()
        apply(given)
        assert torch.equal(job["y"], expected(job))
    with pytest.raises(cf.ArgumentError, match=r"`job\.layer` .* no `tag`"):
        apply(job | {"layer": {}})
    with pytest.raises(cf.ArgumentError, match=r"`job\.layer\.bias`.*double"):
        apply(job | {"layer": job["layer"]._replace(bias=torch.ones(40).double())})


def test_vectors_null_pointers_and_tensors_of_any_strides(torch, module):
    move = module.move.torch_op("cuferry_test::move", threads=lambda points, *_: len(points))
    points = torch.zeros(3, 3)
    for skip in (None, torch.tensor([True, False, False])) * 2:
        move(points, (0, 0, 1.5), skip, 2, True)
    move(points[:0], (0, 0, 1), None, 0, False)
    assert points[:, 2].tolist() == [6, 12, 0]
    corner, out = (
        module.corner.torch_op("cuferry_test::corner", threads=1),
        torch.zeros((), dtype=torch.int32),
    )
    cube = torch.arange(125, dtype=torch.int32).reshape(5, 5, 5)
    for each in (cube, cube.permute(2, 0, 1), cube[1:, ::2], cube[0].expand(2, 5, 5)):
        corner(each, out)
        assert out == each[1, 2, 3]


def test_no_number_is_rounded_on_its_way_through_pytorch(torch, module):
    move, points = module.move.torch_op("cuferry_test::exact", threads=1), torch.zeros(1, 3)
    for n, twice in ((torch.tensor(1.7), True), (np.float32(1.7), True), (1, 0.5), (1, None)):
        with pytest.raises(cf.ArgumentError, match=r"`n` is an integer|`twice` is a bool"):
            move(points, (0, 0, 1), None, n, twice)
    move(points, (0, 0, 1), None, np.int32(1), np.True_)
    assert points.tolist() == [[0, 0, 2]]


def test_a_bool_may_be_symbolic_or_in_an_array(torch):
    source = """struct Flags { bool on[2]; };
        __global__ void note(float* y, bool large, Flags flags) { y[0] = large, y[1] = flags.on[1]; }"""
    note, y = cf.Module(source).note.torch_op("cuferry_test::note", threads=1), torch.zeros(2)
    note(y, False, {"on": np.array([False, True])})
    assert y.tolist() == [0, 1]

    class Model(torch.nn.Module):
        def forward(self, x):
            note(y := x + 0, x.shape[0] > 3, {"on": [False, False]})
            return y

    exported = torch.export.export(Model(), (torch.zeros(5),), dynamic_shapes=({0: torch.export.Dim.AUTO},))
    assert exported.module()(torch.zeros(7))[0] == 1


def test_a_number_that_changes_goes_as_a_tensor_without_compiling_again(torch):
    source = "__global__ void add(float* total, const float* rate) { *total += *rate; }"
    add, total = cf.Module(source).add.torch_op("cuferry_test::add", threads=1), torch.zeros(1)
    step = torch.compile(lambda total, rate: add(total, rate), fullgraph=True, backend="aot_eager")
    for rate in range(12):
        step(total, torch.tensor(float(rate)))
    assert total.item() == 66


def test_a_count_is_filled_in(torch, module):
    copy_pair = module.copy.torch_op("cuferry_test::copy", threads=lambda pair: pair.n)
    source, target = torch.arange(4.0), torch.zeros(6)
    copy_pair({"from": source, "to": target[1:5]})
    assert target.tolist() == [0, 0, 1, 2, 3, 0]
    with pytest.raises(cf.ArgumentError, match="lengths differ"):
        copy_pair({"from": source, "to": target})


def test_every_check_holds_after_good_calls(torch, axpy):
    good = torch.ones(4)
    for _ in range(2):
        axpy(good, good.clone(), 1)
    wrong = {"double": good.double(), "contiguous": torch.ones(8)[::2], "Reshape": torch.ones(2, 2)}
    wrong["none that cuferry knows"] = good.to(torch.float8_e5m2)
    if cf.backend() == "cuda":
        wrong["is on cpu"] = good.cpu()
    for message, x in wrong.items():
        with pytest.raises(cf.ArgumentError, match=f"argument 1, `x`.*{message}"):
            axpy(x, good, 1)
    axpy(torch._neg_view(torch.ones(4)), good, 3)
    assert good.tolist() == [-2] * 4


def test_a_tensor_on_the_meta_device_does_not_skip_the_kernel_quietly(torch, axpy):
    real, meta = torch.ones(2), torch.ones(2, device="meta")
    axpy(meta, meta.clone(), 1)
    with pytest.raises(cf.ArgumentError, match="`x` is on the meta device"):
        axpy(meta, real, 1)


def test_a_model_that_holds_an_operator_can_be_copied(torch, axpy):
    model = torch.nn.Module()
    model.axpy = axpy
    assert copy.deepcopy(model).axpy is pickle.loads(pickle.dumps(model)).axpy is axpy
    with pytest.raises(cf.ArgumentError, match="not defined in this process"):
        pickle.loads(pickle.dumps(axpy).replace(b"::axpy", b"::gone"))


def test_what_cannot_be_an_operator_is_refused(torch, module):
    with pytest.raises(cf.ArgumentError, match=r"rows\(\): `all` is"):
        module.rows.torch_op("cuferry_test::rows", threads=1)
    with pytest.raises(cf.ArgumentError, match="namespace"):
        module.axpy.torch_op("axpy", threads=1)
    with pytest.raises(cf.ArgumentError, match="threads="):
        module.axpy.torch_op("cuferry_test::other", grid=1)


def test_no_tensor_is_held(torch, module):
    axpy = module.axpy.torch_op("cuferry_test::unheld", threads=4)
    for _ in range(2):
        y = torch.ones(4)
        axpy(y.clone(), y, 1)
        storage = weakref.ref(y.untyped_storage())
        del y
        gc.collect()
        assert storage() is None


@pytest.mark.thorough
def test_opcheck(torch, axpy, apply):
    torch.library.opcheck(axpy, (torch.ones(5, requires_grad=True), torch.ones(5), 2.0))
    torch.library.opcheck(apply, apply.flatten(job_for(torch, torch.ones(3))))


@pytest.mark.thorough
def test_compiling_a_whole_graph(torch, axpy, apply):
    def step(x, n):
        job = job_for(torch, x + 1, n)
        apply(job)
        axpy(expected(job), job["y"], 0.5)
        return job["y"] + 1

    backend = "inductor" if cf.backend() == "cuda" else "aot_eager"
    compiled = torch.compile(step, fullgraph=True, backend=backend)
    for n in (40, 70):  # The second size is compiled as a dynamic one.
        x = torch.arange(3.0)
        assert torch.equal(compiled(x, n), 1.5 * expected(job_for(torch, x + 1, n)) + 1)


@pytest.mark.thorough
def test_names_that_pytorch_uses_itself(torch, module):
    names, out = module.names.torch_op("cuferry_test::names", threads=1), torch.zeros(1, dtype=torch.int32)
    torch.compile(lambda out: names(out, 1, 2, 4, 8, 0, 0, 0), fullgraph=True, backend="aot_eager")(out)
    assert out.item() == 15


@pytest.mark.gpu
def test_capture_in_a_cuda_graph(torch, axpy, apply):
    job, total, graph = job_for(torch, torch.ones(3)), torch.zeros(40), torch.cuda.CUDAGraph()
    apply(job)
    axpy(job["y"], total.clone(), 1)
    with torch.cuda.graph(graph):
        apply(job)
        axpy(job["y"] * 1, total, 1)
    job["x"].fill_(2)
    graph.replay()
    graph.replay()
    assert torch.equal(total, 2 * expected(job))


@pytest.mark.gpu
@pytest.mark.thorough
def test_the_cuda_graphs_of_torch_compile(torch, axpy):
    @torch.compile(fullgraph=True, mode="reduce-overhead")
    def step(x):
        y = x + 1
        axpy(x * 2, y, 3.0)
        return y * 2

    for value in range(4):
        assert step(torch.full((8,), float(value))).tolist() == [14 * value + 2] * 8
