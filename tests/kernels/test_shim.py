"""What kernels compute. On a GPU the same expectations show that the shim follows CUDA."""

import ctypes
import math
import statistics
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import cuferry as cf

EXPRESSIONS = {
    "abs(-0.75f)": 0.75,
    "sizeof(sqrt(2.0f))": 4,
    "min(-1, 2u)": 2,
    "max(1.5f, 0.25)": 1.5,
    "min(size_t(7), size_t(3))": 3,
    "rsqrtf(4)": 0.5,
    "rcbrt(8.0)": 0.5,
    "sinpi(3.0) == 0 && cospif(0.5f) == 0": 1,
    "sinpi(-1.25)": math.sqrt(0.5),
    "cospi(2.75)": -math.sqrt(0.5),
    "erf(erfinv(0.3))": 0.3,
    "erf(erfinv(-0.999))": -0.999,
    "normcdf(1.0)": statistics.NormalDist().cdf(1),
    "normcdfinv(1e-12)": statistics.NormalDist().inv_cdf(1e-12),
    "norm3df(2, 3, 6)": 7,
    "__expf(1)": math.e,
    "__powf(2, 3)": 8,
    "__saturatef(1.5f)": 1,
    "__float2int_rn(2.5f)": 2,
    "__float2int_rd(-2.5f)": -3,
    "__float2int_rz(1e20f * one)": 2**31 - 1,
    "__float2uint_rz(-4.0f * one)": 0,
    "__float_as_int(1.0f)": 0x3F800000,
    "__hiloint2double(0x40080000, 0)": 3,
    "__popc(0xf0f0) + __clz(0) + __ffs(8)": 8 + 32 + 4,
    "__brev(0x60000000)": 6,
    "__byte_perm(0x33221100, 0x77665544, 0x0061)": 0x6611,
    "__funnelshift_l(0x80000000, 1, 1)": 3,
    "__umulhi(1u << 31, 6)": 3,
    "__mul24(-3, 5)": -15,
    "alignof(float4) + alignof(float3) + alignof(short2) + sizeof(uchar3)": 16 + 4 + 4 + 3,
    "make_int3(1, 2, 3).z": 3,
    "abs(cuferry::complex<float>(3, 4))": 5,
    "(cuferry::complex<double>(1e200, 1e200) / cuferry::complex<double>(0, 1e200)).imag()": -1,
    "(2 * cuferry::complex<float>(1, 2) * cuferry::complex<float>(3, 4) - 1).real()": -11,
    "sqrt(cuferry::complex<double>(-4, 0)).imag()": 2,
    "log(exp(cuferry::polar(1.0, 0.5))).imag()": math.sin(0.5),
    "__half2float(__hfma(__float2half(1.5f), __float2half(2), __float2half(0.25f)))": 3.25,
}

