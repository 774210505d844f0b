"""A table of row pointers that is copied as if it were the rows."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Side, Trace, Transfer
from cuferry.tools.lint.flow.memory import Space
from cuferry.tools.lint.rule import Found, finding_at, rule


@rule("copy-of-pointer-table", "A `T**` table is copied as if it were the data.")
def check(trace: Trace) -> Iterator[Found]:
    for transfer in trace.of(Transfer):
        for side in sorted(transfer.sides, key=lambda side: side.claimed is Space.DEVICE):
            if side.by_symbol and not side.pointer.place.in_array and _is_copied_as_data(transfer, side):
                yield finding_at(
                    transfer,
                    f"{side} is a pointer, and the call copies its own bytes, not what it points to.",
                    "Allocate with cudaMalloc and copy the data there. Then copy that pointer to the symbol.",
                )
            elif _is_copied_as_data(transfer, side):
                effect = (
                    "The pointers are overwritten with data, and the call writes past the table."
                    if side.role == "destination"
                    else "The call copies the pointers, and whatever lies after them, in place of the rows."
                )
                yield finding_at(
                    transfer,
                    f"{side} is a table of `{side.element}`, not the data. {effect}",
                    f"Use `cuferry::rows({side.text}, m, n)` with `cuferry::to_device` or `.to_host`, or "
                    f"copy row by row. If the rows are one block, pass `{side.text}[0]`.",
                )


def _is_copied_as_data(transfer: Transfer, side: Side) -> bool:
    entry, other, size = side.element, transfer.other(side), transfer.size.number
    if not entry or not entry.is_pointer or side.pointer.as_bytes:
        return False
    unit, room = size.unit, side.pointer.place.room
    facing = other.element if other and not other.pointer.as_bytes else None
    if facing and not facing.is_pointer:
        # Addresses may be kept as integers, or inside a struct or a buffer of bytes.
        is_data = entry.target is not None and str(entry.target) == str(facing) and facing.size > 1
        return (
            is_data
            or facing.is_float
            or (facing.is_number and not (unit and unit.of_pointer) and 1 < facing.size != entry.size)
        )
    if unit is None or unit.of_pointer or entry.target is None or unit.size != entry.target.size:
        return False
    if unit.type and unit.type.innermost.is_pointer:
        return False
    if unit.size != entry.size or transfer.height:
        return True
    # `n * sizeof(double)` is also the size of n pointers, so only the count can tell.
    if room is None:
        return any(len(product) > 1 for product in size.plain) or len(size.literals) > 1
    return size.exceeds(room) or size.is_multiple_of(room)
