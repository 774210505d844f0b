"""Gives the members of Python classes the offsets that a C++ compiler would."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from ..errors import DeclarationError
from .kinds.struct import in_order
from .limits import MAX_NESTING, MAX_SIZE
from .tree import Struct, Type, round_up

Unplaced = Mapping[Struct, Sequence[tuple[str, Type]]]

# Only a struct that is laid out has an entry.
_DEPTHS: WeakKeyDictionary[Struct, int] = WeakKeyDictionary()


def place(unplaced: Unplaced) -> None:
    """Fills in the members and size of each struct, and raises its alignment to that of its members."""
    for struct in unplaced:
        _depth(struct, unplaced, [])


def _depth(type: Type, unplaced: Unplaced, trail: list[tuple[Struct, str]]) -> int:
    """How deep structs nest by value in `type`, which is laid out on return. `trail` leads to it."""
    if not isinstance(type, Struct):
        return max((_depth(each, unplaced, trail) for each in type.held()), default=0)
    if any(type is outer for outer, _ in trail):
        path = ".".join([trail[0][0].name, *(name for _, name in trail)])
        raise DeclarationError(
            f"{path}: {type} contains itself by value, so it has no size. "
            f'Use cf.Ptr["{type}"] or cf.Vec["{type}"].'
        )
    if len(trail) + _DEPTHS.get(type, 1) > MAX_NESTING:
        raise DeclarationError(
            f"{trail[0][0]} nests structs more than {MAX_NESTING} deep. Flatten it, or hold one by cf.Ptr."
        )
    if type not in _DEPTHS:
        members = unplaced.get(type, [(member.name, member.type) for member in type.members])
        inner = [_depth(member, unplaced, [*trail, (type, name)]) for name, member in members]
        if type in unplaced:
            _lay_out(type, members)
        _DEPTHS[type] = 1 + max(inner, default=0)
    return _DEPTHS[type]


def _lay_out(struct: Struct, members: Sequence[tuple[str, Type]]) -> None:
    struct.members = in_order(members)
    struct.align = max([struct.align, *(type.align for _, type in members)])
    end = max((member.offset + member.type.size for member in struct.members), default=0)
    struct.size = round_up(max(end, 1), struct.align)
    if struct.size > MAX_SIZE:
        raise DeclarationError(
            f"{struct} takes {struct.size:,} bytes, and the limit is {MAX_SIZE:,}. "
            "Hold its large arrays as cf.Vec or cf.Matrix."
        )
