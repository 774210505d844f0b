"""A transfer that is larger than the memory on one side."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Side, Trace, Transfer
from cuferry.tools.lint.flow.memory import Space
from cuferry.tools.lint.flow.polynomials import ONE
from cuferry.tools.lint.rule import Found, finding_at, rule

_FIX = "Compute the allocation and the copy from one size. `cuferry::to_device` sizes both from the value."
_ROWS_FIX = (
    "Each row has an allocation of its own. Copy row by row, or all at once with `cuferry::to_device`."
)


@rule("more-than-allocated", "A transfer covers more bytes than were allocated.")
def check(trace: Trace) -> Iterator[Found]:
    for transfer in trace.of(Transfer):
        for side in transfer.sides:
            if (
                side.pitch
                and transfer.height
                and transfer.height.number != ONE
                and transfer.size.number.exceeds(side.pitch.number)
            ):
                yield finding_at(
                    transfer,
                    f"The width {transfer.size} is more than the pitch {side.pitch}, so the call fails with "
                    "cudaErrorInvalidPitchValue.",
                    "A pitch is the bytes from one row to the next, and at least the width.",
                )
            elif _fills_empty(transfer, side):
                yield finding_at(
                    transfer,
                    f"{side} belongs to a container that is still empty, and a copy does not make it grow. "
                    "The call fails with cudaErrorInvalidValue, or crashes.",
                    "Resize the container first. A `cuferry::device_value`'s `to_host` does that itself.",
                )
            elif (amounts := _excess(transfer, side)) is not None:
                if side.block.space is Space.HOST:
                    effect = "writes past its end" if side.role == "destination" else "reads past its end"
                else:
                    effect = "fails with cudaErrorInvalidValue, or runs into other data"
                cause = f"The call covers more than was allocated for {side}{side.block.provenance}"
                fix = _ROWS_FIX if side.block.is_row else _FIX
                yield finding_at(transfer, f"{cause}{amounts}. It {effect}.", fix)


def _fills_empty(transfer: Transfer, side: Side) -> bool:
    size, room = transfer.size.number, side.pointer.place.room
    if not side.block.is_empty or side.role != "destination" or room is None:
        return False
    # A size that is computed from the container's own is 0 too.
    return size.constant != 0 and not any(factor.value is None for factor in size.factors & room.factors)


def _excess(transfer: Transfer, side: Side) -> str | None:
    """The figures, if any are known, as the end of a sentence. None if the transfer may fit."""
    place, size, rows = side.pointer.place, transfer.size.number, side.block.rows
    if place.room is None:
        return None
    if transfer.height and side.pitch:
        height = transfer.height.number
        if rows and height.exceeds(rows.height):
            return ": too many rows"
        if rows:
            return ": too wide a row" if size.exceeds(rows.width) else None
        size = side.pitch.number * (height - ONE) + size
    if place.offset.constant is not None or place.offset == place.room:
        size += place.offset
    needed, room = size.constant, place.room.constant
    if needed is not None and room is not None:
        return f": {needed} bytes against {room}" if needed > room > 0 else None
    return "" if size.exceeds(place.room) or size.is_multiple_of(place.room) else None
