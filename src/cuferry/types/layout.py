"""`cf.layout`: where each member of a type lies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .declare.annotations import resolve
from .tree import Composite, Struct, Type


class Layout:
    """The size, alignment and member offsets of a type, in bytes. It prints as a byte map."""

    def __init__(self, type: Type) -> None:
        self._type = type
        self.size = type.size
        self.align = type.align
        members = type.members if isinstance(type, Struct | Composite) else ()
        self.offsets = {member.name: member.offset for member in members}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Layout):
            return NotImplemented
        return (self.size, self.align, self.offsets) == (other.size, other.align, other.offsets)

    def __str__(self) -> str:
        head = f"{self._type}: {self.size} byte{'s' * (self.size != 1)}, aligned to {self.align}"
        if not isinstance(self._type, Struct):
            return head
        rows = [("offset", "size", "member", "type"), *_rows(self._type, 0, "")]
        offset, size, name = (max(len(row[column]) for row in rows) for column in range(3))
        lines = [f"  {row[0]:>{offset}}  {row[1]:>{size}}  {row[2]:<{name}}  {row[3]}" for row in rows]
        return "\n".join([head, *map(str.rstrip, lines)])

    __repr__ = __str__


def layout(type: Any) -> Layout:
    """The layout of a struct class, a dtype or any other annotation."""
    return Layout(resolve(type))


def _rows(struct: Struct, start: int, indent: str) -> Iterator[tuple[str, str, str, str]]:
    end = 0
    for member in sorted(struct.members, key=lambda member: member.bits or (8 * member.offset, 0)):
        first, size, spelling = member.offset, member.type.size, str(member.type)
        if member.bits:
            bit, width = member.bits
            first, size = bit // 8, (bit % 8 + width + 7) // 8
            spelling += f" : {width}, from bit {bit % 8}"
        if first > end:
            yield str(start + end), str(first - end), f"{indent}(padding)", ""
        yield str(start + first), str(size), indent + member.name, spelling
        if isinstance(member.type, Struct):
            yield from _rows(member.type, start + first, indent + "  ")
        end = max(end, first + size)
    if struct.size > end:
        yield str(start + end), str(struct.size - end), f"{indent}(padding)", ""
