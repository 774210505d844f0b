"""A size that ends in the middle of an object."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Allocation, Sized, Trace
from cuferry.tools.lint.rule import Found, finding_at, rule


@rule("partial-object", "A byte count covers only part of an object.")
def check(trace: Trace) -> Iterator[Found]:
    for call in trace.of(Sized):
        size, elements = call.size.number.constant, call.elements
        # A computed size, such as an offsetof, and a buffer of bytes on one side, show intent.
        is_computed = any(factor.sources for factor in call.size.number.factors)
        is_bytes = any(
            side.pointer.as_bytes or (side.element and side.element.size == 1) for side in call.sides
        )
        if not size or size < 0 or not elements or is_computed or is_bytes or call.height:
            continue
        # Setting the lowest byte is a known way to store a small integer.
        if size == 1 and "Memset" in call.node.name and elements[0].is_integer:
            continue
        if all(size < element.size or (element.is_number and size % element.size) for element in elements):
            element = elements[0]
            if isinstance(call, Allocation):
                if size > element.size:
                    continue
                effect = "The rest of it lies outside the allocation."
            else:
                effect = "The rest of it keeps whatever was there before."
            yield finding_at(
                call,
                f"{call.size} comes to {size}, which ends inside one `{element}` of {element.size} bytes. "
                f"{effect}",
                f"Use a multiple of `sizeof({element})`. To copy one member, pass that member's address.",
            )
