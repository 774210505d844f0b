"""Matching what a user typed to the names of C++."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from ..toolchain.mangling import Name


def same_name(left: str, right: str) -> bool:
    return _squeezed(left) == _squeezed(right)


def plain(name: str) -> str:
    """`k<ns::T>` for `ns::k<ns::T>`."""
    stem, bracket, arguments = name.partition("<")
    return stem.rpartition("::")[2] + bracket + arguments


def matching(wanted: Name, known: Iterable[Name]) -> list[Name]:
    """The kernels with this full name, or failing that, with this name inside a namespace."""
    fitting = [name for name in known if wanted.parameters is None or _same_parameters(name, wanted)]
    exact = [name for name in fitting if same_name(name.qualified, wanted.qualified)]
    return exact or [name for name in fitting if same_name(plain(name.qualified), wanted.qualified)]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    spellings = {spelling.lower(): each for each in known if each != name for spelling in (plain(each), each)}
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f" Did you mean `{spellings[nearest[0]]}`?" if nearest else ""


def _same_parameters(left: Name, right: Name) -> bool:
    return same_name(",".join(left.parameters or ()), ",".join(right.parameters or ()))


def _squeezed(name: str) -> str:
    return re.sub(r"\s*([^\w\s])\s*", r"\1", name.strip()).removeprefix("::")
