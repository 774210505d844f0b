"""The type tree as C++ text."""

from .structs import declarations

__all__ = ["declarations"]
