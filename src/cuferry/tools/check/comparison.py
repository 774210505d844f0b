"""Which of the differences between two compilers' structs to report: the one in the earliest bytes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from cuferry.compile.includes import is_installed
from cuferry.reflect.libraries import library_at
from cuferry.types.differences import Difference, Pair, Step, differences, shared_members


class Comparison:
    """Remembers each pair, as many structs may hold the same one."""

    def __init__(self) -> None:
        self._own: dict[Pair, Difference | None] = {}
        self._parts: dict[Pair, list[Difference | tuple[Step, Pair]]] = {}

    def first(self, root: Pair) -> Difference | None:
        """The first difference in the bytes of `root`, else in the nearest struct that it points to."""
        for pair, through in self.reached(root):
            if (not through or through[-1].indirect) and (found := self.own(pair)):
                return replace(found, through=(*through, *found.through))
        return None

    def reached(self, root: Pair) -> Iterator[tuple[Pair, tuple[Step, ...]]]:
        """The pairs that `root` holds or points to, nearest first, with the way to each."""
        seen = {(root, True)}
        pending: deque[tuple[Pair, tuple[Step, ...]]] = deque([(root, ())])
        while pending:
            pair, through = pending.popleft()
            yield pair, through
            for step, inner in self.inner(pair):
                if (inner, step.indirect) not in seen:
                    seen.add((inner, step.indirect))
                    pending.append((inner, (*through, step)))

    def inner(self, pair: Pair) -> list[tuple[Step, Pair]]:
        return [each for each in self._listed(pair) if not isinstance(each, Difference)]

    def members(self, pair: Pair, kind: str) -> list[Step]:
        """The members that have a difference of this kind."""
        found = (each for each in self._listed(pair) if isinstance(each, Difference) and each.kind == kind)
        return [each.steps[-1] for each in found]

    def own(self, pair: Pair) -> Difference | None:
        """The first difference in the bytes of the struct itself."""
        if pair not in self._own:
            self._own[pair] = min(self._in_bytes(pair), key=_rank, default=None)
        return self._own[pair]

    def _in_bytes(self, pair: Pair) -> Iterator[Difference]:
        for each in self._listed(pair):
            if isinstance(each, Difference):
                yield each
            # An inner struct's alignment matters here only if it moves something.
            elif not each[0].indirect and (inside := self.own(each[1])) and inside.kind != "align":
                yield replace(inside, through=(each[0], *inside.through))

    def _listed(self, pair: Pair) -> list[Difference | tuple[Step, Pair]]:
        if pair not in self._parts:
            found = differences(pair, exact=True)
            self._parts[pair] = [e for e in found if not (isinstance(e, Difference) and _is_alias(e))]
        return self._parts[pair]


def _rank(difference: Difference) -> tuple[float, ...]:
    """The byte where it starts, then the host's order of members, then a cause before its effect."""
    if not difference.steps:
        return (-1 if difference.kind == "vtable" else float("inf"),)
    step = difference.steps[0]
    ours, theirs = step.members
    if ours is None or theirs is None:
        return step.member.offset, -1, ours is None
    effect = 2 if difference.through else difference.kind == "offset"
    return min(ours.offset, theirs.offset), step.pair.host.members.index(ours), effect


def _is_alias(difference: Difference) -> bool:
    """Whether a member of one side is only a library's other name for the same bytes, as glm has."""
    file = difference.pair.host.file or ""
    if difference.kind != "member" or not (is_installed(file) or library_at(file) == "glm"):
        return False
    return any(
        ours.offset == difference.steps[-1].member.offset for ours, _ in shared_members(difference.pair)
    )
