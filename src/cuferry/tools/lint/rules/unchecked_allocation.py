"""An allocation that is used before anything has looked at whether it worked."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Trace, UncheckedUse
from cuferry.tools.lint.rule import Found, finding_at, rule


@rule("unchecked-allocation", "An allocation is used although its failure was ignored. This is a note.")
def check(trace: Trace) -> Iterator[Found]:
    for event in trace.of(UncheckedUse):
        yield finding_at(
            event,
            f"The result of `{event.node.name}` is ignored. If it fails, {event.use.whereabouts} uses "
            "an invalid pointer, and the error shows far from its cause.",
            "Compare the result with cudaSuccess, or use `cuferry::empty<T>`, which throws.",
            is_note=True,
        )
