"""Check one file, from asking the compilers to proving the fixes."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

from cuferry.compile import discovery
from cuferry.compile.cache import Built, merged
from cuferry.errors import Error
from cuferry.reflect.describe import struct_names
from cuferry.tools.findings import Finding, Unchecked, shown
from cuferry.types.differences import as_struct

from . import wording
from .causes import Diagnosis
from .comparison import Comparison
from .guesses import inspect_with_guesses
from .inspection import Answer, Progress
from .notes import notes
from .proofs import Prover, attempts
from .results import Asked, LayoutFinding, Report, Verdict
from .sides import Plan
from .source_text import Sources
from .verdicts import Case, has_members, judge, reached_cases

_UNDECLARED = re.compile(
    r"is undefined|has no member|must be a class or namespace|not a template|not defined"
)


def check_file(
    file: str, plan: Plan, names: Sequence[str], *, with_inner: bool, fix: bool, progress: Progress
) -> Built[Report]:
    answers, remarks = inspect_with_guesses(file, plan, names, progress)
    report = Report(asked=[_asked(answer) for answer in answers], remarks=remarks)
    built = merged(report, *(answer.built for answer in answers))
    sources = Sources(file, (read for answer in answers for read in answer.built.files))
    report.read.update(sources.read)
    comparison = Comparison()
    cases = judge(answers, comparison)
    _account_for_missing(report, file, answers, names, cases, sources)
    roots = [case.pair.host for case in cases.values()]
    reached = reached_cases(cases, comparison)
    listed = {
        name: case for name, case in reached.items() if sources.owns(case.pair.host.file) and "{" not in name
    }
    cases |= listed if with_inner else {}

    found, finished = _explain(file, answers, cases, comparison, sources, fix, progress)
    for name, case in cases.items():
        if reason := next(case.unproven(), None):
            report.unchecked.append(Unchecked(shown(file), f"`{name}`: {reason}"))
        else:
            report.verdicts.append(_verdict(case, found.get(name)))
    report.notes += notes(roots, sources)
    eigen = discovery.eigen_include()
    if eigen and any(read.startswith(f"{eigen.path}/") for read in sources.read):
        report.remarks.append(f"Eigen is {eigen}.")
    return built if finished else Built(report, certain=False)


def _explain(
    file: str,
    answers: Sequence[Answer],
    cases: dict[str, Case],
    comparison: Comparison,
    sources: Sources,
    fix: bool,
    progress: Progress,
) -> tuple[dict[str, LayoutFinding], bool]:
    """The finding of each struct that has one, and whether every trial of a fix ran to its end."""
    diagnoses: dict[tuple[int, int], Diagnosis] = {}
    found, candidates = {}, {}
    for name, case in cases.items():
        if case.difference:
            new = Diagnosis(case.host, case.other, comparison, sources)
            diagnosis = diagnoses.setdefault((id(case.host), id(case.other)), new)
            causes = diagnosis.causes(case.pair, wording.blamed(case.difference, case.pair, sources))
            found[name] = wording.finding(case, case.difference, causes, sources)
            candidates[name] = attempts(causes)
    prover = Prover(file, answers, cases, sources)
    for name, outcome in prover.prove(candidates if fix else {}, progress).items():
        found[name] = wording.with_outcome(found[name], cases[name], outcome, sources)
    return found, prover.finished


def _verdict(case: Case, finding: LayoutFinding | None) -> Verdict:
    layouts = tuple(wording.layout(answer, struct) for answer, struct in case.sides)
    on_gpu = [at for at, (answer, _) in enumerate(case.sides) if answer.side.on_gpu]
    device = layouts[case.against if case.against in on_gpu else on_gpu[0]]
    struct = case.pair.host
    return Verdict(
        case.name, shown(struct.file or ""), struct.line or 0, layouts[0], device, layouts, finding
    )


def _asked(answer: Answer) -> Asked:
    side = answer.side
    return Asked(side.label, str(side.tool.path), side.tool.version, side.tool.why, side.flags)


def _account_for_missing(
    report: Report,
    file: str,
    answers: Sequence[Answer],
    names: Sequence[str],
    cases: dict[str, Case],
    sources: Sources,
) -> None:
    """Report each type that some side lacks. It keeps its case only if that side leaves it undeclared."""
    for name in names:
        types = [answer.description.types[name] for answer in answers if name in answer.description.types]
        if not types:
            report.absent[name] = _why_absent(name, answers[0], file, sources)
        elif not any(map(has_members, types)):
            report.unchecked.append(
                Unchecked(shown(file), f"`{name}` is {types[0]}. Check a struct that holds it.")
            )
    for answer in answers:
        for name, why in answer.description.missing.items():
            struct = next(
                (as_struct(t) for other in answers if (t := other.description.types.get(name))), None
            )
            if name in report.absent:
                continue
            if names or struct is None or not _UNDECLARED.search(why):
                report.unchecked.append(
                    Unchecked(shown(file), f"{answer.side.label} cannot use `{name}`: {why}")
                )
                cases.pop(name, None)
            elif answer.side.on_gpu:
                message = f"`{name}` is not defined for {answer.side.label}, so there is nothing to compare."
                report.notes.append(
                    Finding(shown(struct.file or ""), struct.line or 0, "one-side", message, level="note")
                )


def _why_absent(name: str, answer: Answer, file: str, sources: Sources) -> str:
    """The compiler's message, and the nearest name if there is one."""
    why = answer.description.missing[name]
    template, bracket, arguments = name.partition("<")
    try:
        known = struct_names(answer.side.job(file))
    except Error:
        known = []
    if bracket:  # Debug information has no template that is not instantiated.
        stems = [each.partition("<")[0] for each in known if "<" in each]
        known = [stem + bracket + arguments for stem in (*stems, *sources.struct_names)]

    def last_word(spelling: str) -> str:
        return spelling.partition("<")[0].rpartition("::")[2].lower()

    by_word = {last_word(each): each for each in reversed(known) if each != name}
    close = difflib.get_close_matches(last_word(template), by_word, 1)
    return f"{why.partition('; did you mean')[0]}. Did you mean `{by_word[close[0]]}`?" if close else why
