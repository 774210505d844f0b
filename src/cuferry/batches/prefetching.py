"""Sends a loader's batches ahead of the loop that uses them, from a thread and on a stream of their own."""

from __future__ import annotations

import atexit
import contextvars
import operator
import os
import sys
import threading
import traceback
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from queue import SimpleQueue
from typing import Any
from weakref import WeakKeyDictionary

from .. import _native
from ..backends.streams import Stream, stream_handle
from ..errors import ArgumentError, StateError
from ..interop.lenders import is_instance
from ..wording import found
from .bundles import Bundle
from .libraries import HOST
from .sending import Destination, Sent, reclaim

# In seconds: how often the thread asks whether the device has caught up, and how long leaving the loop waits
# for a loader that is in the middle of a batch.
_POLL, _LONGEST_WAIT = 0.0002, 10

# A DataLoader with persistent workers has one iterator, which each pass resets. So it can have one feed.
_latest: WeakKeyDictionary[Any, _Feed] = WeakKeyDictionary()


def prefetch(batches: Iterable[Any], to: str = "torch", *, depth: int = 2) -> Generator[Any, None, None]:
    """Yields `cf.send` of each batch, in one pass, while up to `depth` later ones are loaded and sent."""
    if isinstance(depth, bool) or not hasattr(depth, "__index__") or depth < 1:
        raise ArgumentError(f"depth= is the number of batches to send ahead, from 1, not {depth!r}.")
    iterable = isinstance(batches, Iterable) or hasattr(batches, "__getitem__")
    if isinstance(batches, Bundle | Mapping) or not iterable:
        raise ArgumentError(
            f"prefetch takes an iterable of batches, not {found(batches)}. Use cf.send for one."
        )
    return _prefetched(batches, Destination(to, None), operator.index(depth))


def _prefetched(batches: Iterable[Any], destination: Destination, depth: int) -> Generator[Any, None, None]:
    feed = _Feed(destination, depth)
    try:
        if is_instance(batches, "torch.utils.data", "DataLoader") and getattr(
            batches, "persistent_workers", False
        ):
            if earlier := _latest.get(batches):
                earlier.close()
            _latest[batches] = feed
        # A DataLoader's iter() forks its workers and sets a signal handler, so it stays on this thread.
        feed.start(iter(batches))
        del batches
        while feed.wait():
            yield feed.take()
    finally:
        feed.close()


def _torch_modes() -> AbstractContextManager[None]:
    """PyTorch keeps these for each thread. Entering the result gives another thread those of this one."""
    if (torch := sys.modules.get("torch")) is None:
        return nullcontext()
    inference, gradients = torch.is_inference_mode_enabled(), torch.is_grad_enabled()
    casts = {on: torch.get_autocast_dtype(on) for on in ("cpu", "cuda") if torch.is_autocast_enabled(on)}

    @contextmanager
    def modes() -> Iterator[None]:
        with torch.inference_mode(inference), torch.set_grad_enabled(gradients), ExitStack() as stack:
            for device, dtype in casts.items():
                # The cache of cast weights would outlast the loop's steps, which change them.
                stack.enter_context(torch.autocast(device, dtype, cache_enabled=False))
            yield

    return modes()


class _Feed:
    def __init__(self, destination: Destination, depth: int) -> None:
        self._destination, self._depth, self._process = destination, depth, os.getpid()
        self._stream = Stream(destination.backend.ordinal)
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()
        # One for each batch that the loop has taken: how far its work had got by then.
        self._taken: SimpleQueue[_native.Milestone | None] = SimpleQueue()
        # Batches, and last the loader's error, or None.
        self._ready: SimpleQueue[Sent | BaseException | None] = SimpleQueue()
        self._next: list[Any] = []

    def start(self, batches: Iterator[Any]) -> None:
        run, arguments = contextvars.copy_context().run, (self._run, batches, _torch_modes())
        thread = threading.Thread(target=run, args=arguments, name="cuferry-prefetch", daemon=True)
        atexit.register(self.close)
        thread.start()
        self._thread = thread

    def _run(self, batches: Iterator[Any], modes: AbstractContextManager[None]) -> None:
        try:
            with modes:
                for _ in range(self._depth):
                    self._send_next(batches, None)
                while True:
                    self._send_next(batches, self._taken.get())
        except StopIteration:
            self._ready.put(None)
        except BaseException as error:
            # A DataLoader ends its workers when its iterator goes, and the error's frames would keep that.
            traceback.clear_frames(error.__traceback__)
            self._ready.put(error)
        del batches

    def _send_next(self, batches: Iterator[Any], milestone: _native.Milestone | None) -> None:
        if self._closed.is_set():
            raise StopIteration
        tree = next(batches)
        # A loop that never waits for the device would otherwise queue work on more and more batches.
        while milestone and not milestone.passed() and not self._closed.wait(_POLL):
            pass
        if self._closed.is_set():
            raise StopIteration
        destination, stream = self._destination, stream_handle(self._stream)
        sent = destination.upload(tree, stream)
        if sent.batch.has_residents:
            # The loader made those on this thread's stream, which the loop knows nothing of.
            sent.block.export(made_on := destination.current_stream())
            sent = sent._replace(made_on=made_on)
        self._ready.put(sent)

    def wait(self) -> bool:
        """Tells whether there is another batch, or raises the loader's error."""
        if os.getpid() != self._process:
            raise StateError("This prefetch was started before the process forked. Start another.")
        if self._closed.is_set():
            raise StateError("A later pass over this loader has taken its persistent workers. Start another.")
        # No variable may hold the error, or its traceback would keep the loader's workers in a cycle.
        self._next.append(self._ready.get())
        if isinstance(self._next[0], BaseException):
            raise self._next.pop()
        return self._next[0] is not None

    def take(self) -> Any:
        destination = self._destination
        stream = destination.current_stream()
        reclaim(destination.backend, stream, least_bytes=0)
        on_gpu = destination.ordinal != HOST
        self._taken.put(_native.Milestone(destination.backend.device, stream) if on_gpu else None)
        return destination.hand_over(self._next.pop(), stream)

    def close(self) -> None:
        atexit.unregister(self.close)
        if os.getpid() != self._process or self._closed.is_set():
            return
        self._closed.set()
        self._taken.put(None)
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(_LONGEST_WAIT)
        self._next.clear()
        while not self._ready.empty():
            self._ready.get()
