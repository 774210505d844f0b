"""How errors name types and values."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from .errors import ConversionError

MASKED = "a masked array would lose its mask. Fill it with .filled(), or send the mask as well."
TOO_LONG = "has more elements than fit in the host's memory. Check its length, or send it in parts."


def found(value: Any) -> str:
    if value is None:
        return "None"
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    name = type(value).__name__
    if isinstance(value, list | tuple):
        return f"a {name} of {len(value)}"
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    if isinstance(value, str | bytes | int | float | complex):
        return f"the {name} {reprlib.repr(value) if isinstance(value, str | bytes) else value}"
    return f"{'an' if name[:1] in 'AEIOUaeiou' else 'a'} {name}"


def misfit(message: str, path: str = "") -> ConversionError:
    """An error at `path` within the object that the walk is at. The walk puts its own path in front."""
    error = ConversionError(message)
    vars(error)["path"] = path
    return error


def path_in(error: BaseException) -> str:
    return str(getattr(error, "path", ""))


def subscripts(index: Any) -> str:
    return "".join(f"[{int(each)}]" for each in index)
