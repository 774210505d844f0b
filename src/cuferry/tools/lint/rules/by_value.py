"""A kernel parameter that is unsafe to copy byte by byte."""

from collections.abc import Iterator

from cuferry.reflect.libraries import SHARED_POINTERS
from cuferry.tools.lint.flow.events import Launch, Trace
from cuferry.tools.lint.rule import Found, finding_at, rule
from cuferry.tools.lint.source.ownership import container_in, shallow_owner_in, vtable_in


@rule("owning-object-by-value", "An object that owns memory or has a vtable is passed by value to a kernel.")
def check(trace: Trace) -> Iterator[Found]:
    for launch in trace.of(Launch):
        for argument, kind in launch.arguments:
            if not kind.is_record:
                continue
            # A shared_ptr member is a known way to keep device memory alive for as long as any copy.
            if culprit := container_in(kind, apart_from=SHARED_POINTERS):
                cause = culprit.describe(kind, "owns memory")
                effect = "The kernel gets a host object whose elements it cannot reach, and faults on them."
                fix = "Take a `cuferry::view<T>`, and pass the `.view()` of `cuferry::to_device(value)`."
            elif culprit := vtable_in(kind):
                cause = culprit.describe(kind, "has virtual functions")
                effect = "The kernel's copy points to the host's vtable, so a virtual call on it faults."
                fix = "Pass a plain struct of its data, or construct the object in a kernel."
            elif culprit := shallow_owner_in(kind, launch.node.tree):
                cause = culprit.describe(kind, "frees memory in its destructor")
                effect = "The launch destroys its copy, so the original dangles and is later freed again."
                fix = "Pass the pointer that it holds, or a struct with no destructor."
            else:
                continue
            yield finding_at(
                launch, f"`{argument.text}` is passed by value to a kernel, but {cause}. {effect}", fix
            )
