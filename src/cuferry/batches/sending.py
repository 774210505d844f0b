"""Sends a tree of arrays to a device in one transfer."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from .. import _native
from ..backends import selection
from ..backends.interface import Backend
from ..backends.streams import stream_handle
from ..interop.lenders import is_instance
from .bundles import Bundle
from .examining import examine
from .libraries import HOST, library_for

# `send` lets this much of the dropped batches gather before it has them freed, which takes several calls.
_WORTH_FREEING = 4 << 20


class Sent(NamedTuple):
    """A batch whose bytes are on their way into `block`."""

    batch: _native.Batch
    block: _native.Block
    # The stream on which another thread made the arrays that were on a device already.
    made_on: int | None = None


class Destination:
    """A library on a device."""

    def __init__(self, to: str, device: Any) -> None:
        if isinstance(device, str) and (named := re.fullmatch(r"cuda(?::(\d+))?", device)):
            device = named[1] and int(named[1])
        elif str(device) == "cpu" == selection.backend():
            device = None
        self.backend = backend = selection.current(device)
        if backend.name == "cuda":
            self.library, self.ordinal = library_for(to, ("torch", "cupy"), "On a GPU"), backend.ordinal
        else:
            self.library, self.ordinal = library_for(to, ("torch", "numpy"), "On the CPU back end"), HOST

    def current_stream(self) -> int:
        return self.library.current_stream(self.ordinal)

    def upload(self, tree: Any, stream: int) -> Sent:
        """Returns once the leaves have been read."""
        device = self.backend.device
        if isinstance(tree, Bundle):
            for item in tree._batch.items():
                self.library.check(item)
            block = _native.Block.allocate(device, 0, tree.nbytes, stream, False)
            block.write(block.start, tree._bytes, stream)
            return Sent(tree._batch, block)
        batch = _native.take_apart(tree, examine, self.library.check, None, stand_in())
        block = _native.Block.allocate(device, 0, batch.nbytes, stream, False)
        batch.upload(block, stream)
        batch.let_go()
        return Sent(batch, block)

    def hand_over(self, sent: Sent, stream: int) -> Any:
        """The tree, for use on `stream`."""
        batch, block, made_on = sent

        def bring(array: Any) -> Any:
            if made_on not in (None, stream):
                _record_use(array)
            return self.library.bring(array, self.ordinal)

        block.wait() if self.ordinal == HOST else block.export(stream)
        arrays = self.library.arrays(batch, block.start, block, self.ordinal)
        tree = batch.assemble(arrays, bring)
        if batch.has_residents and stream != (theirs := self.current_stream()):
            self.backend.device.join(stream, theirs)
        return tree


def _record_use(array: Any) -> None:
    """PyTorch reuses a dropped tensor's memory at once on the stream that made it, unless told of others."""
    if is_instance(array, "torch", "Tensor") and array.is_cuda:
        # It has no such record for sparse tensors and some subclasses, nor for memory that is not its own.
        with suppress(RuntimeError, TypeError):
            array.record_stream(sys.modules["torch"].cuda.current_stream(array.device))


def stand_in() -> _native.Device | None:
    """The CPU back end's device. Its arrays say that they are on the host, so it is asked about each."""
    return selection.current().device if selection.backend() == "cpu" else None


def reclaim(backend: Backend, stream: int, least_bytes: int = _WORTH_FREEING) -> None:
    """Has dropped batches freed after the work that may use them, on whichever stream. Nothing waits."""
    _native.reclaim(backend.device, stream, backend.record_context, least_bytes)


@cache
def upload_stream(backend: Backend) -> int:
    """Copies on it wait for no kernel."""
    return backend.device.create_stream()


def send(tree: Any, to: str = "torch", *, device: Any = None, stream: Any = None) -> Any:
    """The same tree, with each array now one of the library `to` on a device. It takes one transfer.

    The results are ready in the order of `stream`, which by default is that library's current one.
    """
    destination = Destination(to, device)
    current = destination.current_stream()
    handle = current if stream is None else stream_handle(stream)
    reclaim(destination.backend, handle)
    return destination.hand_over(destination.upload(tree, upload_stream(destination.backend)), handle)
