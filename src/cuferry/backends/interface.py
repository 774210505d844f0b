"""What a back end provides. Memory, copies and streams go through the native engine, which both share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Literal, Protocol

from .. import _native


class Library(Protocol):
    """Loaded code."""

    def function(self, symbol: str) -> int: ...

    def variable(self, symbol: str, size: int) -> int: ...

    def writable(self, symbol: str, size: int) -> int | None:
        """The address of any variable, even inside a function. None if it can never change."""


class Backend(ABC):
    """One device."""

    name: Literal["cuda", "cpu"]
    arch: str
    # The address of cuCtxRecordEvent, which drivers have since CUDA 12.5, or 0.
    record_context = 0
    # Whether it has code whose output or errors only a wait brings out. The process then waits as it exits.
    may_report = False

    def __init__(self, device: _native.Device) -> None:
        self.device = device
        self.ordinal = device.ordinal

    @abstractmethod
    def load(self, image: bytes) -> Library:
        """Loads code for the rest of the process, since captured graphs may still call it."""

    @abstractmethod
    def prepare(self, function: int, parameter_sizes: list[int], shared: int) -> tuple[int, int, int]:
        """A handle to launch, its most threads a block, and its most dynamic shared memory.

        That is at least `shared` if the device has so much.
        """

    def synchronize(self) -> None:
        self.device.synchronize()

    def block_at(self, address: int, nbytes: int) -> _native.Block:
        """Memory that lasts as long as the process, such as a module's variable."""
        return _native.Block.adopt(self.device, address, nbytes, self, 0)

    def copy(self, to: int, source: int, nbytes: int) -> None:
        self.block_at(to, nbytes).copy(
            to, nbytes, self.block_at(source, nbytes), source, nbytes, nbytes, 1, 0
        )
