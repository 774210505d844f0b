"""The rules about lifetimes and order. The timeline finds the mistakes, and these put them into words."""

from collections.abc import Iterator

from cuferry.tools.lint.flow.events import Trace
from cuferry.tools.lint.rule import Found, Rule, finding_at
from cuferry.tools.lint.timeline.state import Mistake


def _rule(name: str, summary: str, message: str, fix: str) -> Rule:
    def check(trace: Trace) -> Iterator[Found]:
        for mistake in trace.of(Mistake):
            if mistake.rule == name:
                words = {
                    "what": f"`{mistake.what}`",
                    "line": mistake.cause.whereabouts,
                    "detail": mistake.detail,
                }
                yield finding_at(mistake, message.format(**words), fix.format(**words), mistake.is_note)

    return Rule(name, summary, check)


CHECKS = (
    _rule(
        "allocation-without-address",
        "An allocation is given a pointer's value, not its address.",
        "The allocation is given {what} itself, and cannot set it. It fails or writes to a stray address.",
        "Put `&` before {what}.",
    ),
    _rule(
        "allocation-through-copy",
        "An allocation is stored in a parameter or a loop's variable that is only a copy.",
        "{what} is only a copy, made on {line}, so the original pointer is not set and the memory leaks.",
        "{detail}",
    ),
    _rule(
        "never-allocated",
        "A null or uninitialised pointer is copied to or from, or used by a kernel.",
        "{what} is still {detail} here: nothing has allocated it. The call fails, or the kernel faults.",
        "Allocate it first. A helper that does so must take the pointer by reference or by address.",
    ),
    _rule(
        "shallow-copy-of-owner",
        "An object that frees CUDA memory in its destructor is copied member by member.",
        "{what} is copied member by member, so two `{detail}` objects hold the same memory. The first "
        "destructor frees it under the other.",
        "Pass it by reference, and delete the copy constructor and assignment of `{detail}` or make them "
        "copy the data.",
    ),
    _rule(
        "use-after-free",
        "Memory is used after it was freed.",
        "{what} is used after {line} freed its memory. The call fails, or it reaches another allocation.",
        "Free the memory after its last use.",
    ),
    _rule(
        "dangling-pointer",
        "A pointer into a temporary or a local object is used after that has ended.",
        "{what} points into the object made on {line}, which has been destroyed by now.",
        "Keep the object in a variable that lives for as long as the pointer is used.",
    ),
    _rule(
        "double-free",
        "Memory is freed twice.",
        "{what} was already freed by {line}. The call fails, or it frees another allocation.",
        "Free it once, or set the pointer to `nullptr` after the first time.",
    ),
    _rule(
        "mismatched-free",
        "Memory is freed by a function that does not match its allocation.",
        "This call cannot free {what}, whose memory comes from {line}. It fails or corrupts the heap.",
        "{detail}",
    ),
    _rule(
        "access-before-wait",
        "The host uses memory that a copy or a kernel is still working on.",
        "{what} touches memory that the work started on {line} may still be using. Nothing has "
        "waited for it, so the result depends on timing.",
        "Call cudaStreamSynchronize on that stream first, or cudaDeviceSynchronize.",
    ),
    _rule(
        "async-source-reused",
        "The host changes the source of an asynchronous copy that may not have run.",
        "{what} is overwritten while the copy started on {line} may not have read it yet, so the device can "
        "get the new values.",
        "Call cudaStreamSynchronize on that stream first, or give each copy a buffer of its own.",
    ),
    _rule(
        "stream-race",
        "A copy and a kernel use the same memory on streams that nothing orders.",
        "{what} may still be being written by {line}, on a stream that this one does not wait for.",
        "Put both on one stream, with an Async copy, or call cudaDeviceSynchronize between them.",
    ),
)
