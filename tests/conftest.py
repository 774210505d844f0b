import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import cuferry as cf

# Even when seeded, Hypothesis draws on the constants of whichever modules have been imported.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("search", settings.get_profile("seeded"), derandomize=False, print_blob=True)
settings.load_profile("seeded")


def pytest_collection_finish():
    """What has been imported lasts the whole run, and each full collection would go through it again."""
    gc.freeze()


def pytest_runtest_setup(item):
    """Skip GPU tests without a GPU, unless the run asked for one."""
    if item.get_closest_marker("gpu") and os.environ.get("CUFERRY_BACKEND") != "cuda":
        pytest.skip("needs a GPU: run `make test-gpu`")


@pytest.fixture(scope="session")
def stall_torch():
    """Keeps PyTorch's current stream busy for some milliseconds, unknown to cuferry."""
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    source = Path(__file__).with_name("stall.h").read_text()
    kernel = cupy.RawKernel(source + 'extern "C" __global__ void busy(long long n) { stall(n); }', "busy")

    def stall(milliseconds):
        with cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):
            kernel((1,), (1,), (milliseconds,))

    stall(0)
    return stall


@pytest.fixture(autouse=True, scope="module")
def earlier_fixtures_are_gone():
    gc.collect()


@pytest.fixture(autouse=True)
def nothing_leaks():
    """Fails a test that leaves an allocation behind, so that no garbage upsets the counts of the next."""
    before = cf.stats().allocations
    yield
    if cf.stats().allocations > before:
        gc.collect()
        cf.synchronize()
    assert cf.stats().allocations <= before
