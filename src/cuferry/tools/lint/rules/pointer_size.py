"""The size of a pointer, where that of its target was meant."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Allocation, Sized, Trace
from cuferry.tools.lint.flow.polynomials import SizeOf
from cuferry.tools.lint.rule import Found, finding_at, rule


@rule("sizeof-pointer", "A byte count uses the size of a pointer for the size of the data.")
def check(trace: Trace) -> Iterator[Found]:
    for call in trace.of(Sized):
        unit = call.size.number.unit
        elements = [side.element for side in call.sides if side.element]
        if not unit or not unit.of_pointer or not elements or any(element.is_pointer for element in elements):
            continue
        is_bare = call.size.number.constant == unit.size
        element = elements[0]
        if _is_right_anyway(call, unit, is_bare):
            continue
        is_allocation = isinstance(call, Allocation)
        only_wastes = is_allocation and not is_bare and element.size < unit.size
        verb = "allocates" if is_allocation else "covers"
        yield finding_at(
            call,
            f"`{unit.text}` is the size of a pointer, not of the `{element}` data: the call {verb} "
            f"{unit.size} bytes {'in all' if is_bare else 'an element'}, where an element has "
            f"{element.size}.",
            f"Use `sizeof({element})` times the number of elements.",
            is_note=only_wastes,
        )


def _is_right_anyway(call: Sized, unit: SizeOf, is_bare: bool) -> bool:
    """Elements of a pointer's size, or a buffer of bytes, may be meant to hold addresses."""
    if not call.elements:
        return not is_bare
    if any(element.size != unit.size for element in call.elements):
        return False
    if not is_bare:
        return True
    rooms = [side.pointer.place.room for side in call.sides]
    return isinstance(call, Allocation) or not any(rooms) or call.size.number in rooms
