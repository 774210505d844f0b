"""Device arrays of other libraries, and of cuferry, as memory to point to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _native
from ..backends import selection
from ..backends.interface import Backend
from ..errors import ArgumentError, DeclarationError
from ..types.declare.dtypes import type_of
from ..types.kinds.scalar import SCALARS
from ..types.tree import Family, Type
from ..wording import found
from .extent import Extent, dense_strides
from .lenders import Lender, lender_of, torch_stream

# DLPack's codes for types and devices.
KINDS: dict[int, Family] = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2


class Exporter:
    """Base of Mirror, which must hear of every use and so cannot be borrowed."""

    __slots__ = ()


def is_device_array(value: Any) -> bool:
    if isinstance(value, _native.Handle | Exporter):
        return True
    if isinstance(value, np.ndarray | type):
        return False
    if hasattr(type(value), "is_cuda") and hasattr(type(value), "__dlpack__"):
        return bool(value.is_cuda)
    # Asking for the attribute would run it, which may wait for a stream.
    if hasattr(type(value), "__dlpack_device__") and not hasattr(type(value), "to_pylist"):
        try:
            return int(value.__dlpack_device__()[0]) in (CUDA, CUDA_MANAGED)
        except (BufferError, TypeError, RuntimeError):
            pass
    if not hasattr(type(value), "__getattr__"):
        return hasattr(value, "__cuda_array_interface__")
    # A proxy passes the question on, but a configuration object may answer to any name, or raise KeyError.
    try:
        return isinstance(value.__cuda_array_interface__, Mapping)
    except (AttributeError, KeyError):
        return False


def extent_of(value: Any, stream: int) -> Extent:
    """The memory of a device array, ready in the order of `stream`, and held until the work on it ends."""
    if isinstance(value, _native.Handle):
        own: Extent = value._extent()  # type: ignore[attr-defined]
        return own
    if hasattr(value, "is_conj") and (value.is_conj() or value.is_neg()):
        raise ArgumentError(
            "the tensor's memory holds its conjugate or negative. Call .resolve_conj().resolve_neg()."
        )
    lender = lender_of(value)
    if stream in (0, PER_THREAD_STREAM):
        # Producers do not all know the per-thread stream. The block passes the order on to any stream.
        stream = lender.current_stream(value.__dlpack_device__()[1]) if lender.current_stream else 0
    capsule = _capsule(lender.array, stream) if hasattr(value, "__dlpack__") else None
    if capsule is None:
        return _from_interface(lender, stream)
    start, shape, strides, code, bits, _, ordinal, readonly = _native.describe_capsule(capsule)
    element = SCALARS.get((KINDS[code], bits // 8)) if code in KINDS and bits % 8 == 0 else None
    if element is None:
        raise ArgumentError(
            f"its dtype, {getattr(value, 'dtype', code)}, is none that cuferry knows. Convert it."
        )
    if selection.backend() != "cuda":
        raise ArgumentError("it is on a GPU, but cuferry runs on the CPU back end. Unset CUFERRY_BACKEND.")
    return _adopt(
        selection.current(ordinal),
        lender._replace(array=capsule),
        start,
        element,
        shape,
        strides,
        readonly,
        stream,
    )


def unheld_extent(tensor: Any, element: Type, backend: Backend) -> Extent:
    """The memory of a tensor that PyTorch keeps for the work on its current stream, as an operator's is."""
    current = torch_stream if tensor.is_cuda else None
    strides = tuple(step * element.size for step in tensor.stride())
    stream = current(backend.ordinal) if current else 0
    return _adopt(
        backend,
        Lender(None, current),
        tensor.data_ptr(),
        element,
        tuple(tensor.shape),
        strides,
        False,
        stream,
    )


def _capsule(value: Any, stream: int) -> Any:
    """None where only the CUDA array interface can describe the array, as for records."""
    try:
        try:
            return value.__dlpack__(stream=stream or LEGACY_STREAM, max_version=(1, 0))
        except TypeError:
            return value.__dlpack__(stream=stream or LEGACY_STREAM)
    except (BufferError, TypeError, ValueError, RuntimeError) as error:
        if hasattr(value, "__cuda_array_interface__"):
            return None
        raise ArgumentError(f"{found(value)} would not share its memory: {error}") from error


