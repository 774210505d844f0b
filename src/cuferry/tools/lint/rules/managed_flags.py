"""Flags that cudaMallocManaged refuses."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Allocation, Trace
from cuferry.tools.lint.rule import Found, finding_at, rule

_ATTACH_GLOBAL, _ATTACH_HOST = 1, 2


@rule("bad-managed-flags", "cudaMallocManaged is given flags that it refuses.")
def check(trace: Trace) -> Iterator[Found]:
    for allocation in trace.of(Allocation):
        flags = allocation.flags.number.constant if allocation.flags else None
        if flags not in (None, _ATTACH_GLOBAL, _ATTACH_HOST):
            yield finding_at(
                allocation,
                f"The flags are {flags}, but cudaMallocManaged takes only cudaMemAttachGlobal or "
                f"cudaMemAttachHost. It fails with cudaErrorInvalidValue, and using {allocation.sides[0]} "
                "crashes.",
                "Leave the flags out, or pass cudaMemAttachGlobal.",
            )
