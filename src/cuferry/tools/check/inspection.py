"""Ask every side about one file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from cuferry.compile.cache import Built
from cuferry.compile.process import CompilerError, side_by_side
from cuferry.errors import CompileError
from cuferry.reflect.describe import Description, describe
from cuferry.tools.findings import shown

from .sides import WRAPPER, Plan, Side

Progress = Callable[[str], None]

_CUDA_WORDS = re.compile(
    r"__(host|device|global|constant|shared|forceinline|align|half|nv_\w+)|<<<|\b(threadIdx|blockIdx|dim3|cuda[A-Z]\w+)\b"
    r"|\b(u?(char|short|int|long|longlong)|float|double)[1-4]\b"
)


class SideError(CompileError):
    """`side` could not compile the file."""

    side: Side


@dataclass(frozen=True)
class Answer:
    """What one side makes of the file."""

    side: Side
    built: Built[Description]

    @property
    def description(self) -> Description:
        return self.built.value


def look(
    side: Side, file: str, names: Sequence[str], hints: Sequence[str] = (), *, all_structs: bool = False
) -> Answer:
    """Raises SideError with the side's diagnostics."""
    try:
        return Answer(
            side, describe(side.job(file), names=names, hints=hints, defined_in=[file] * all_structs)
        )
    except CompilerError as error:
        log = error.diagnostics
        log = re.sub(rf"(?m)^(In file included| +) from {WRAPPER}:\d[:,]\n", "", log).replace(
            WRAPPER, shown(file)
        )
        failure = SideError(f"{side.label} could not compile it:\n{log}")
        failure.side = side
        raise failure from None


def inspect(
    file: str, plan: Plan, names: Sequence[str], progress: Progress
) -> tuple[list[Answer], list[str]]:
    """Each side's answer, the host's first, and remarks on who was asked. No `names` means all structs."""
    remarks: list[str] = []
    wanted = list(names)
    hints: list[str] = []

    def ask(side: Side, *, discover: bool = not names) -> Answer:
        answer = look(side, file, wanted, hints, all_structs=discover and not side.on_gpu)
        progress(f"{shown(file)}: {side.label}")
        return answer

    def ask_or_replace(both: tuple[Side, Side | None]) -> Answer | None:
        side, stand_in = both
        try:
            return ask(side)
        except CompileError as error:
            if side.tool.kind != "host" or plan.others[0].on_gpu or not _is_cuda_source(file, str(error)):
                raise
        remarks.append(
            f"{side.label} cannot read the CUDA in {shown(file)}, so the host is nvcc's host pass."
        )
        return ask(stand_in) if stand_in else None

    pending = [*plan.hosts, *((side, None) for side in plan.others)]
    while (first := ask_or_replace(pending.pop(0))) is None:
        pass
    if names and not first.description.types and not plan.hosts and len(plan.others) <= 2:
        return [first], remarks
    wanted, hints = wanted or list(first.description.types), first.description.probed
    answers = [first, *filter(None, side_by_side(ask_or_replace, pending, most_at_once()))]

    # A host side may see structs that the first does not, such as those under `#ifdef __CUDACC__`.
    known = set(wanted)
    wanted = list(
        dict.fromkeys([*wanted, *(name for answer in answers for name in answer.description.types)])
    )

    def complete(answer: Answer) -> Answer:
        old = answer.description
        if all(name in known or name in old.types or name in old.missing for name in wanted):
            return answer
        new = ask(answer.side, discover=False)
        if not answer.side.on_gpu:
            new.description.missing = old.missing
        return new

    return side_by_side(complete, answers, most_at_once()), sorted(remarks)


def most_at_once() -> int:
    """Every architecture of every set of flags is a side, and there can be more than memory has room for."""
    return max(len(os.sched_getaffinity(0)), 3)


def inspect_again(
    answers: Sequence[Answer], sides: Sequence[Side], file: str, known: Mapping[Side, Answer]
) -> list[Answer]:
    """The answers on the same types from changed `sides`, or of a changed file."""

    def ask(both: tuple[Answer, Side]) -> Answer:
        answer, side = both
        return known.get(side) or look(side, file, list(answer.description.types), answer.description.probed)

    return side_by_side(ask, list(zip(answers, sides, strict=True)), most_at_once())


def _is_cuda_source(file: str, log: str) -> bool:
    """Whether the host compiler's first complaint is about CUDA, and not about a missing file."""
    complaint = re.search(r"error: .*(\n.*)?", log)
    if file.endswith(".cu"):
        return True
    return complaint is not None and "fatal error" not in log and bool(_CUDA_WORDS.search(complaint[0]))
