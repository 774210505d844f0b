"""What cuferry costs besides the time of a transfer: memory, idle threads and starting up."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

from flat import buffers
from harness import GIB, row, synchronize

import cuferry as cf

IMPORT = """
import time, numpy
start = time.perf_counter()
import cuferry as cf
imported = time.perf_counter()
cf.struct, cf.to_device
print([imported - start, time.perf_counter() - imported])
"""
# In a process of its own, so that no memory kept from an earlier transfer hides what this one takes.
MEMORY = """
import numpy, cuferry as cf

def kibibytes(key):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(key))

source = numpy.ones(2**30, "u1")
rows = list(source[: 100_000 * ({length} + 64)].reshape(100_000, -1)[:, :{length}])
cf.to_device(source).close()  # It starts the threads.
cf.to_device(rows[:2]).close()
cf.synchronize()
before = 1024 * kibibytes("VmRSS") - cf.stats().staging_bytes
value = cf.to_device(rows)
cf.synchronize()
print((1024 * kibibytes("VmHWM") - cf.stats().staging_bytes - before) / len(rows))
"""
START = """
import sys, time, numpy, cuferry as cf
from cuda.bindings import nvrtc

compiles, compile = [], nvrtc.nvrtcCompileProgram
nvrtc.nvrtcCompileProgram = lambda *arguments: compiles.append(1) or compile(*arguments)
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and compiles.append(1))

start = time.perf_counter()
value = cf.to_device(numpy.ones(1024, "f4"))
cf.synchronize()
uploaded = time.perf_counter()
compiles.clear()
cf.Module("__global__ void twice(float* x) { x[threadIdx.x] *= 2; }").twice(value, grid=1, block=1024)
assert (value.to_host() == 2).all()
print([uploaded - start, time.perf_counter() - uploaded, len(compiles)])
"""


def in_new_process(script, **environment):
    command = [sys.executable, "-c", script]
    return json.loads(subprocess.check_output(command, env=os.environ | environment, timeout=60))


@row("memory", "host memory beyond the source and the staging ring, for 100,000 rows")
def memory(report):
    for length in (256, 10_240):
        growth = in_new_process(MEMORY.format(length=length))
        report.figure(f"bytes for each row of {length:,} bytes", growth, at_most=256)


@row("idle", "threads after a transfer")
def idle(report):
    cf.to_device(buffers(GIB)[0]).close()
    synchronize()
    time.sleep(0.05)
    start = time.process_time()
    time.sleep(0.5)
    report.figure("% of one core", 100 * (time.process_time() - start) / 0.5, at_most=2)


@row("import", "import cuferry, after NumPy", gpu=False)
def import_time(report):
    imports, first_uses = zip(*(in_new_process(IMPORT) for _ in range(3)), strict=True)
    report.figure("ms to import", 1e3 * statistics.median(imports), at_most=50)
    report.figure("ms more to load cf.struct and cf.to_device", 1e3 * statistics.median(first_uses))


@row("start", "a new process: its first transfer, and a Module before and after it is cached", gpu=False)
def start(report):
    with tempfile.TemporaryDirectory() as cache:
        cold, cached = (in_new_process(START, CUFERRY_CACHE_DIR=cache) for _ in range(2))
    report.figure("ms for the first transfer, which starts the driver", 1e3 * cached[0])
    report.figure("ms to compile and launch a Module", 1e3 * cold[1])
    report.figure("ms to load and launch it from the cache", 1e3 * cached[1])
    report.figure("compiler runs with an empty cache", cold[2], at_least=1)
    report.figure("compiler runs with a full one", cached[2], at_most=0)
