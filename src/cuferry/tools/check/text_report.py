"""The report of `cuferry check` as text, as JSON, and as findings for SARIF."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict

from cuferry.tools.check import bytemap
from cuferry.tools.check.bytemap import Cell, Row
from cuferry.tools.check.results import Layout, Problem, Report, Verdict
from cuferry.tools.report import Finding, Unchecked, counted, print_text, printable, styled

_WIDEST_TYPE = 28
_MOST_ROWS = 40


def findings(report: Report) -> list[Finding]:
    found = [
        Finding(p.file, p.line, "layout", " ".join((p.message, *p.causes)), _fix_in_a_line(p))
        for verdict in report.verdicts
        if (p := verdict.problem)
    ]
    return found + _notes(report)


def print_report(report: Report) -> None:
    differing = {verdict.host.struct for verdict in report.verdicts if verdict.problem}
    for verdict in report.verdicts:
        if verdict.problem is None:
            figures = f"{counted(verdict.host.size, 'byte')}, aligned to {verdict.host.align}"
            print(f"{styled('agrees:', 'good')} {printable(verdict.name)} ({figures})")
    if len(differing) < len(report.verdicts):
        print()
    explained = []
    first_with_diff: dict[str, str] = {}
    for verdict in report.verdicts:
        if problem := verdict.problem:
            brief = problem.culprit in differing and _fixed_by_culprit(problem, report)
            diff = problem.fix.diff if problem.fix and not brief else ""
            owner = first_with_diff.setdefault(diff, verdict.name)
            lines = _explanation(problem, shown_for=owner if diff and owner != verdict.name else None)
            detail = f"  See `{problem.culprit}`." if brief else "\n".join(lines)
            explained.append(
                Finding(
                    problem.file,
                    problem.line,
                    "layout",
                    problem.message,
                    excerpt=problem.excerpt,
                    detail=detail,
                )
            )
    print_text([*explained, *_notes(report)], [Unchecked(*item) for item in report.unchecked])
    if report.unchecked:
        print()
    for asked in report.asked:
        flags = f": {shlex.join(asked.flags)}" if asked.flags else ""
        print(styled(f"Asked {asked.side} {asked.version}, {asked.compiler} ({asked.why}){flags}", "dim"))
    for remark in report.remarks:
        print(styled(remark, "dim"))
    print(summary(report))


def summary(report: Report) -> str:
    total, differing = len(report.verdicts), sum(bool(verdict.problem) for verdict in report.verdicts)
    if report.unchecked:
        return f"The check is incomplete: {counted(total, 'struct')} compared, {differing} found to differ."
    if differing:
        return f"{differing} of {counted(total, 'struct')} {'differs' if differing == 1 else 'differ'}."
    if not total:
        return "There are no structs to check."
    return f"{counted(total, 'struct')} {'agrees' if total == 1 else 'agree'}."


def without_fix(problem: Problem) -> str:
    return (
        f"None found: {counted(problem.tried, 'change')} tried without success."
        if problem.tried
        else "None was tried."
    )


def document(report: Report) -> dict[str, object]:
    return {
        "types": [_type(verdict) for verdict in report.verdicts],
        "notes": [asdict(note) for note in report.notes],
        "unchecked": [{"file": file, "reason": reason} for file, reason in report.unchecked],
        "compilers": [asdict(asked) for asked in report.asked],
        "remarks": report.remarks,
    }


def _type(verdict: Verdict) -> dict[str, object]:
    entry: dict[str, object] = {
        "name": verdict.name,
        "agree": verdict.problem is None,
        "host": _figures(verdict.host),
        "device": _figures(verdict.device),
        "file": verdict.file,
        "line": verdict.line,
    }
    if problem := verdict.problem:
        entry["difference"] = {
            "message": problem.message,
            "member": problem.member,
            "file": problem.file,
            "line": problem.line,
            "between": [layout.side for layout in problem.maps[0]],
            "causes": problem.causes,
        }
        entry["fix"] = problem.fix and asdict(problem.fix)
    entry["sides"] = [
        {
            "side": layout.side,
            "size": layout.size,
            "sizeof": layout.sizeof or layout.size,
            "align": layout.align,
            "members": [vars(slot) for slot in layout.slots],
        }
        for layout in verdict.layouts
    ]
    return entry


def _figures(layout: Layout) -> dict[str, object]:
    offsets = {slot.name: slot.offset for slot in layout.slots if slot.bits is None}
    return {"size": layout.size, "align": layout.align, "offsets": offsets}


def _notes(report: Report) -> list[Finding]:
    return [
        Finding(n.file, n.line, n.rule, f"{n.message} {n.advice}".strip(), level="note") for n in report.notes
    ]


def _fix_in_a_line(problem: Problem) -> str:
    return f"{problem.fix.summary} {problem.fix.proof}" if problem.fix else ""


def _fixed_by_culprit(problem: Problem, report: Report) -> bool:
    """Whether the report on the inner struct says all that there is to say."""
    inner = next(v.problem for v in report.verdicts if v.problem and v.host.struct == problem.culprit)
    fixes = [each.fix and (each.fix.summary, each.fix.diff) for each in (inner, problem)]
    return inner.culprit is None and inner.causes == problem.causes and fixes[0] == fixes[1]


def _explanation(problem: Problem, shown_for: str | None) -> Iterator[str]:
    for host, device in problem.maps:
        yield ""
        yield from _side_by_side(host, device)
    yield ""
    yield from (f"  cause: {cause}" for cause in problem.causes)
    if problem.fix is None:
        yield f"  fix: {without_fix(problem)}"
        return
    if shown_for:
        yield f"  proven fix: The change that is shown for `{shown_for}`."
    else:
        yield f"  proven fix: {problem.fix.summary}"
        yield from (f"      {line}" for line in problem.fix.diff.split("\n")[:-1])
    yield f"    {problem.fix.proof}"


def _side_by_side(host: Layout, device: Layout) -> Iterator[str]:
    rows = bytemap.rows(host, device)
    first = next((at for at, row in enumerate(rows) if bytemap.differs(row)), len(rows))
    start = max(min(first - 3, len(rows) - _MOST_ROWS), 0)
    shown = rows[start : start + _MOST_ROWS]
    left, right = (
        _column([row[side] for row in shown], layout) for side, layout in enumerate((host, device))
    )
    width = max(map(len, left))
    marks = [" ", " ", *map(_mark, shown)]
    yield f"    {host.struct}"
    for at, (mark, ours, theirs) in enumerate(zip(marks, left, right, strict=True)):
        if at == 2 and start:
            yield f"    ({counted(start, 'equal row')} above)"
        yield f"  {mark} {ours:<{width}} | {theirs}".rstrip()
    if rest := len(rows) - start - len(shown):
        yield f"    ({counted(rest, 'more row')}; --format html shows all)"


def _mark(row: Row) -> str:
    return "!" if bytemap.differs(row) else " "


def _column(cells: list[Cell | None], layout: Layout) -> list[str]:
    table = [("byte", "size", "member", "type")]
    table += [(c.position, c.length, c.name, _short(c.type)) if c else ("", "", "", "") for c in cells]
    widths = [max(len(row[at]) for row in table) for at in range(3)]
    lines = [f"{a:>{widths[0]}}  {b:>{widths[1]}}  {c:<{widths[2]}}  {d}".rstrip() for a, b, c, d in table]
    return [bytemap.heading(layout), *lines]


def _short(type: str) -> str:
    return type if len(type) <= _WIDEST_TYPE else type[: _WIDEST_TYPE - 3] + "..."
