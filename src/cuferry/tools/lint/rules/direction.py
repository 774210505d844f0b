"""A direction that contradicts where the pointers came from."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Trace, Transfer
from cuferry.tools.lint.flow.memory import Space
from cuferry.tools.lint.rule import Found, finding_at, rule

_KNOWN = (Space.HOST, Space.DEVICE)


@rule("swapped-direction", "The direction of a copy contradicts where its pointers came from.")
def check(trace: Trace) -> Iterator[Found]:
    for transfer in trace.of(Transfer):
        blocks = [trace.source(side.block) for side in transfer.sides]
        for side, block in zip(transfer.sides, blocks, strict=True):
            actual = Space.DEVICE if side.by_symbol and block.space is Space.SYMBOL else block.space
            if side.claimed not in _KNOWN or actual not in _KNOWN or actual is side.claimed:
                continue
            if len(blocks) == 1:
                fix = f"Pass {side.claimed.value} memory" + (
                    ", or use memset." if "set" in transfer.node.name else "."
                )
            elif all(other.space in _KNOWN for other in blocks):
                target, source = (other.space.value.title() for other in blocks)
                fix = f"Use cudaMemcpy{source}To{target}, or check the pointers: the destination comes first."
            else:
                fix = "Correct the direction, or check the pointers: the destination comes first."
            yield finding_at(
                transfer,
                f"The call takes its {side.role} for {side.claimed.value} memory, but {side} is "
                f"{actual.value} memory{block.provenance}. The result is undefined: the call may "
                "fail, or may succeed and so hide the mistake.",
                fix,
            )
