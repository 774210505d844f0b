"""Host memory that a kernel reads or writes."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Access, Launch, Trace
from cuferry.tools.lint.flow.memory import Block, Space
from cuferry.tools.lint.rule import Found, finding_at, rule
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.ownership import copies_plainly


@rule("host-pointer-to-kernel", "A kernel is handed ordinary host memory.")
def check(trace: Trace) -> Iterator[Found]:
    # Some systems let kernels reach all host memory, and a program that asks for that means to use it.
    if trace.asks_about_pageable_access:
        return
    for access in trace.of(Access):
        block, launch = trace.source(access.place.block), access.launch
        if launch is None:
            continue
        where = "" if access.node is launch.node else f" at `{access.node.text}` on {access.node.whereabouts}"
        fault = f"faults with an illegal address{where}."
        if owner := launch.captured.get(access.place.block):
            yield from _captured_this(trace, access, launch, owner, fault)
        elif block.space is Space.HOST:
            yield finding_at(
                launch,
                f"The kernel is handed host memory{block.provenance}, and {fault}",
                "Pass a device copy: `cuferry::to_device(value)` also copies what nested pointers lead to.",
            )
        elif block.space is Space.SYMBOL:
            yield finding_at(
                launch,
                f"The kernel is handed the host's placeholder for a device variable{block.provenance}, "
                f"and {fault}",
                "Name the variable in the kernel, or pass the pointer from cudaGetSymbolAddress.",
            )


def _captured_this(
    trace: Trace, access: Access, launch: Launch, owner: CppType, fault: str
) -> Iterator[Found]:
    block = trace.source(access.place.block)
    cause = "The lambda names a member, so it captures the pointer `this`"
    fix = "Copy the members that it uses into local variables before the lambda, and use those in it."
    if copies_plainly(owner):
        fix += " If it only reads them, capturing `[*this]` or `[=, *this]` does that too."
    if block.space in (Space.HOST, Space.SYMBOL):
        yield finding_at(
            launch, f"{cause}. That leads to host memory{block.provenance}, and the kernel {fault}", fix
        )
    elif _has_no_caller(trace, block) and not owner.has_method("operator new"):
        message = f"{cause}. Unless the `{owner}` is in managed or pinned memory, the kernel {fault}"
        # The note belongs to the access, so that it does not take the place of an error in the launch.
        yield access, finding_at(launch, message, fix, is_note=True)[1]


def _has_no_caller(trace: Trace, block: Block) -> bool:
    """Whether the block is the object of a method, and nothing in the file shows where that is."""
    return block.space is Space.UNKNOWN and block.method is not None and block.method not in trace.called
