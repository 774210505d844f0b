"""Whether two enums give their numbers the same meanings.

Either side may have enumerators that the other lacks, and several names for one number. Names match in spite
of case, underscores and a conventional prefix, so `GAS` is `kGas`, `PHASE_GAS` and `Gas`.
"""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from .tree import Enum

Enumerator = tuple[str, int]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]")


class Clash(NamedTuple):
    """One name with two numbers, or one number with two meanings."""

    first: Enumerator
    second: Enumerator

    def words(self, enum: object, first: str, second: str) -> str:
        """`first` and `second` say where each side is, as in "in the kernel"."""
        (name, number), (other_name, other_number) = self
        if number == other_number:
            return f"{number} means {enum}::{name} {first} but {other_name} {second}"
        renamed = "" if name == other_name else f"{other_name} is "
        return f"{enum}::{name} is {number} {first} but {renamed}{other_number} {second}"


@functools.lru_cache(maxsize=1024)
def clash(first: Enum, second: Enum) -> Clash | None:
    left, right = dict(first.values), dict(second.values)
    agreed: set[int] = set()
    # The closest match wins, so that `a` and `A` stay apart in an enum that has both.
    for ours, theirs in zip(_spellings(first), _spellings(second), strict=True):
        spelled: dict[str, list[str]] = {}
        for name in right:
            for key in theirs(name):
                spelled.setdefault(key, []).append(name)
        matches = {name: [other for key in ours(name) for other in spelled.get(key, ())] for name in left}
        for name, others in matches.items():
            if others and all(right[other] != left[name] for other in others):
                return Clash((name, left[name]), (others[0], right[others[0]]))
            agreed.update([left[name]] if others else [])
        taken = {other for name in left for other in matches[name] if right[other] == left[name]}
        left = {name: number for name, number in left.items() if not matches[name]}
        right = {name: number for name, number in right.items() if name not in taken}
    meanings = {number: name for name, number in reversed(right.items())}
    for name, number in left.items():
        if number in meanings and number not in agreed:
            return Clash((name, number), (meanings[number], number))
    return None


def _spellings(enum: Enum) -> list[Callable[[str], list[str]]]:
    """Ways to spell an enumerator, from the exact to the loosest."""
    own = _words(enum.name.rpartition("::")[2])
    names = [_words(name) for name, _ in enum.values]
    uses = Counter(words[:end] for words in names for end in range(1, len(words)))
    # A sentinel such as COUNT may lack the prefix that the others have.
    prefixes = [prefix for prefix, count in uses.items() if count > max(len(names) / 2, 1)]
    prefixes += [own, ("k",), ("e",), ("k", *own), ("e", *own)]

    def stems(name: str) -> list[str]:
        words = _words(name)
        found = [words, *(words[len(prefix) :] for prefix in prefixes if words[: len(prefix)] == prefix)]
        found += [each[: -len(own)] for each in found if own and each[-len(own) :] == own]
        return ["".join(each) for each in found if each]

    return [lambda name: [name], lambda name: ["".join(_words(name))], stems]


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in _WORD.findall(name))
