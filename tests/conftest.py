import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    """Skip GPU tests without a GPU, unless the run asked for one."""
    if item.get_closest_marker("gpu") and os.environ.get("CUFERRY_BACKEND") != "cuda":
        pytest.skip("needs a GPU: run `make test-gpu`")
