"""Prove that structs are laid out alike on the host and the GPU; explain and fix those that are not."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from cuferry.compile.cache import Built, cached, code_stamp
from cuferry.compile.process import side_by_side
from cuferry.errors import Error
from cuferry.tools.findings import Unchecked, shown

from .results import Report
from .sides import Settings, plan

__all__ = ["Report", "Settings", "check"]


def check(
    files: Sequence[str],
    settings: Settings,
    names: Sequence[str] = (),
    *,
    fix: bool = True,
    progress: Callable[[str], None] = lambda label: None,
) -> Report:
    """Check the types with these `names`, or else every struct that `files` define, hold or point to."""
    names = list(dict.fromkeys(names))
    paths = list(dict.fromkeys(map(os.path.abspath, files)))

    def one(file: str) -> Report:
        try:
            return _remembered(file, settings, names, fix, progress)
        except Error as error:
            return Report(unchecked=[Unchecked(shown(file), str(error))])

    # Each file keeps two or three compilers busy.
    reports = side_by_side(one, paths, max(len(os.sched_getaffinity(0)) // 2, 1))
    whole = Report()
    for report in reports:
        whole.extend(report)
    for name in names:
        reasons = [
            (file, report.absent[name])
            for file, report in zip(paths, reports, strict=True)
            if name in report.absent
        ]
        if len(reasons) == len(paths):
            file, why = max(reasons, key=lambda reason: reason[1].endswith("?"))
            whole.unchecked.append(Unchecked(shown(file), f"There is no struct `{name}` to check: {why}"))
    return whole


def _remembered(
    file: str, settings: Settings, names: Sequence[str], fix: bool, progress: Callable[[str], None]
) -> Report:
    if not os.path.isfile(file):
        raise Error(
            "It is a folder. Name the files in it." if os.path.isdir(file) else "There is no such file."
        )
    if '"' in file or "\n" in file:
        raise Error("No #include can name a path with a double quote or a line break in it. Rename it.")
    chosen = plan(file, settings)

    def run() -> Built[Report]:
        from .one_file import check_file  # A repeat on unchanged files needs none of this.

        return check_file(file, chosen, names, fix=fix, progress=progress)

    sides = [(side, side.job(file).key) for side in chosen.sides]
    return cached(("check", code_stamp("tools"), sides, names, fix, os.getcwd()), run)
