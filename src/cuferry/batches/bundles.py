"""A tree in one buffer, which goes from one process to another as one piece of shared memory.

That memory has no name, so it goes with the last process that holds it, however that process ends.
"""

from __future__ import annotations

import ctypes
import io
import mmap
import os
import pickle
import sys
import weakref
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any

import numpy as np

from .. import _native
from .examining import Unpackable, examine
from .libraries import HOST, library_named

Bytes = np.ndarray[Any, np.dtype[np.uint8]]

# conda's Pythons have no `os.memfd_create`, and Python's `mmap` keeps a file open for each mapping.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
_libc.mmap.restype = ctypes.c_ssize_t
_libc.munmap.argtypes = ctypes.c_void_p, ctypes.c_size_t
_CLOSE_ON_EXEC = 1


class Bundle(Unpackable):
    """What `cf.bundle` returns. `cf.send` and `cf.prefetch` take it, and `cf.fetch` opens it on the host."""

    __slots__ = ("_batch", "_bytes", "_file")

    def __init__(self, batch: _native.Batch, contents: Bytes, file: io.FileIO | None = None) -> None:
        self._batch, self._bytes = batch, contents
        # The shared memory under the bytes, until it has been given to another process.
        self._file = file

    @property
    def nbytes(self) -> int:
        """The size of the buffer."""
        return self._batch.nbytes

    def _unpacked(self) -> Any:
        """The tree, with NumPy arrays over a copy of the buffer as its leaves."""
        numpy, copy = library_named("numpy"), self._bytes.copy()
        for item in self._batch.items():
            numpy.check(item)
        return self._batch.assemble(
            numpy.arrays(self._batch, copy.ctypes.data, copy, HOST), lambda leaf: leaf
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Bundle, (self._batch, self._bytes)

    def __repr__(self) -> str:
        return f"<cuferry.Bundle of {self._batch.count} arrays in {self.nbytes} bytes>"


def bundle(tree: Any) -> Bundle:
    """Copies the arrays of a tree into one buffer. Use it as a DataLoader's `collate_fn`: it needs no GPU."""
    if isinstance(tree, Bundle):
        return tree
    batch = _native.take_apart(tree, examine, None, None, None)
    # What a DataLoader's worker makes is for its parent, so it starts out in shared memory. Any other process
    # may keep more bundles than it can have open files.
    loading = sys.modules.get("torch.utils.data")
    file = _new_file(batch.nbytes) if loading and loading.get_worker_info() else None
    contents = _mapped(file, batch.nbytes) if file else np.empty(batch.nbytes, np.uint8)
    batch.copy_host_leaves(contents)
    batch.let_go()
    return Bundle(batch, contents, file)


class _File(io.FileIO):
    def __del__(self) -> None:
        self.close()


def _checked(result: int) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _new_file(nbytes: int) -> io.FileIO:
    file = _File(_checked(_libc.memfd_create(b"cuferry-bundle", _CLOSE_ON_EXEC)), "r+")
    file.truncate(nbytes)
    return file


def _mapped(file: io.FileIO, nbytes: int) -> Bytes:
    if not nbytes:
        return np.empty(0, np.uint8)
    # One call for all the pages costs much less than a fault for each.
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | mmap.MAP_POPULATE
    start = _checked(_libc.mmap(None, nbytes, access, flags, file.fileno(), 0))
    return np.asarray(_Mapping(start, nbytes))


class _Mapping:
    """Unmapped with the last array over it."""

    def __init__(self, start: int, nbytes: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "shape": (nbytes,),
            "typestr": "|u1",
            "data": (start, False),
        }
        weakref.finalize(self, _libc.munmap, start, nbytes).atexit = False


def _share(shared: Bundle) -> tuple[Any, ...]:
    if get_spawning_popen():  # A process that is starting would need each file to stay open until it has.
        return shared.__reduce__()
    # The containers go in the shared memory too. A pipe takes a short message whole, so a worker that is
    # killed cannot leave its reader waiting for the rest of one.
    containers = ForkingPickler.dumps(shared._batch)
    ready, shared._file = shared._file, None
    with ready or _new_file(0) as file:
        writer = io.BufferedWriter(file)
        writer.seek(shared.nbytes) if ready else writer.write(shared._bytes.data)
        writer.write(containers)
        writer.detach()
        return _receive, (DupFd(file.fileno()), shared.nbytes)


def _receive(descriptor: Any, nbytes: int) -> Bundle:
    with io.FileIO(descriptor.detach(), "r+") as file:
        file.seek(nbytes)
        return Bundle(pickle.loads(file.readall()), _mapped(file, nbytes))


ForkingPickler.register(Bundle, _share)
