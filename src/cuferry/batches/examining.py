"""What the walk over a tree asks about each object that it does not know."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .. import _native
from ..errors import Error
from ..interop.borrowing import CPU, CUDA, CUDA_HOST, Exporter, extent_of, is_device_array
from ..interop.lenders import is_instance
from ..types.tree import Scalar
from ..wording import MASKED, misfit
from .containers import is_container, opened, opened_packed_sequence
from .items import ITEMS, number_of
from .libraries import HOST, Library

# The first item of each answer. _native.pyi says what follows it.
UNTOUCHED, RESIDENT, OPENED, ARRAY, REPLACED = range(5)


class Unpackable:
    """Base of Bundle."""

    __slots__ = ()

    def _unpacked(self) -> Any:
        raise NotImplementedError


def examine(value: Any, home: Library | None = None) -> tuple[Any, ...]:
    """`home` is the library that the tree comes down to, or None if it goes up."""
    if is_container(type(value)):
        packed = not home and is_instance(value, "torch.nn.utils.rnn", "PackedSequence")
        return OPENED, *(opened_packed_sequence if packed else opened)(value)
    if isinstance(value, np.ndarray):
        return (UNTOUCHED,) if home and home.array_class is np.ndarray else _numpy(value)
    if is_instance(value, "torch", "Tensor"):
        return _tensor(value, home)
    if isinstance(value, Unpackable):
        return REPLACED, value._unpacked()
    if isinstance(value, _native.Handle | Exporter):
        return _own(value, home)
    if is_instance(value, "cupy", "ndarray"):
        return _described(value, value.data.ptr, value.device.id) if home else (RESIDENT,)
    if is_device_array(value):
        return _foreign(value) if home else (RESIDENT,)
    if all(hasattr(type(value), name) for name in ("__dlpack__", "__array__", "shape")):
        return REPLACED, np.asarray(value)
    return (UNTOUCHED,)


def _item_of(dtype: np.dtype[Any]) -> int:
    if dtype not in ITEMS:
        raise misfit(
            f"an array of {dtype} cannot be part of a batch. "
            "Convert it to plain numbers, or with .tolist() to a list, which stays on the host."
        )
    return ITEMS[dtype]


def _described(array: Any, start: int, ordinal: int) -> tuple[Any, ...]:
    return ARRAY, start, _item_of(array.dtype), (*array.shape, *array.strides), ordinal


def _numpy(array: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    if is_instance(array, "numpy.ma", "MaskedArray"):
        raise misfit(MASKED)
    if not array.dtype.isnative:
        return REPLACED, array.astype(array.dtype.newbyteorder("="))
    return _described(array, array.ctypes.data, HOST)


def _tensor(tensor: Any, home: Library | None) -> tuple[Any, ...]:
    """One that the C interface would not give, or any of a PyTorch that lacks that."""
    torch = sys.modules["torch"]
    if tensor.is_cuda and not home:
        return (RESIDENT,)
    if tensor.is_cpu and home and home.array_class is torch.Tensor:
        return (UNTOUCHED,)
    if tensor.is_nested:
        raise misfit("a nested tensor cannot be part of a batch. Give its rows, from .unbind().")
    if tensor.layout != torch.strided:
        raise misfit(
            f"a tensor of {tensor.layout} cannot be part of a batch. Give its parts, or .to_dense()."
        )
    if tensor.is_quantized:
        raise misfit("a quantized tensor cannot be part of a batch. Give .int_repr(), or .dequantize().")
    if tensor.is_conj() or tensor.is_neg():
        return REPLACED, tensor.detach().resolve_conj().resolve_neg()
    stands_in = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if stands_in or tensor.is_meta or not _has_memory(tensor):
        raise misfit(f"this {type(tensor).__name__} has no memory of its own. Give an ordinary tensor.")
    try:
        capsule = torch.utils.dlpack.to_dlpack(tensor.detach())
    except (BufferError, RuntimeError):
        raise misfit(f"DLPack cannot describe a tensor of {tensor.dtype}. View it as integers.") from None
    start, shape, _, code, bits, device, ordinal, _ = _native.describe_capsule(capsule)
    if code < 0 or device not in (CPU, CUDA, CUDA_HOST):
        raise misfit(f"a tensor of {tensor.dtype} on {tensor.device} cannot be part of a batch. Convert it.")
    if bits == 8 and str(tensor.dtype).rpartition("int")[2] in tuple("1234567"):
        raise misfit(f"DLPack would take a tensor of {tensor.dtype} for bytes. Give .view(torch.uint8).")
    strides = (stride * tensor.element_size() for stride in tensor.stride())
    return ARRAY, start, number_of(code, bits), (*shape, *strides), ordinal if device == CUDA else HOST


def _has_memory(tensor: Any) -> bool:
    try:
        return bool(tensor.data_ptr() or not tensor.numel())
    except RuntimeError:  # Those inside torch.vmap and torch.func.grad have no storage.
        return False


def _own(value: Any, home: Library | None) -> tuple[Any, ...]:
    """A DeviceValue is a leaf if it is an array of numbers. A Mirror is none."""
    if isinstance(value, Exporter):
        return (UNTOUCHED,)
    value._block.check_open()
    try:
        is_array = isinstance(value._extent().items().element, Scalar)
    except Error:
        is_array = False
    if not is_array:
        return (UNTOUCHED,)
    return (REPLACED, np.asarray(value.to_host())) if home else (RESIDENT,)


def _foreign(array: Any) -> tuple[Any, ...]:
    """It is ready in the order of the legacy stream."""
    items = extent_of(array, 0).items()
    numbers = (*items.shape, *items.strides)
    return ARRAY, items.start, _item_of(items.element.dtype()), numbers, items.block.ordinal, items
