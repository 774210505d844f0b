"""Which part of a launch's arguments the view of a bad access is.

The search goes down the types, and looks at all the objects of one member at once.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from ..types.tree import (
    Adapted,
    Array,
    Choice,
    Columns,
    Composite,
    Counted,
    Csr,
    Entry,
    Growable,
    Matrix,
    Member,
    Pointer,
    Scalar,
    Span,
    Struct,
    Table,
    Tensor,
    Tuple,
    Type,
)
from .launch_memory import Bytes, LaunchMemory, Words, words_at

# A long chain of pointers takes one step for each link.
_MOST_STEPS, _SHOWN_STEPS = 50_000, 24


class Root(NamedTuple):
    name: str
    type: Type
    data: bytes
    # The address, count and step of elements with gaps between them, of which the kernel got a dense copy.
    spread: tuple[int, int, int] | None = None


@dataclass
class _Names:
    """The paths of some objects. `step(i)` gives the number of an object's parent, and the way from there."""

    root: str
    parent: _Names | None = None
    step: Callable[[int], tuple[int, str]] = lambda i: (i, "")

    def then(self, step: Callable[[int], tuple[int, str]]) -> _Names:
        return _Names(self.root, self, step)

    def some(self, which: Words) -> _Names:
        return self.then(lambda i: (int(which[i]), ""))

    def member(self, text: str) -> _Names:
        return self.then(lambda i: (i, text))

    def of(self, i: int) -> str:
        steps, names = [], self
        while names.parent:
            i, text = names.step(i)
            steps += [text] * bool(text)
            names = names.parent
        return self.root + ".." * (len(steps) > _SHOWN_STEPS) + "".join(reversed(steps[:_SHOWN_STEPS]))


def path_of(found: _native.BadAccess, roots: Sequence[Root], blocks: Sequence[_native.Block]) -> str:
    """It is empty if the arguments do not lead to the view."""
    return _Search(found, LaunchMemory(blocks)).run(roots)


