"""The size of a type that the pointers do not have."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Allocation, Sized, Trace
from cuferry.tools.lint.flow.polynomials import SizeOf
from cuferry.tools.lint.rule import Found, finding_at, rule
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.ownership import is_container


@rule("sizeof-other-type", "A byte count uses the size of another type than that of the elements.")
def check(trace: Trace) -> Iterator[Found]:
    for call in trace.of(Sized):
        unit, elements = call.size.number.unit, call.elements
        if not unit or not unit.size or not elements:
            continue
        if len(elements) == 2 and all(e.is_float for e in elements) and elements[0].size != elements[1].size:
            target, source = call.sides
            yield finding_at(
                call,
                f"{source} holds `{source.element}` and {target} holds `{target.element}`. A copy does not "
                "convert, so the values arrive as garbage.",
                "Give both sides one type, or convert on the host first.",
            )
        elif _measures_a_size(trace, call, unit):
            yield finding_at(
                call,
                f"`{unit.text}` is the {unit.size} bytes of the integer itself, whatever its value.",
                f"Use `sizeof({elements[0]})` times the number of elements.",
            )
        elif all(_disagrees(call, unit, element) for element in elements):
            element = elements[0]
            amount = "too few" if unit.size < element.size else "the wrong number of"
            yield finding_at(
                call,
                f"`{unit.text}` is {unit.size} bytes, but the elements are `{element}`, of {element.size}. "
                f"The call {'allocates' if isinstance(call, Allocation) else 'covers'} {amount} bytes.",
                f"Use `sizeof({element})` times the number of elements.",
            )


def _measures_a_size(trace: Trace, call: Sized, unit: SizeOf) -> bool:
    """As in `sizeof(bytes)` or `sizeof(n)`, unless the elements are such integers."""
    value = unit.operand
    if value is None or call.size.number.lone_factor is not unit:
        return False
    if any(not e.is_number or (e.is_integer and e.size == unit.size) for e in call.elements):
        return False
    return value.mentions_bytes or trace.is_count(value)


def _disagrees(call: Sized, unit: SizeOf, element: CppType) -> bool:
    size = call.size.number
    if unit.type and is_container(unit.type):
        return not is_container(element)
    if unit.size == element.size or (unit.type and unit.type.innermost.size == element.size):
        return False
    if unit.size > element.size:
        # Spare room is harmless, and a struct or an array may be made of the elements.
        rooms = [side.pointer.place.room for side in call.sides]
        fits = all(room is not None and not size.exceeds(room) for room in rooms)
        is_whole = unit.size % element.size == 0 and not unit.of_number and element.is_number
        return not fits and not is_whole and not (element.is_record and _holds(unit, element))
    if element.is_record and size.constant is not None and size.constant < element.size:
        return False
    count = size.without(unit)
    if any(side.pointer.place.room == count * element.size for side in call.sides):
        return True
    if any(factor.sources for factor in count.factors):
        return False
    is_whole = all(coefficient % element.size == 0 for coefficient in size.plain.values())
    if element.is_number or element.is_pointer:
        return not (is_whole and size.constant is None)
    # `3 * n * sizeof(float)` is a fair size for float3, and one of several unknowns may be the 3.
    is_made_of_unit = any(part.size == unit.size for part in element.parts())
    return not (is_made_of_unit and (is_whole or any(len(product) > 1 for product in size.plain)))


def _holds(unit: SizeOf, element: CppType) -> bool:
    return unit.type is None or any(str(part) == str(element) for part in unit.type.parts())
