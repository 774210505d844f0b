"""The stated limits on a type."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import DeclarationError

if TYPE_CHECKING:
    from .kind import Kind

MAX_NESTING = 64
MAX_RANK = 16
# NumPy holds a dtype's size in a C int.
MAX_SIZE = 2**31 - 1


def check_dtype_size(type: Kind) -> None:
    if type.size > MAX_SIZE:
        raise DeclarationError(f"{type} takes {type.size} bytes, and a dtype holds at most {MAX_SIZE}.")
