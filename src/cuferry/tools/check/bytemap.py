"""Two layouts of a struct as rows that stand side by side, with the padding."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from itertools import zip_longest

from .results import Layout

PADDING = "(padding)"


@dataclass(frozen=True)
class Cell:
    """A member or a gap, from bit `start` to just before bit `end`. `key` pairs it with the other side's."""

    key: str
    name: str
    type: str
    start: int
    end: int

    @property
    def position(self) -> str:
        """The byte, then the bit within it if that is not 0."""
        byte, bit = divmod(self.start, 8)
        return f"{byte}.{bit}" if bit else str(byte)

    @property
    def length(self) -> str:
        bits = self.end - self.start
        return f"{bits} bit{'s' * (bits != 1)}" if bits % 8 or self.start % 8 else str(bits // 8)


Row = tuple[Cell | None, Cell | None]


def cells(layout: Layout) -> list[Cell]:
    found = []
    covered = 0
    if layout.polymorphic and all(slot.offset >= 8 for slot in layout.slots):
        found, covered = [Cell("(vtable)", "(vtable)", "", 0, 64)], 64
    for slot in sorted(layout.slots, key=lambda slot: slot.extent[0]):
        start, end = slot.extent
        if start > covered:
            found.append(Cell(f" before {slot.name}", PADDING, "", covered, start))
        found.append(Cell(slot.name, slot.name, slot.type, start, end))
        covered = max(covered, end)
    if 8 * layout.size > covered:
        found.append(Cell(" at the end", PADDING, "", covered, 8 * layout.size))
    return found


def rows(host: Layout, device: Layout) -> list[Row]:
    left, right = cells(host), cells(device)
    matcher = difflib.SequenceMatcher(None, [c.key for c in left], [c.key for c in right], autojunk=False)
    return [row for _, a, b, c, d in matcher.get_opcodes() for row in zip_longest(left[a:b], right[c:d])]


def differs(row: Row) -> bool:
    left, right = row
    if left is None or right is None:
        return True
    return (left.key, left.start, left.end) != (right.key, right.start, right.end) or (
        left.type != right.type and "{" not in left.type
    )


def heading(layout: Layout) -> str:
    said = f" (sizeof says {layout.sizeof})" if layout.sizeof else ""
    return f"{layout.side}: {layout.size} bytes{said}, aligned to {layout.align}"
