"""The libraries whose arrays a batch can become."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from .. import _native
from ..convert.elements import as_host_array
from ..errors import ArgumentError
from ..interop.borrowing import CPU, CUDA
from ..interop.lenders import is_instance
from ..wording import misfit
from .items import DTYPES, ITEMS, NAMES, code_and_bits

# Stands for a device's number where the memory is the host's, as it is on the CPU back end.
HOST = -1


class Library(ABC):
    name: str
    array_class: type
    dtypes: dict[int, Any]

    def check(self, item: int) -> None:
        if item not in self.dtypes:
            raise misfit(f"{self.name} has no dtype {NAMES.get(item, 'like this')}. Convert it to another.")

    def current_stream(self, ordinal: int) -> int:
        return 0

    @abstractmethod
    def arrays(self, batch: _native.Batch, start: int, keeper: Any, ordinal: int) -> list[Any]:
        """The leaves of a batch whose bytes are at `start`, in memory that lasts as long as `keeper`."""

    @abstractmethod
    def bring(self, array: Any, ordinal: int) -> Any:
        """An array that is on some device already, as one of this library on this device."""


class NumPy(Library):
    name, array_class, dtypes = "NumPy", np.ndarray, DTYPES

    def arrays(self, batch: _native.Batch, start: int, keeper: Any, ordinal: int) -> list[Any]:
        return batch.arrays(self.dtypes, start, keeper)

    def bring(self, array: Any, ordinal: int) -> Any:
        if is_instance(array, "torch", "Tensor"):
            return as_host_array(array)
        return array if isinstance(array, np.ndarray) else np.from_dlpack(array)


class PyTorch(Library):
    name = "PyTorch"

    def __init__(self) -> None:
        self._torch = torch = import_module("torch")
        self.array_class = torch.Tensor
        self.dtypes = {item: getattr(torch, name) for item, name in NAMES.items() if hasattr(torch, name)}

    def current_stream(self, ordinal: int) -> int:
        if ordinal == HOST:
            return 0
        if not self._torch.backends.cuda.is_built():
            raise ArgumentError("This PyTorch was built without CUDA. Install one that has it.")
        # This also starts PyTorch's CUDA, which making a tensor through the C interface does not.
        return int(self._torch.cuda.current_stream(ordinal).cuda_stream)

    def arrays(self, batch: _native.Batch, start: int, keeper: Any, ordinal: int) -> list[Any]:
        tensors = batch.tensors(self.array_class, start, keeper, ordinal)
        if tensors is not None:
            return tensors
        device = (CPU, 0) if ordinal == HOST else (CUDA, ordinal)
        return [
            self._torch.from_dlpack(
                _native.make_capsule(
                    0 if 0 in shape else start + offset,
                    shape,
                    strides,
                    1,
                    *code_and_bits(item),
                    *device,
                    keeper,
                    False,
                    False,
                    False,
                )
            )
            for offset, item, shape, strides in batch.leaves()
        ]

    def bring(self, array: Any, ordinal: int) -> Any:
        tensor: Any = array if isinstance(array, self.array_class) else self._wrapped(array)
        return tensor if ordinal == HOST else tensor.cuda(ordinal)

    def _wrapped(self, array: Any) -> Any:
        if not isinstance(array, np.ndarray) and not is_instance(array, "cupy", "ndarray"):
            return self._torch.from_dlpack(array)
        # A negative stride makes PyTorch abort the process, and DLPack counts strides in whole items.
        if any(stride < 0 or stride % array.itemsize for stride in array.strides):
            array = array.copy()
        if isinstance(array, np.ndarray) and array.dtype.type.__module__ == "ml_dtypes":
            bits = self._torch.from_dlpack(array.view(f"u{array.itemsize}"))
            return bits.view(self.dtypes[ITEMS[array.dtype]])
        return self._torch.from_dlpack(array)


class CuPy(Library):
    name = "CuPy"

    def __init__(self) -> None:
        self._cupy = import_module("cupy")
        self.array_class = self._cupy.ndarray
        # CuPy has bfloat16 since version 14, and none of the other types of ml_dtypes.
        others = ["bfloat16"] * (int(self._cupy.__version__.partition(".")[0]) >= 14)
        self.dtypes = {item: each for item, each in DTYPES.items() if NAMES[item] in (*vars(np), *others)}

    def current_stream(self, ordinal: int) -> int:
        return int(self._cupy.cuda.get_current_stream(ordinal).ptr)

    def arrays(self, batch: _native.Batch, start: int, keeper: Any, ordinal: int) -> list[Any]:
        cuda, arrays = self._cupy.cuda, []
        memory = cuda.UnownedMemory(start, batch.nbytes, keeper, ordinal)
        for offset, item, shape, strides in batch.leaves():
            dtype = self.dtypes[item]
            steps = None if 0 in shape else tuple(stride * dtype.itemsize for stride in strides)
            arrays.append(self.array_class(shape, dtype, cuda.MemoryPointer(memory, offset), steps))
        return arrays

    def bring(self, array: Any, ordinal: int) -> Any:
        if not isinstance(array, self.array_class):
            array = array.detach().resolve_conj().resolve_neg() if hasattr(array, "resolve_neg") else array
            array = self._cupy.from_dlpack(array) if hasattr(array, "__dlpack__") else array
        with self._cupy.cuda.Device(ordinal):
            return self._cupy.asarray(array)


_LIBRARIES: dict[str, type[Library]] = {"numpy": NumPy, "torch": PyTorch, "cupy": CuPy}


def library_for(to: Any, allowed: tuple[str, str], where: str) -> Library:
    if not isinstance(to, str) or to not in allowed:
        raise ArgumentError(f'{where}, to= is "{allowed[0]}" or "{allowed[1]}", not {to!r}.')
    try:
        return library_named(to)
    except ModuleNotFoundError as error:
        if error.name != to:
            raise
        other = allowed[allowed[0] == to]
        raise ArgumentError(f'to="{to}" needs that package. Install it, or pass to="{other}".') from None


@cache
def library_named(name: str) -> Library:
    return _LIBRARIES[name]()
