"""Finding kernels by name, instantiating templates, and what a module does as an object."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cuferry as cf

SOURCE = """
__global__ void answer(int* out) { *out = 42; }
extern "C" __global__ void in_c(int* out) { *out = 1; }
static __global__ void local(int* out) { *out = 2; }
namespace { __global__ void nameless(int* out) { *out = 3; } }
namespace a::b { __global__ void nested(int* out) { *out = 4; } }
namespace a { __global__ void both(int* out) { *out = 5; } }
namespace c { __global__ void both(int* out) { *out = 6; } }
namespace c { extern "C" __global__ void c_inside(int* out) { *out = 7; } }
__global__ void load(int* out) { *out = 8; }
__global__ void types(int* out) { *out = 9; }

__global__ void put(int* out) { *out = 10; }
__global__ void put(float* out) { *out = 11; }
__global__ void put(int* out, const float* in) { *out = 12; }
__global__ void number(int* out, int) { *out = 13; }
__global__ void number(int* out, double) { *out = 14; }

namespace a { template <class T, int N = 2> __global__ void times(T* x) { static_assert(N > 0); *x *= N; } }
"""


@pytest.fixture(scope="module")
def module():
    return cf.Module(SOURCE)


def result(kernel, *arguments, start=0, dtype=np.int32):
    out = cf.to_device(np.array([start], dtype))
    kernel(out, *arguments, grid=1, block=1)
    return out.to_host()[0]


def test_kernels_by_attribute(module):
    names = "answer", "in_c", "local", "nameless", "nested", "c_inside", "load"
    assert [result(getattr(module, name)) for name in names] == [42, 1, 2, 3, 4, 7, 8]
    assert vars(module)["answer"] is module["answer"]


def test_kernels_by_index(module):
    names = "a::b::nested", "a::both", " ::c :: both", "types"
    assert [result(module[name]) for name in names] == [4, 5, 6, 9]


def test_overloads_are_chosen_by_the_arguments(module):
    assert result(module.put) == 10
    assert result(module.put, dtype=np.float32) == 11
    assert result(module.put, cf.zeros(cf.f32, 1)) == 12
    assert result(module.number, 2.5) == 14
    with pytest.raises(cf.ArgumentError, match=r"(?s)none of the 3 overloads.*put\(float\*\)"):
        result(module.put, dtype=np.float64)
    with pytest.raises(cf.ArgumentError, match=r'module\["number\(int\*, int\)"\]'):
        result(module.number, 2)


def test_an_overload_by_its_parameters(module):
    assert result(module["number(int*, int)"], 2) == 13
    assert module["put(int *, const float *)"] is module["put(int*, float const*)"]


def test_templates_are_instantiated_on_demand(module):
    assert result(module["a::times<float>"], start=1.25, dtype=np.float32) == 2.5
    assert result(module["a::times<int32_t, 1 + 2>"], start=5) == 15
    assert module["a::times<int, 3>"] is module["a::times<int32_t, 1 + 2>"]
    assert "a::times<int, 3>" in module


def test_a_failed_instance_leaves_the_module_usable(module):
    with pytest.raises(cf.CompileError, match=r"(?s)`a::times<int, 0>` could not be.*<source>[(:]19\b"):
        module["a::times<int, 0>"]
    assert result(module.answer) == 42


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("anser", "Did you mean `answer`?"),
        ("Nested", "Did you mean `a::b::nested`?"),
        ("both", 'module["a::both"] or module["c::both"]'),
        ("times", "is a template"),
        ("a::timse<float>", "times`?"),
        ("b::times<float>", "with its namespace"),
        ("put(char)", "`put(float*)` and `put(int*)`"),
        ("zzz", "Its kernels: "),
        ("", "no kernel"),
        (3, "name of a kernel"),
    ],
)
def test_unknown_names(module, name, hint):
    with pytest.raises(cf.UnknownNameError) as caught:
        module[name]
    assert hint in str(caught.value)


def test_behaves_as_an_object(module):
    assert not hasattr(module, "absent")
    assert {"answer", "nested", "globals"} <= set(dir(module))
    assert "\n  put(int* out, const float* in)\n" in repr(module)
    assert repr(cf.Module("")) == "<cuferry.Module source: no kernels>"
    assert result(copy.deepcopy(module).answer) == 42


def test_threads_share_a_module():
    module = cf.Module(SOURCE)
    with ThreadPoolExecutor(4) as pool:
        kernels = list(pool.map(lambda _: module["a::times<float>"], range(4)))
    assert all(kernel is kernels[0] for kernel in kernels)


@cf.struct
class Pair:
    left: cf.i32
    right: cf.i32


def test_pickles_with_its_types(tmp_path):
    path = tmp_path / "swap.cu"
    path.write_text("__global__ void swap(Pair* p) { *p = {p->right, p->left + STEP}; }")
    pickled = pickle.dumps(cf.Module(path, types=[Pair], options="-DSTEP=10"))
    path.unlink()
    pair = cf.to_device(Pair(1, 2))
    pickle.loads(pickled).swap(pair, threads=1, block=1)
    assert pair.to_host() == Pair(2, 11)


def test_a_pickle_works_in_another_process(module):
    script = """
