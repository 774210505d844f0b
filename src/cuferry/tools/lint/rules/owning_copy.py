"""A bytewise copy of an object that owns memory."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Side, Trace, Transfer
from cuferry.tools.lint.flow.memory import Space
from cuferry.tools.lint.rule import Found, finding_at, rule
from cuferry.tools.lint.source.ownership import Culprit, container_in, host_owner_in


@rule("copy-of-owning-object", "An object that owns host memory is copied byte by byte.")
def check(trace: Trace) -> Iterator[Found]:
    for transfer in trace.of(Transfer):
        if all(side.claimed is Space.DEVICE for side in transfer.sides):
            continue
        for side in sorted(transfer.sides, key=lambda side: side.claimed is Space.DEVICE):
            if side.element and (owner := _owner(trace, transfer, side)):
                effect = (
                    "Its pointer is overwritten, so it will leak its memory and free a wrong address."
                    if side.role == "destination" and side.claimed is not Space.DEVICE
                    else "Only its host pointer is copied, not the data, and a kernel that follows it faults."
                )
                fix = "Use `cuferry::to_device(value)` and `.to_host(value)`, which copy what it owns"
                is_flat = not owner.member and owner.type.has_method("data")
                yield finding_at(
                    transfer,
                    f"{side} is copied byte by byte, but {owner.describe(side.element, 'owns memory')}. "
                    f"{effect}",
                    f"{fix}, or copy the elements at `.data()`." if is_flat else f"{fix}.",
                )


def _owner(trace: Trace, transfer: Transfer, side: Side) -> Culprit | None:
    assert side.element
    if container := container_in(side.element):
        return container
    # A hand-made deep copy sends the shell, with device pointers put in before or afterwards.
    owner = host_owner_in(side.element, transfer.node.tree)
    is_upload = transfer.sides[0].claimed is Space.DEVICE
    return (
        owner if is_upload and transfer.carried <= {Space.HOST} and not _is_mended(trace, transfer) else None
    )


def _is_mended(trace: Trace, transfer: Transfer) -> bool:
    block = transfer.sides[0].block
    return any(other is not transfer and other.sides[0].block is block for other in trace.of(Transfer))