SOURCE = (
    "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n__global__ void evaluate(double* out, float one) {\n"
    + "".join(f"    out[{i}] = {expression};\n" for i, expression in enumerate(EXPRESSIONS))
    + """}

__global__ void indices(unsigned* out) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
    out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] += z * 10000 + y * 100 + x + 1;
}

__global__ void __launch_bounds__(64) transpose(const float* __restrict__ in, float* __restrict__ out) {
    __shared__ float tile[8][8];
    tile[threadIdx.y][threadIdx.x] = __ldg(&in[blockIdx.x * 64 + threadIdx.y * 8 + threadIdx.x]);
    __syncthreads();
    out[blockIdx.x * 64 + threadIdx.y * 8 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

namespace scans {
__global__ void scan(int* values) {
    extern __shared__ int sums[];
    extern __shared__ unsigned same_memory[];
    unsigned t = threadIdx.x;
    sums[t] = values[blockIdx.x * blockDim.x + t];
    for (unsigned step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        int before = t >= step ? sums[t - step] : 0;
        __syncthreads();
        sums[t] += before;
    }
    __syncthreads();
    values[blockIdx.x * blockDim.x + t] = same_memory[t];
}
}

__global__ void votes(int* out) {
    int t = threadIdx.x;
    int count = __syncthreads_count(t % 3 == 0), all = __syncthreads_and(t < 99);
    int any = __syncthreads_or(t == 99);
    if (t == 50) out[0] = count, out[1] = all, out[2] = any;
}

__global__ void lanes(long long* out) {
    int t = threadIdx.x;
    out += t * 8;
    out[0] = __shfl_sync(~0u, t, 3, 8);
    out[1] = __shfl_up_sync(~0u, t, 2, 16);
    out[2] = __shfl_down_sync(~0u, double(t), 5);
    out[3] = __shfl_xor_sync(~0u, t, 9);
    out[4] = __ballot_sync(~0u, t < 40);
    out[5] = __match_any_sync(~0u, t / 4);
    out[6] = __any_sync(~0u, t == 33) + 2 * __all_sync(~0u, t < 33);
    if (t % 2) out[7] = __shfl_sync(0xaaaaaaaa, t, 31);
    else out[7] = __shfl_sync(0x55555555, t, 0);
}

__global__ void atomics(int* whole, float* real, unsigned* wrapped) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(whole, t), atomicMin(whole + 1, -t), atomicOr(whole + 2, 1 << t % 5);
    if (atomicCAS(whole + 3, 0, 7) == 0) atomicAdd(whole + 4, 1);
    atomicAdd(real, 0.5f), atomicInc(wrapped, 6);
}

__global__ void narrow(const float* in, __half* halves, __nv_bfloat16* bfloats, float* back) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    halves[i] = __float2half(in[i]), bfloats[i] = __float2bfloat16(in[i]);
    back[2 * i] = __half2float(halves[i]), back[2 * i + 1] = __bfloat162float(bfloats[i]);
}

__global__ void greet(int n) { printf("thread %d of %d\\n", threadIdx.x, n); }
"""
)

only_cpu = pytest.mark.skipif(cf.backend() != "cpu", reason="about the CPU back end")


@pytest.fixture(scope="module")
def module():
    return cf.Module(SOURCE)


def test_functions_and_intrinsics(module):
    out = cf.zeros(cf.f64, len(EXPRESSIONS))
    module.evaluate(out, 1.0, grid=1, block=1)
    assert dict(zip(EXPRESSIONS, out.to_host(), strict=True)) == pytest.approx(EXPRESSIONS, rel=1e-6)


def test_every_thread_of_three_dimensions_runs_once(module):
    out = cf.zeros(cf.u32, 6 * 12 * 10)
    module.indices(out, grid=(2, 3, 2), block=(5, 4, 3))
    z, y, x = np.indices((6, 12, 10))
    np.testing.assert_array_equal(out.to_host(), (z * 10000 + y * 100 + x + 1).ravel())


def test_static_shared(module):
    tiles = np.arange(3 * 64, dtype=np.float32)
    out = cf.zeros(cf.f32, tiles.size)
    module.transpose(cf.to_device(tiles), out, grid=3, block=(8, 8))
    np.testing.assert_array_equal(out.to_host(), tiles.reshape(3, 8, 8).transpose(0, 2, 1).ravel())


@pytest.mark.parametrize("block", [1, 33, 1024])
def test_dynamic_shared(module, block):
    values = np.random.default_rng(0).integers(0, 100, 3 * block, dtype=np.int32)
    device = cf.to_device(values)
    module.scan(device, grid=3, block=block, shared=4 * block)
    np.testing.assert_array_equal(device.to_host(), values.reshape(3, block).cumsum(axis=1).ravel())


def test_barrier_votes(module):
    out = cf.zeros(cf.i32, 3)
    module.votes(out, grid=2, block=100)
    assert out.to_host().tolist() == [34, 0, 1]


