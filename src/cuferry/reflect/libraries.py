"""Which library a header belongs to. A folder's name proves nothing, so it is told by what else is there."""

from __future__ import annotations

import functools
import os
from typing import Literal

Library = Literal["standard", "Eigen", "glm", "CUDA", "cuferry"]

_LANDMARKS: dict[tuple[str, ...], Library] = {
    ("bits/stl_vector.h", "vector"): "standard",
    ("bits/c++config.h",): "standard",
    ("__config", "vector"): "standard",
    ("detail/__config", "type_traits"): "standard",  # <cuda/std/...>
    ("device_vector.h", "detail/vector_base.h"): "standard",  # Thrust
    ("Core", "src/Core/Matrix.h"): "Eigen",
    ("CXX11/Tensor", "MatrixFunctions"): "Eigen",
    ("glm.hpp", "detail/setup.hpp"): "glm",
    ("cuferry.h", "views.h", "kernel.h"): "cuferry",
}


def library_at(file: str | None) -> Library | None:
    """Of CUDA's own headers, only the one with the vector types counts."""
    if not file:
        return None
    folder, name = os.path.split(file)
    if name == "vector_types.h" and os.path.isfile(os.path.join(folder, "driver_types.h")):
        return "CUDA"
    return _library_in(folder)


def is_library(file: str | None) -> bool:
    """Whether a file's structs are the workings of Eigen or of a standard library."""
    return library_at(file) in ("standard", "Eigen")


@functools.cache
def _library_in(folder: str) -> Library | None:
    for landmarks, library in _LANDMARKS.items():
        if all(os.path.isfile(os.path.join(folder, name)) for name in landmarks):
            return library
    parent = os.path.dirname(folder)
    return _library_in(parent) if parent != folder else None
