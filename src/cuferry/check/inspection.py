"""Ask every side about one file."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..errors import CompileError
from ..toolchain.cache import Built
from ..toolchain.describe import Description, describe
from ..toolchain.process import side_by_side
from .results import shown
from .sides import WRAPPER, Plan, Side

Progress = Callable[[str], None]

_CUDA_WORDS = re.compile(
    r"__(host|device|global|constant|shared|forceinline|align|half|nv_\w+)|<<<|\b(threadIdx|blockIdx|dim3|cuda[A-Z]\w+)\b"
    r"|\b(u?(char|short|int|long|longlong)|float|double)[1-4]\b"
)


@dataclass(frozen=True)
class View:
    """What one side makes of the file."""

    side: Side
    built: Built[Description]

    @property
    def description(self) -> Description:
        return self.built.value


def look(
    side: Side, file: str, names: Sequence[str], hints: Sequence[str] = (), *, all_structs: bool = False
) -> View:
    """Raises CompileError with the side's diagnostics."""
    try:
        return View(side, describe(side.job(file), names=names, hints=hints, defined_in=[file] * all_structs))
    except CompileError as error:
        log = str(error).partition("\n")[2]
        log = re.sub(rf"(?m)^(In file included| +) from {WRAPPER}:\d[:,]\n", "", log).replace(
            WRAPPER, shown(file)
        )
        raise CompileError(f"{side.label} could not compile it:\n{log}") from None


def inspect(file: str, plan: Plan, names: Sequence[str], progress: Progress) -> tuple[list[View], list[str]]:
    """Each side's view, the host's first, and remarks on who was asked. With no `names`, of every struct."""
    remarks = []
    others = list(plan.others)
    first = None
    if plan.host:
        try:
            first = look(plan.host, file, names, all_structs=not names)
        except CompileError as error:
            if others[0].on_gpu or not _is_cuda_source(file, str(error)):
                raise
            remarks.append(
                f"{plan.host.label} cannot read the CUDA in {shown(file)}, so the host is nvcc's host pass."
            )
            others = [plan.stand_in, *others] if plan.stand_in else others
    first = first or look(others.pop(0), file, names, all_structs=not names)
    progress(f"{shown(file)}: {first.side.label}")
    wanted = list(first.description.types)
    if names and not wanted and plan.host is None:
        return [first], remarks

    def ask(side: Side) -> View:
        view = look(
            side, file, names or wanted, first.description.probed, all_structs=not names and not side.on_gpu
        )
        progress(f"{shown(file)}: {side.label}")
        return view

    views = side_by_side(ask, others)
    # nvcc's host pass also sees what is under `#ifdef __CUDACC__`.
    further = [name for view in views for name in view.description.types if name not in (names or wanted)]
    if further:
        wanted += further
        views = side_by_side(lambda view: ask(view.side) if view.side.on_gpu else view, views)
    return [first, *views], remarks


def inspect_again(
    views: Sequence[View], sides: Sequence[Side], file: str, known: Mapping[Side, View]
) -> list[View]:
    """The views of the same types from changed `sides`, or of a changed file."""

    def ask(both: tuple[View, Side]) -> View:
        view, side = both
        return known.get(side) or look(side, file, list(view.description.types), view.description.probed)

    return side_by_side(ask, list(zip(views, sides, strict=True)))


def _is_cuda_source(file: str, log: str) -> bool:
    """Whether the host compiler's first complaint is about CUDA, and not about a missing file."""
    complaint = re.search(r"error: .*(\n.*)?", log)
    if file.endswith(".cu"):
        return True
    return complaint is not None and "fatal error" not in log and bool(_CUDA_WORDS.search(complaint[0]))