def test_warp_operations(module):
    out = cf.zeros(cf.i64, 64 * 8)
    module.lanes(out, grid=1, block=64)
    expected = [
        [
            t // 8 * 8 + 3,
            t - 2 if t % 16 >= 2 else t,
            t + 5 if t % 32 < 27 else t,
            t ^ 9,
            0xFFFFFFFF if t < 32 else 0xFF,
            0xF << (t % 32 // 4 * 4),
            2 if t < 32 else 1,
            t // 32 * 32 + (31 if t % 2 else 0),
        ]
        for t in range(64)
    ]
    assert out.to_host().reshape(64, 8).tolist() == expected


def test_atomics(module):
    whole, real, wrapped = cf.zeros(cf.i32, 5), cf.zeros(cf.f32, 1), cf.zeros(cf.u32, 1)
    module.atomics(whole, real, wrapped, grid=4, block=50)
    assert whole.to_host().tolist() == [sum(range(200)), -199, 31, 7, 1]
    assert (real.to_host()[0], wrapped.to_host()[0]) == (100, 200 % 7)


def test_sixteen_bit_floats_round_as_numpy_does(module):
    random = np.random.default_rng(0)
    edges = [0.0, -0.0, np.inf, 65504, 65519.9, 65520, 2**-24, 2**-25, 1 + 2**-11, 1 + 2**-8, 3.4e38, 1e-40]
    spread = random.standard_normal(4096 - len(edges)) * 2.0 ** random.integers(-30, 20, 4096 - len(edges))
    values = np.concatenate([edges, spread]).astype(np.float32)
    halves, bfloats, back = cf.zeros(cf.f16, 4096), cf.zeros(cf.bf16, 4096), cf.zeros(cf.f32, 8192)
    module.narrow(cf.to_device(values), halves, bfloats, back, grid=16, block=256)
    for column, (device, dtype) in enumerate([(halves, np.float16), (bfloats, ml_dtypes.bfloat16)]):
        with np.errstate(over="ignore"):
            expected = values.astype(dtype)
        assert device.to_host().tobytes() == expected.tobytes()
        np.testing.assert_array_equal(back.to_host()[column::2], expected.astype(np.float32))


def test_printf(module, capfd):
    module.greet(2, grid=1, block=2)
    cf.synchronize()
    ctypes.CDLL(None).fflush(None)
    assert sorted(capfd.readouterr().out.splitlines()) == ["thread 0 of 2", "thread 1 of 2"]


def test_modules_do_not_share_a_template_kernels_variables():
    source = """
    template <int N> __device__ int calls;
    template <int N> __global__ void count(int* out) { *out = ++calls<N>; }
    template __global__ void count<1>(int*);"""
    out = cf.zeros(cf.i32, 1)
    for _ in range(2):
        cf.Module(source)["count<1>"](out, grid=1, block=1)
        assert out.to_host()[0] == 1


FAULTS = """
import sys, cuferry as cf
module = cf.Module('''
#include <cooperative_groups.h>
__device__ int deep(int n) { volatile int pad[999]; pad[n % 999] = n; return deep(n + 1) + pad[5]; }
__global__ void wild(int n) { __syncthreads(); *reinterpret_cast<volatile int*>(size_t(n) + 8) = 1; }
__global__ void overflow(int n) { printf("%d", deep(n)); }
__global__ void asserts(int n) { assert(n > 0); }
__global__ void traps(int) { __trap(); }
__global__ void divides(int n) { printf("%d", 7 / n); }
__global__ void deadlocks(int) { if (threadIdx.x) __syncthreads(); else __syncwarp(); }
__global__ void uncooperative(int) { cooperative_groups::this_grid().sync(); }
''')
try:
    module[sys.argv[1]](0, grid=2, block=64)
    cf.synchronize()
except cf.KernelFault:
    print("caught")
"""


@only_cpu
@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        ("wild", "illegal memory access"),
        ("overflow", "illegal memory access"),
        ("asserts", "Assertion `n > 0' failed"),
        ("traps", "__trap"),
        ("divides", "division by zero"),
        ("deadlocks", "deadlock"),
        ("uncooperative", "grid.sync() needs a launch with the option `cooperative`"),
    ],
)
def test_a_fault_is_an_error_and_not_a_crash(kernel, reason):
    done = subprocess.run([sys.executable, "-c", FAULTS, kernel], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "caught\n"), done.stderr
    assert reason in done.stderr


@only_cpu
@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("#include <mma.h>", "mma.h"),
        ("__global__ void a() {}\n__global__ void b() { a<<<1, 1>>>(); }", "<<<"),
        ('__global__ void k(int* p) { asm("mov.u32 %0, %%laneid;" : "=r"(*p)); }', "inline PTX"),
        ("__global__ void k(float* p) { *p = __fadd_rz(1, 2); }", "__fadd_rz"),
    ],
)
def test_refuses_what_it_cannot_run(source, named):
    with pytest.raises(cf.CompileError, match="CPU back end") as caught:
        cf.Module(source)
    assert named in str(caught.value)
