"""The two back ends, behind one interface: a real GPU, and a stand-in that runs kernels on the CPU."""

from .interface import Backend, Library
from .resources import Stats, release_memory, set_threads, stats, synchronize
from .selection import backend, current, describe
from .streams import Stream, stream_handle

__all__ = [
    "Backend",
    "Library",
    "Stats",
    "Stream",
    "backend",
    "current",
    "describe",
    "release_memory",
    "set_threads",
    "stats",
    "stream_handle",
    "synchronize",
]
