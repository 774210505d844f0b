"""Streams: cuferry's own, and those of other libraries."""

from __future__ import annotations

import weakref
from typing import Any

from ..errors import ArgumentError
from .selection import current


class Stream:
    """A queue of work that does not wait for the default stream. Other libraries' streams serve as well."""

    def __init__(self, device: Any = None) -> None:
        self._device = current(device).device
        self._handle = self._device.create_stream()
        weakref.finalize(self, self._device.destroy_stream, self._handle).atexit = False

    def synchronize(self) -> None:
        """Waits for the work on this stream."""
        self._device.synchronize(self._handle)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle

    def __reduce__(self) -> Any:
        raise ArgumentError("A stream cannot be copied or pickled. Make another with cf.Stream().")

    def __repr__(self) -> str:
        return f"<cuferry.Stream {self._handle:#x} on device {self._device.ordinal}>"


def stream_handle(stream: Any) -> int:
    """The driver's handle. 0 is the legacy default stream."""
    if stream is None:
        return 0
    protocol = getattr(stream, "__cuda_stream__", None)
    if protocol is not None:
        return int((protocol() if callable(protocol) else protocol)[1])
    if type(stream) is int and 0 <= stream < 2**64:
        return stream
    # Versions of PyTorch, CuPy and Numba from before the protocol, and the driver's own bindings.
    if "stream" in type(stream).__name__.lower():
        for name in ("cuda_stream", "ptr", "handle"):
            if hasattr(stream, name):
                handle = getattr(stream, name)
                return int(getattr(handle, "value", handle) or 0)
        if hasattr(stream, "getPtr"):
            return int(stream)
    raise ArgumentError(
        "stream= takes a cf.Stream, a stream of CuPy, PyTorch, Numba or cuda.core, or its handle, "
        f"not {stream!r}."
    )