def _from_interface(lender: Lender, stream: int) -> Extent:
    interface = lender.array.__cuda_array_interface__
    if not isinstance(interface, Mapping) or not {"shape", "typestr", "data"} <= interface.keys():
        raise ArgumentError("its __cuda_array_interface__ lacks one of shape, typestr and data.")
    if interface.get("mask") is not None:
        raise ArgumentError("a masked array would lose its mask. Fill it, or send the mask as well.")
    dtype = _dtype_in(interface)
    try:
        element = type_of(dtype)
    except DeclarationError as error:
        raise ArgumentError(f"its {error}") from None
    if not dtype.isnative:
        raise ArgumentError(f"its dtype, {dtype}, is not in this machine's byte order. Convert it.")
    start, readonly = interface["data"]
    backend = selection.current()
    if start and (ordinal := backend.device.locate(start)) != backend.ordinal:
        if ordinal < 0:
            raise ArgumentError(
                f"its address, {start:#x}, is not memory that the {backend.name} back end knows."
            )
        backend = selection.current(ordinal)
    producer = interface.get("stream")
    if producer and producer != (stream or LEGACY_STREAM):
        backend.device.join(stream, producer)
    shape, strides = tuple(interface["shape"]), tuple(interface.get("strides") or ())
    return _adopt(backend, lender, start or 0, element, shape, strides, readonly, stream)


def _dtype_in(interface: Mapping[str, Any]) -> np.dtype[Any]:
    fields = interface.get("descr") or []
    named = any(field[0] for field in fields)
    dtype: np.dtype[Any] = np.lib.format.descr_to_dtype(fields) if named else np.dtype(interface["typestr"])
    return dtype


def _adopt(
    backend: Backend,
    lender: Lender,
    start: int,
    element: Type,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    readonly: bool,
    stream: int,
) -> Extent:
    strides = strides or dense_strides(shape, element.size)
    reaches = (
        [0] if 0 in shape else [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    )
    first = start + sum(reach for reach in reaches if reach < 0)
    nbytes = sum(map(abs, reaches)) + element.size
    block = _native.Block.adopt(
        backend.device, first, nbytes, lender.array, stream, lender.current_stream, lender.in_place
    )
    return Extent(block, start, element, shape, strides, readonly)


def with_rank(extent: Extent, element: Type, rank: int, wanted_by: str = "kernel") -> Extent:
    viewed = extent.viewed_as(element, wanted_by)
    if len(viewed.shape) != rank:
        wanted = {1: "a run", 2: "a matrix"}.get(rank, f"{rank} dimensions")
        raise ArgumentError(f"expected {wanted} of {element}, found the shape {extent.shape}. Reshape it.")
    # Its strides must suit the type that needs more alignment.
    return (
        replace(viewed, element=element) if element.flat and element.align > viewed.element.align else viewed
    )


def axes_of(extent: Extent) -> tuple[tuple[int, int], ...]:
    """The extent and the stride of each dimension of a tensor."""
    axes = tuple(zip(extent.shape, extent.strides, strict=True))
    if extent.nbytes and any(n > 1 and stride % extent.element.align for n, stride in axes):
        raise ArgumentError(f"the strides {extent.strides} leave its elements unaligned. Make it contiguous.")
    return axes


def grid_of(extent: Extent) -> tuple[int, int, int, int]:
    """The rows, columns and strides of a view of a run or a matrix."""
    if len(extent.shape) == 1:
        if not extent.dense:
            raise ArgumentError(
                f"its elements are {extent.strides[0]} bytes apart, but a span needs them side by side. "
                "Make it contiguous."
            )
        return 1, extent.shape[0], extent.nbytes, extent.element.size
    rows, cols = extent.shape
    steps = [stride for n, stride in zip(extent.shape, extent.strides, strict=True) if n > 1]
    if rows * cols and any(stride < 0 or stride % extent.element.align for stride in steps):
        raise ArgumentError(f"a matrix cannot have the strides {extent.strides}. Make it contiguous.")
    col_stride = extent.strides[1] if cols > 1 else extent.element.size
    return rows, cols, max(extent.strides[0] if rows > 1 else cols * col_stride, 0), max(col_stride, 0)