class _Search:
    def __init__(self, found: _native.BadAccess, memory: LaunchMemory) -> None:
        self._found, self._memory = found, memory
        self._pending: deque[tuple[Type, Bytes, _Names]] = deque()
        self._seen: defaultdict[Type, set[tuple[int, int]]] = defaultdict(set)
        # The best answer is where the view lies, then what it is a copy of, and then what it is cut from.
        self._place = ""
        self._wholes: dict[str, None] = {}
        # An empty span may be cut from the end of one run or from the start of the next.
        self._is_empty = found.of_span and not found.size
        self._copies: list[str] = []

    def run(self, roots: Sequence[Root]) -> str:
        for root in roots:
            objects, names = np.frombuffer(root.data, np.uint8)[None], _Names(root.name)
            self._pending.append((root.type, objects, names))
            if root.spread and isinstance(root.type, Span):
                (start, count, step), element = root.spread, root.type.element
                objects = self._memory.read(start + step * np.arange(count), element.size)
                self._pending.append((element, objects, names.then(lambda i: (0, f"[{i}]"))))
        for _ in range(_MOST_STEPS):
            if self._place or not self._pending:
                break
            self._visit(*self._pending.popleft())
        if self._place or not self._copies:
            return self._place or " or ".join(self._wholes)
        if not self._found.data:
            # One that was default-constructed has the same bytes.
            return f"an empty view (perhaps {self._copies[0]})"
        is_unsure = not self._found.size and (len(self._copies) > 1 or self._wholes)
        return self._copies[0] + " or another view like it" * bool(is_unsure)

    def _visit(self, type: Type, objects: Bytes, names: _Names) -> None:
        if type.flat or not len(objects):
            return
        match type:
            case Adapted():
                self._visit(type.element, objects, names)
            case Array():
                count = prod(type.shape)
                items = names.then(lambda i: (i // count, _indices(type, i % count)))
                self._visit(type.element, objects.reshape(-1, type.element.size), items)
            case Choice():
                tags = words_at(objects, type.members[-1].offset, type.members[-1].type.size)
                for tag, arm in enumerate(type.arms):
                    if arm:
                        which = np.flatnonzero(tags == tag)
                        self._visit(arm.type, _member(objects[which], arm), names.some(which))
            case Table():
                self._view(type.children()[0], objects, names)
            case Csr():
                if not self._found.of_span:
                    self._note_copies(words_at(objects, 0) == self._found.data, names)
                for member in type.members[1:3]:
                    starts, counts = words_at(objects, member.offset), words_at(objects, member.offset + 8)
                    self._note_whole(starts, counts * member.type.children()[0].size, names, "a row of ")
            case Struct() | Composite():
                self._members(type, objects, names)
            case Pointer():
                self._runs(type.target, words_at(objects, 0), np.ones(len(objects), np.int64), names, False)
            case Span() | Growable() | Matrix() | Tensor() | Columns():
                self._view(type, objects, names)

    def _members(self, type: Struct | Composite, objects: Bytes, names: _Names) -> None:
        for member in type.members:
            if member.type.flat:
                continue
            named, held = names.member(_step(type, member)), member.type
            count = next(
                (m for m in type.members if isinstance(held, Counted) and m.name == held.count), None
            )
            if isinstance(held, Counted) and count:
                counts = words_at(objects, count.offset, count.type.size)
                self._runs(held.element, words_at(objects, member.offset), counts, named, True)
            else:
                self._visit(held, _member(objects, member), named)

    def _view(self, type: Any, objects: Bytes, names: _Names) -> None:
        found, starts, counts = self._found, words_at(objects, 0), words_at(objects, 8)
        same = starts == found.data
        if isinstance(type, Span) and found.of_span:
            same &= counts == found.size
        elif self._is_empty and not isinstance(type, Growable):
            same[:] = False
        self._note_copies(same, names)
        if isinstance(type, Span | Growable):
            counts = words_at(objects, 16) if isinstance(type, Growable) else counts
            self._runs(type.element, starts, counts, names, True)
        elif isinstance(type, Columns):
            strides, firsts, before = words_at(objects, 16), words_at(objects, 24), 0
            for member in type.element.members:
                column = starts + strides * before + firsts * member.type.size
                self._runs(member.type, column, counts, names, True, f".{member.name}")
                before += member.type.size
        elif isinstance(type, Matrix):
            # Strides may be negative.
            ends = [(words_at(objects, 8 + at) - 1) * words_at(objects, 24 + at) for at in (0, 8)]
            lowest = starts + sum(np.minimum(end, 0) for end in ends)
            nbytes = np.abs(ends[0]) + np.abs(ends[1]) + type.element.size
            self._note_whole(lowest, nbytes, names, "" if found.of_column else "a part of ")

    def _runs(
        self, element: Type, starts: Words, counts: Words, names: _Names, indexed: bool, member: str = ""
    ) -> None:
        """In a column, each element is the `member` of a row."""
        size = element.size
        self._note_whole(starts, counts * size, names, "a part of ")
        usable = (counts > 0) & (counts < 2**62 // max(size, 1)) & self._memory.holds(starts, counts * size)

        def index(run: int, position: int) -> str:
            return (
                self._index(element, int(starts[run]) + position * size, position) + member if indexed else ""
            )

        inside = self._found.view - starts
        for run in np.flatnonzero(usable & (inside >= 0) & (inside < counts * size))[:1]:
            position, offset = divmod(int(inside[run]), size)
            self._place = names.of(run) + index(run, position) + self._inside(element, offset)
        if element.flat:
            return
        seen, which = self._seen[element], np.flatnonzero(usable)
        runs = zip(starts[which].tolist(), counts[which].tolist(), strict=True)
        fresh = {run: at for run, at in reversed(list(zip(runs, which, strict=True))) if run not in seen}
        if not fresh:
            return
        seen.update(fresh)
        which = np.sort(list(fresh.values()))
        owners = np.repeat(which, counts[which])
        positions = np.arange(len(owners)) - np.repeat(
            np.cumsum(counts[which]) - counts[which], counts[which]
        )
        objects = self._memory.read(starts[owners] + positions * size, size)
        self._pending.append(
            (element, objects, names.then(lambda i: (int(owners[i]), index(owners[i], int(positions[i])))))
        )

    def _note_copies(self, same: Any, names: _Names) -> None:
        if self._found.of_elements and len(self._copies) < 2:
            self._copies += map(names.of, np.flatnonzero(same)[:2])

    def _note_whole(self, starts: Words, nbytes: Words, names: _Names, relation: str) -> None:
        inside = self._found.data - starts
        if self._found.of_elements and self._found.data and len(self._wholes) < 1 + self._is_empty:
            holds = (inside >= 0) & (nbytes > 0) & (inside < nbytes + self._is_empty)
            for i in np.flatnonzero(holds)[: 1 + self._is_empty - len(self._wholes)]:
                self._wholes[relation + names.of(i)] = None

    def _index(self, element: Type, address: int, position: int) -> str:
        """A map's entry goes by its key, where that is a number or text."""
        if not isinstance(element, Entry):
            return f"[{position}]"
        key = self._memory.read(np.array([address]), element.key.size)
        if isinstance(element.key, Scalar):
            return f"[{key.view(element.key.dtype()).item()}]"
        if isinstance(element.key, Span):
            start, length = words_at(key, 0), words_at(key, 8)
            text = self._memory.read(start, int(length[0])).tobytes() if length[0] else b""
            return f"[{text.decode(errors='replace') if element.key.text == 'str' else text!r}]"
        return f"[entry {position}]"

    def _inside(self, type: Type, offset: int) -> str:
        """The way to the view, which is so far into an object."""
        if isinstance(type, Adapted):
            return self._inside(type.element, offset)
        is_there = not offset and type.size == self._found.view_bytes
        if isinstance(type, Array) and not is_there:
            position, offset = divmod(offset, type.element.size)
            return _indices(type, position) + self._inside(type.element, offset)
        if not isinstance(type, Struct | Composite) or (is_there and isinstance(type, Choice | Csr)):
            return ""
        holders = [each for each in type.members if 0 <= offset - each.offset < each.type.size]
        if isinstance(type, Choice) and len(holders) > 1:
            tag = type.members[-1]
            place = np.array([self._found.view - offset])
            arm = type.arm_in(self._memory.read(place, tag.offset + tag.type.size).tobytes())
            holders = [arm] if arm else []
        return "".join(
            _step(type, each) + self._inside(each.type, offset - each.offset) for each in holders[:1]
        )


def _member(objects: Bytes, member: Member) -> Bytes:
    return objects[:, member.offset : member.offset + member.type.size]


def _step(type: Struct | Composite, member: Member) -> str:
    if isinstance(type, Tuple):
        return f"[{type.members.index(member)}]"
    if isinstance(type, Entry) and member.name == "first":
        return " (its key)"
    # A source's own optional is known as a struct.
    is_stored_form = isinstance(type, Composite) or type.name.startswith("cuferry::")
    return "" if is_stored_form else f".{member.name}"


def _indices(type: Array, position: int) -> str:
    return "".join(f"[{each}]" for each in np.unravel_index(position, type.shape, order=type.order))
