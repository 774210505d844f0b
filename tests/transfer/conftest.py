import gc

import pytest

import cuferry as cf


@pytest.fixture(autouse=True)
def nothing_leaks():
    """Fails a test that leaves an allocation behind."""
    before = cf.stats().allocations
    yield
    if cf.stats().allocations > before:
        gc.collect()
        cf.synchronize()
    assert cf.stats().allocations <= before
