"""Host memory that a kernel reads or writes."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Access, Trace
from cuferry.tools.lint.flow.memory import Space
from cuferry.tools.lint.rule import Found, finding_at, rule


@rule("host-pointer-to-kernel", "A kernel is handed ordinary host memory.")
def check(trace: Trace) -> Iterator[Found]:
    # Some systems let kernels reach all host memory, and a program that asks for that means to use it.
    if trace.asks_about_pageable_access:
        return
    for access in trace.of(Access):
        block, launch = trace.source(access.place.block), access.launch
        if launch is None or block.space not in (Space.HOST, Space.SYMBOL):
            continue
        where = "" if access.node is launch.node else f" at `{access.node.text}` on {access.node.whereabouts}"
        if block.space is Space.HOST:
            memory = "host memory"
            fix = "Pass a device copy: `cuferry::to_device(value)` also copies what nested pointers lead to."
        else:
            memory = "the host's placeholder for a device variable"
            fix = "Name the variable in the kernel, or pass the pointer from cudaGetSymbolAddress."
        yield finding_at(
            launch,
            f"The kernel is handed {memory}{block.provenance}, and faults with an illegal address{where}.",
            fix,
        )
