"""Waiting for devices, and the threads and memory that cuferry holds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .. import _native
from ..errors import ArgumentError
from .selection import current, opened
from .streams import stream_handle


@dataclass(frozen=True)
class Stats:
    """Transfers so far, and the memory held now, over all devices."""

    uploads: int = 0
    uploaded_bytes: int = 0
    downloads: int = 0
    downloaded_bytes: int = 0
    allocations: int = 0
    allocated_bytes: int = 0
    staging_bytes: int = 0


def stats() -> Stats:
    """Counts of the transfers so far, and of the memory that values and the staging ring hold now."""
    return Stats(*map(sum, zip(*(backend.device.counts() for backend in opened()), strict=True)))


def synchronize(stream: Any = None) -> None:
    """Waits for all work on the devices that cuferry has used, or for that on one stream."""
    if stream is not None:
        return current().device.synchronize(stream_handle(stream))
    for backend in opened() or [current()]:
        backend.synchronize()


def release_memory() -> None:
    """Waits for all work, then returns the device, pinned and host memory that cuferry keeps for reuse."""
    for backend in opened():
        backend.device.trim()
    _native.release_spares()


def set_threads(threads: int | None) -> int:
    """Sets the threads that one transfer may use, and returns the old number. None restores the default."""
    if threads is not None and (type(threads) is not int or not 1 <= threads <= 256):
        raise ArgumentError(f"set_threads takes a number from 1 to 256, or None, not {threads!r}.")
    before = _native.threads()
    _native.set_threads(threads or 0)
    return before
