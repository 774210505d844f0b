"""Device memory that the host reads or writes."""

import re
from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Access, Trace
from cuferry.tools.lint.flow.memory import Space
from cuferry.tools.lint.rule import Found, finding_at, rule

# The loops under these pragmas look like host code, but run on the device.
_OFFLOADS = re.compile(rb"\b(deviceptr|is_device_ptr|has_device_addr)\s*\(")


@rule("host-deref-of-device-pointer", "Host code reads or writes device memory.")
def check(trace: Trace) -> Iterator[Found]:
    for access in trace.of(Access):
        block = trace.source(access.place.block)
        if access.launch or _OFFLOADS.search(access.node.tree.text(access.node.position.file)):
            continue
        if block.space is Space.DEVICE:
            yield finding_at(
                access,
                f"`{access.node.text}` touches device memory{block.provenance} on the host, which crashes "
                "with a segmentation fault.",
                "Work on a host copy and move it with cudaMemcpy, or use `cuferry::mirror<T>` or managed "
                "memory.",
            )
        elif block.space is Space.SYMBOL and block.origin and not block.origin.type.innermost.is_const:
            yield finding_at(
                access,
                f"`{access.node.text}` touches a device variable on the host. It reaches a placeholder that "
                "kernels never see.",
                "Use cudaMemcpyToSymbol or cudaMemcpyFromSymbol, or declare the variable `__managed__`.",
            )
