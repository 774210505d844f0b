"""Filling and reshaping arrays of flat elements."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _native
from ..errors import ArgumentError
from ..interop.extent import Extent, dense_strides
from ..types.declare.fields import is_record_class
from ..types.kinds.vector import HostVector
from ..types.limits import MAX_RANK
from ..types.lowering import node_for
from ..types.tree import Struct


def is_one_element(value: Any) -> bool:
    """Whether a host value can only mean one number, vector or struct, and never a run of them."""
    single = isinstance(value, numbers.Number | np.generic | HostVector) or is_record_class(type(value))
    return single or (isinstance(value, np.ndarray) and not value.ndim)


def fill(part: Extent, value: Any) -> None:
    """Sets every element to `value`. A number sets each component of a vector, and 0 clears a struct."""
    if isinstance(value, numbers.Number | np.number | np.bool | np.ndarray):
        part = part.items()
    if isinstance(part.element, Struct) and isinstance(value, int) and value == 0:
        one = np.zeros(part.element.size, np.uint8)
    else:
        one = _native.pack(node_for(part.element), value, None, "value").render()
    if not part.nbytes:
        return
    dense = part if part.dense else part.scratch(0)
    block, start = dense.block, dense.start
    if one.any():
        block.write(start, one, 0)
        done = len(one)
        while done < dense.nbytes:  # Each copy doubles what is there, so only one element is uploaded.
            step = min(done, dense.nbytes - done)
            block.copy(start + done, step, block, start, step, step, 1, 0)
            done += step
    else:
        block.zero(start, dense.nbytes, 0)
    if dense is not part:
        part.copy_from(dense, 0)


def reshaped(part: Extent, shape: Any) -> Extent:
    if not part.has_strides(dense_strides(part.shape, part.element.size)):
        raise ArgumentError(
            "Only elements that lie side by side in C order can be reshaped. "
            "Reshape what to_host() gives, and send that."
        )
    try:
        extents = np.broadcast_to(False, part.shape).reshape(shape).shape
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"The shape {part.shape} cannot become {shape!r}: {error}.") from None
    if len(extents) > MAX_RANK or (len(extents) > 2 and 0 in extents[1:]):
        raise ArgumentError(
            f"A shape has up to {MAX_RANK} extents, and of three or more only the first may be 0, "
            f"unlike {extents}."
        )
    return replace(part, shape=extents, strides=dense_strides(extents, part.element.size))
