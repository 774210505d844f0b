"""A number of elements where a number of bytes is due."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Allocation, Sized, Trace
from cuferry.tools.lint.flow.polynomials import Number
from cuferry.tools.lint.rule import Found, finding_at, rule


@rule("element-count-as-bytes", "A number of elements is given where a number of bytes is due.")
def check(trace: Trace) -> Iterator[Found]:
    for call in trace.of(Sized):
        number = call.size.number
        if call.height or not call.elements:
            continue
        if _scales_one_term(trace, call):
            yield finding_at(
                call,
                f"In {call.size}, `sizeof` multiplies only one term. The rest still counts elements, but the "
                "call takes bytes.",
                "Put the whole number of elements in parentheses.",
            )
        if number.mentions_bytes or number.constant in (0, 1):
            continue
        element = call.elements[0]
        rooms = [side.pointer.place.room for side in call.sides]
        # A literal such as 4 may be the size of one element, or of one side.
        is_exact = number.constant is not None and (number.constant == element.size or number in rooms)
        if trace.is_count(number) or (number * element.size in rooms and not is_exact):
            effect = "is allocated" if isinstance(call, Allocation) else "is covered"
            yield finding_at(
                call,
                f"{call.size} counts elements, but the call takes bytes. Each `{element}` has "
                f"{element.size}, so only 1/{element.size} of the data {effect}.",
                f"Multiply it by `sizeof({element})`. `cuferry::to_device` needs no size at all.",
            )


def _scales_one_term(trace: Trace, call: Sized) -> bool:
    """As in `n + 1 * sizeof(float)`."""
    number = call.size.number
    bare = Number(term for term in number.terms.items() if not any(f.in_bytes for f in term[0]))
    scaled = number - bare
    unit = scaled.unit
    if not unit or bare.constant is not None or any(e.size != unit.size for e in call.elements):
        return False
    return trace.is_count(bare) or trace.is_count(bare + scaled.without(unit))
