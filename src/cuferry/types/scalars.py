"""The built-in numbers and vectors by name."""

from .kinds.scalar import *  # noqa: F403
from .kinds.vector import VECTORS as VECTORS
