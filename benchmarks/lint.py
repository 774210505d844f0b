"""Time `cuferry lint` on one file against `nvcc -c` on the same file. Lint should be the faster.

Usage: python benchmarks/lint.py [FILE.cu ...]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cuferry.compile import discovery

CASES = Path(__file__).parent.parent / "tests/tools/lint/cases"
FILES = [
    "pairs/charges_bad.cu",
    "pairs/plate_bad.cu",
    "pairs/signal_bad.cu",
    "rules/sizes.cu",
    "rules/idioms.cu",
]
ROUNDS = 3

STAGE = """
__global__ void step_{i}(float* x, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = x[i] * {i} + 1;
}}
bool stage_{i}(std::vector<float>& x) {{
    float* d = nullptr;
    const size_t size = x.size() * sizeof(float);
    if (cudaMalloc(&d, size) != cudaSuccess) return false;
    cudaMemcpy(d, x.data(), size, cudaMemcpyHostToDevice);
    step_{i}<<<(x.size() + 255) / 256, 256>>>(d, x.size());
    cudaMemcpy(x.data(), d, size, cudaMemcpyDeviceToHost);
    return cudaFree(d) == cudaSuccess;
}}
"""


def seconds(command, statuses):
    start = time.perf_counter()
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode not in statuses:
        sys.exit(f"{command} failed:\n{run.stdout}{run.stderr}")
    return time.perf_counter() - start


def race(file, folder):
    eigen = discovery.eigen_include()
    includes = [f"-I{eigen.path}", f"-I{eigen.path.parent}"] if eigen else []
    lint = [sys.executable, "-m", "cuferry", "lint", file]
    nvcc = [*discovery.nvcc().command, "-c", "--extended-lambda", *includes, file, "-o", folder / "out.o"]
    rounds = [(seconds(lint, (0, 1)), seconds(nvcc, (0,))) for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        long = folder / "many_transfers.cu"
        long.write_text("#include <vector>\n" + "".join(STAGE.format(i=i) for i in range(150)))
        files = [Path(file) for file in sys.argv[1:]] or [*(CASES / file for file in FILES), long]
        print(
            f"Whole commands, median of {ROUNDS}; nvcc {discovery.nvcc().version}. Target: a ratio above 1.\n"
        )
        print("| File | Lines | cuferry lint | nvcc -c | Ratio |\n|---|---|---|---|---|")
        ratios = []
        for file in files:
            ours, theirs = race(file, folder)
            ratios.append(theirs / ours)
            lines = len(file.read_bytes().splitlines())
            print(f"| {file.name} | {lines} | {ours:.2f} s | {theirs:.2f} s | {ratios[-1]:.2f} |", flush=True)
    return 0 if min(ratios) > 1 else 1


if __name__ == "__main__":
    sys.exit(main())
