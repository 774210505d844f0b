"""Work follows the stream of the library that lends an array, and its memory stays or the work is refused.

The CPU back end runs these with a stand-in for CuPy. test_streams.py has the real libraries.
"""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from values import Body, cpu_only, kernels

import cuferry as cf

pytestmark = cpu_only


class Lent:
    """Hides its owner, so that cuferry orders its work by streams alone."""

    def __init__(self, owner):
        self.owner, self.__cuda_array_interface__ = owner, owner.__cuda_array_interface__ | {"stream": None}

    def __dlpack_device__(self):
        return 2, 0


@pytest.fixture
def current(monkeypatch):
    stream = cf.Stream()
    handle = SimpleNamespace(ptr=stream.__cuda_stream__()[1])
    library = SimpleNamespace(ndarray=Lent, cuda=SimpleNamespace(get_current_stream=lambda _: handle))
    monkeypatch.setitem(sys.modules, "cupy", library)
    return stream


@pytest.mark.parametrize("hold", [lambda x: Body(x, 3), lambda x: cf.to_device(Body(x, 3))])
def test_a_launch_is_ordered_with_the_librarys_own_work(current, hold):
    owner = cf.to_device(np.float32([1]))
    body = hold(Lent(owner))
    for expected in (6, 21):  # The second launch is bound with no call into Python.
        kernels().slow_add(owner, 1, threads=1, stream=current)
        kernels().grow(body, threads=1)
        assert owner.to_host(stream=current)[0] == expected


def test_a_copy_is_made_before_the_library_writes_again(current):
    owner = cf.to_device(np.float32([1]))
    copy = cf.to_device(Lent(owner))
    kernels().add(owner, 1, threads=1, stream=current)
    current.synchronize()
    assert copy[0] == 1
