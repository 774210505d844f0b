"""A two-dimensional width or pitch in elements."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Size, Sized, Trace
from cuferry.tools.lint.flow.polynomials import ONE
from cuferry.tools.lint.rule import Found, finding_at, rule


@rule("copy-2d-width-in-elements", "The width or pitch of a 2-D call is in elements, not bytes.")
def check(trace: Trace) -> Iterator[Found]:
    for call in trace.of(Sized):
        if not call.height or not call.elements:
            continue
        element = call.elements[0]
        pitches = [side.pitch for side in call.sides if side.pitch and call.height.number != ONE]
        fix = f"Multiply it by `sizeof({element})`. Only the height is in elements."
        if _is_in_elements(trace, call, call.size):
            effect = f"so only 1/{element.size} of each row is covered"
            yield finding_at(
                call, f"The width {call.size} counts elements, but must be in bytes, {effect}.", fix
            )
        for pitch in pitches:
            if _is_in_elements(trace, call, pitch):
                effect = "so the call fails with cudaErrorInvalidPitchValue or takes the wrong rows"
                yield finding_at(
                    call, f"The pitch {pitch} counts elements, but must be in bytes, {effect}.", fix
                )


def _is_in_elements(trace: Trace, call: Sized, size: Size) -> bool:
    number, element = size.number, call.elements[0]
    if number.mentions_bytes or number.constant == 0:
        return False
    rows = [call.size.number, *(side.pitch.number for side in call.sides if side.pitch)]
    rows += [side.block.rows.width for side in call.sides if side.block.rows]
    is_one_column = number.constant == element.size
    is_whole_row = any(row.mentions_bytes and row == number for row in rows)
    return (
        not is_one_column and not is_whole_row and (trace.is_extent(number) or number * element.size in rows)
    )
