"""Check files side by side, and remember the results."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from cuferry.compile.cache import Built, cached, code_stamp
from cuferry.compile.process import side_by_side
from cuferry.errors import Error
from cuferry.tools.findings import Unchecked, shown
from cuferry.tools.project import HEADERS, Project

from .results import Report
from .sides import Settings, plan


@dataclass(frozen=True)
class Checker:
    settings: Settings
    project: Project
    fix: bool
    progress: Callable[[str], None]

    def files(self, files: Sequence[str], names: Sequence[str] = ()) -> Report:
        """Check the types with these `names`, or else every struct that `files` define, hold or point to."""
        reports = self.each(dict.fromkeys(map(os.path.abspath, files), names))
        whole = Report()
        for report in reports.values():
            whole.extend(report)
        for name in names:
            reasons = [
                (file, report.absent[name]) for file, report in reports.items() if name in report.absent
            ]
            if len(reasons) == len(reports):
                file, why = max(reasons, key=lambda reason: reason[1].endswith("?"))
                whole.unchecked.append(Unchecked(shown(file), f"There is no struct `{name}` to check: {why}"))
        return whole

    def each(
        self, names: Mapping[str, Sequence[str]], homes: Mapping[str, Sequence[str]] | None = None
    ) -> dict[str, Report]:
        """A report for each file on its `names`.

        `homes` has the files that define those. With it, what they hold or point to is listed as well.
        """

        def one(file: str) -> Report:
            try:
                return self._remembered(os.path.abspath(file), names[file], homes[file] if homes else ())
            except Error as error:
                return Report(unchecked=[Unchecked(shown(file), str(error))])

        # Each file keeps two or three compilers busy.
        reports = side_by_side(one, list(names), max(len(os.sched_getaffinity(0)) // 2, 1))
        return dict(zip(names, reports, strict=True))

    def _remembered(self, file: str, names: Sequence[str], homes: Sequence[str]) -> Report:
        if not os.path.isfile(file):
            raise Error("There is no such file.")
        if '"' in file or "\n" in file:
            raise Error("No #include can name a path with a double quote or a line break in it. Rename it.")
        headers = [home for home in homes if home.endswith(HEADERS)]
        chosen = plan(file, replace(self._settings_for(file), headers=headers))
        with_inner = bool(homes) or not names

        def run() -> Built[Report]:
            from .one_file import check_file  # A repeat on unchanged files needs none of this.

            return check_file(
                file, chosen, names, with_inner=with_inner, fix=self.fix, progress=self.progress
            )

        sides = [(side, side.job(file).key) for side in chosen.sides]
        asked = sides, chosen.is_from_build, names, with_inner, self.fix
        return cached(("check", code_stamp("tools"), asked, os.getcwd()), run)

    def _settings_for(self, file: str) -> Settings:
        """A build knows the folders of the files that it reads, unless it hides its CUDA as FindCUDA does."""
        given = self.settings
        if given.database and given.database.reading(file) and given.database.nearest(file, cuda=True):
            return given
        found = self.project.include_flags(file, [*given.host_flags, *given.device_flags])
        return replace(given, found_flags=found)