import pickle, sys, cuferry as cf
out = cf.zeros(cf.i32, 1)
pickle.load(sys.stdin.buffer).answer(out, grid=1, block=1)
print(out.to_host()[0])"""
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(module), capture_output=True)
    assert done.stdout == b"42\n", done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "kernels.cu"}, "pathlib.Path"),
        ({"source": Path("absent.cu")}, "cannot read .*absent.cu"),
        ({"source": Path("kernels.ptx")}, "Module.load"),
        ({"source": b"int x;"}, "not bytes"),
        ({"source": "i\0n\0t\0"}, "UTF-8"),
        ({"source": "", "compiler": "gcc"}, '"auto", "nvrtc" or "nvcc"'),
        ({"source": "", "types": Pair}, r"types=\[Track\]"),
        ({"source": "", "types": cf.Vec[Pair]}, "types is a list"),
        ({"source": "", "options": [3]}, "options are strings"),
        ({"source": "", "options": ["N=3"]}, "-DNAME=value"),
        ({"source": "", "counts": ["n"]}, "counts is a dict"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(cf.ArgumentError, match=message):
        cf.Module(**arguments)


STATEFUL = """
struct Limits { float low, high; };
__constant__ Limits limits;
static __device__ int calls;
__device__ float* sink;
__global__ void plain(int* out) { *out = ++calls; }
template <class T> __global__ void clamp(T* x) {
    ++calls;
    *x = min(max(float(*x), limits.low), limits.high);
    if (sink) *sink = *x;
}
"""


def test_variables_stay_coherent_when_a_template_is_instantiated_late():
    module = cf.Module(STATEFUL)
    plain, sink = module.plain, cf.zeros(cf.f32, 1)
    module.globals["limits"] = module.types["Limits"](low=1, high=5)
    module.globals["sink"] = sink
    assert result(plain) == 1
    first = module["clamp<int>"]
    assert result(first, start=9) == 5
    assert result(module["clamp<float>"], start=-3, dtype=np.float32) == 1
    assert result(first, start=3) == sink.to_host()[0] == 3
    assert result(plain) == module.globals["calls"] == 5
    assert module.globals["limits"] == module.types["Limits"](1, 5)


@pytest.mark.thorough
def test_a_header_that_changed_does_not_replace_the_build_in_use(tmp_path):
    (tmp_path / "count.h").write_text("__device__ int count;")
    module = cf.Module(f"""#include "{tmp_path}/count.h"
    __global__ void plain(int* out) {{ *out = ++count; }}
    template <int N> __global__ void late() {{ count += N; }}""")
    assert result(module.plain) == 1
    (tmp_path / "count.h").write_text("__device__ double count;")
    with pytest.raises(cf.StateError, match=r"(?s)included file has changed.*`count`"):
        module["late<1>"]
    assert result(module.plain) == 2


@pytest.mark.thorough
def test_instances_share_a_variable_that_only_they_have():
    module = cf.Module("""
    template <class T> __device__ T total;
    template <int N> __global__ void add(int* out) { *out = total<int> += N; }""")
    assert [result(module[name]) for name in ("add<1>", "add<10>", "add<1>")] == [1, 11, 12]
    assert module.globals["total<int>"] == 12


@pytest.mark.parametrize(
    "variable",
    [
        "__device__ int one() { return 1; }\n__device__ int (*held)() = one;\n#define READ held()",
        "__device__ int one = 1;\n__device__ int* held = &one;\n#define READ *held",
    ],
    ids=["function", "variable"],
)
@pytest.mark.thorough
def test_an_address_inside_the_module_is_not_carried_over(variable):
    source = f"""{variable}
    __global__ void plain(int* out) {{ *out = READ; }}
    template <int N> __global__ void late(int* out) {{ *out = READ + N; }}"""
    module = cf.Module(source)
    assert result(module.plain) == 1
    with pytest.raises(
        cf.StateError, match=r"`held` cannot be carried over.*before the module's first launch"
    ):
        module["late<1>"]
    assert result(module.plain) == 1
    assert result(cf.Module(source)["late<1>"]) == 2
