"""A bytewise copy of an object with virtual functions."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Trace, Transfer
from cuferry.tools.lint.rule import Found, finding_at, rule
from cuferry.tools.lint.source.ownership import vtable_in


@rule("copy-of-polymorphic-object", "An object with a vtable is copied between the host and the device.")
def check(trace: Trace) -> Iterator[Found]:
    for transfer in trace.of(Transfer):
        if not transfer.crosses:
            continue
        for side in transfer.sides:
            if side.element and (culprit := vtable_in(side.element)):
                yield finding_at(
                    transfer,
                    f"{culprit.describe(side.element, 'has virtual functions')}. The copy keeps the address "
                    "of the other side's vtable, so a virtual call on it faults.",
                    "Construct the object where it is used, with placement `new` in a kernel, or copy a "
                    "plain struct of its data.",
                )
