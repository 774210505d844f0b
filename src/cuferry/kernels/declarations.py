"""`cf.declarations`: C++ text for source that another library compiles."""

from __future__ import annotations

import re
from typing import Any

from ..compile.discovery import include_dir
from ..types import definitions
from ..types.declare.annotations import resolve

_OWN_INCLUDE = re.compile(r'^#include (?:<cuferry/([\w.]+)>|"([\w.]+)")\n', re.MULTILINE)
_SHIM_INCLUDE = '#include "cpu/'


def declarations(*annotations: Any) -> str:
    """The views, and every struct and enum that the annotations reach, as text that needs no include path.

    A source for `cupy.RawKernel` can start with it.
    """
    inlined: set[str] = set()

    def inline(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name in inlined:
            return ""
        inlined.add(name)
        text = (include_dir() / "cuferry" / name).read_text().replace("#pragma once\n", "")
        return _OWN_INCLUDE.sub(inline, text.replace(_SHIM_INCLUDE, '#include "cuferry/cpu/'))

    def guarded(match: re.Match[str]) -> str:
        return f"#ifndef CUFERRY_OFFSET_OF\n{inline(match)}#endif\n"

    return _OWN_INCLUDE.sub(guarded, definitions.declarations([resolve(each) for each in annotations]))
