"""The report of `cuferry check` as one page, with no script and nothing to fetch."""

import html
import re
import shlex
from collections.abc import Iterable
from importlib import resources

from cuferry.tools.check import bytemap
from cuferry.tools.check.bytemap import PADDING, Cell
from cuferry.tools.check.results import Layout, LayoutFinding, Report, Verdict
from cuferry.tools.check.text_report import summary, without_fix
from cuferry.tools.report import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_COLOURS = 6


class _Markup(str):
    """Text that is HTML already. Any other string is escaped on its way into a tag."""


def _text(text: str) -> _Markup:
    return text if isinstance(text, _Markup) else _Markup(html.escape(printable(text)))


def _tag(name: str, *content: str, **attributes: str) -> _Markup:
    pairs = "".join(f' {key.rstrip("_")}="{_text(value)}"' for key, value in attributes.items() if value)
    return _Markup(f"<{name}{pairs}>{''.join(map(_text, content))}</{name}>")


def _prose(sentence: str) -> _Markup:
    parts = re.split(r"`([^`]*)`", sentence)
    return _Markup("".join(_tag("code", part) if at % 2 else _text(part) for at, part in enumerate(parts)))


def page(report: Report) -> str:
    differing = [_finding(verdict, verdict.finding) for verdict in report.verdicts if verdict.finding]
    agreeing = [_agreement(verdict) for verdict in report.verdicts if not verdict.finding]
    unchecked = [_tag("section", _tag("h3", file), _tag("pre", why)) for file, why in report.unchecked]
    notes = [
        _tag(
            "p",
            _tag("span", f"{note.file}:{note.line} ", class_="place"),
            _prose(f"{note.message} {note.fix}"),
        )
        for note in report.notes
    ]
    body = _tag(
        "main",
        _tag("h1", "cuferry check"),
        _tag("p", summary(report), class_="verdict " + ("bad" if differing or unchecked else "good")),
        _part("Not checked", unchecked),
        _part("Structs that differ", differing),
        _part("Notes", notes),
        _part("Structs that match", agreeing),
        _part(
            "Compilers",
            [_compilers(report), *(_tag("p", each) for each in report.remarks)] * bool(report.asked),
        ),
    )
    style = resources.files("cuferry.tools.check").joinpath("report.css").read_text(encoding="utf-8")
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{_tag('title', 'cuferry check: ' + summary(report))}<style>{style}</style>"
    )
    document = f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>{body}</body></html>'
    return document.encode("ascii", "xmlcharrefreplace").decode()


def _part(title: str, content: list[_Markup]) -> _Markup:
    return _tag("div", _tag("h2", title), *content) if content else _Markup()


def _finding(verdict: Verdict, finding: LayoutFinding) -> _Markup:
    if fix := finding.proven:
        lines = (_tag("span", line, class_=_diff_class(line)) for line in fix.diff.split("\n")[:-1])
        diff = _tag("pre", *lines, class_="diff") if fix.diff else ""
        remedy = _tag(
            "div",
            _tag("h4", "Proven fix"),
            _tag("p", _prose(fix.summary)),
            diff,
            _tag("p", fix.proof),
            class_="fix",
        )
    else:
        remedy = _tag("div", _tag("h4", "Fix"), _tag("p", without_fix(finding)))
    return _tag(
        "section",
        _tag("h3", verdict.name),
        _tag("p", _prose(finding.message)),
        _tag(
            "pre", _tag("span", f"{finding.file}:{finding.line}  ", class_="place"), finding.excerpt.strip()
        ),
        *(_map(host, device, titled=len(finding.maps) > 1) for host, device in finding.maps),
        _tag("h4", "Cause"),
        *(_tag("p", _prose(cause)) for cause in finding.causes),
        remedy,
    )


def _diff_class(line: str) -> str:
    return (
        "place" if line.startswith(("+++", "---", "@@")) else {"+": "added", "-": "removed"}.get(line[:1], "")
    )


def _agreement(verdict: Verdict) -> _Markup:
    figures = f" {verdict.host.size} bytes, aligned to {verdict.host.align}; {verdict.file}:{verdict.line}"
    title = _tag("summary", _tag("code", verdict.name), _tag("span", figures, class_="place"))
    return _tag("details", title, _map(verdict.host, verdict.device, titled=False))


def _map(host: Layout, device: Layout, *, titled: bool) -> _Markup:
    names = dict.fromkeys(slot.name for layout in (host, device) for slot in layout.slots)
    colours = {name: f"c{at % _COLOURS}" for at, name in enumerate(names)}
    bits = 8 * max(host.size, device.size, 1)
    sides = _tag("tr", *(_tag("th", bytemap.heading(layout), colspan="4") for layout in (host, device)))
    titles = _tag(
        "tr", *(_tag("th", title) for title in ("byte", "size", "member", "type") * 2), class_="place"
    )
    rows = (
        _tag(
            "tr", *_cells(row[0], colours), *_cells(row[1], colours), class_="differs" * bytemap.differs(row)
        )
        for row in bytemap.rows(host, device)
    )
    return _tag(
        "figure",
        _tag("figcaption", host.struct) if titled else "",
        *(_strip(layout, bits, colours) for layout in (host, device)),
        _tag("div", _tag("table", sides, titles, *rows, class_="map"), class_="scroll"),
    )


def _strip(layout: Layout, bits: int, colours: dict[str, str]) -> _Markup:
    """The bytes from left to right, on the same scale for both sides."""
    blocks = (
        _tag(
            "span",
            "" if cell.name == PADDING else cell.name,
            class_=colours.get(cell.name, "gap"),
            style=f"left:{100 * cell.start / bits:.3f}%;width:{100 * (cell.end - cell.start) / bits:.3f}%",
            title=f"{cell.name}: byte {cell.position}, size {cell.length}",
        )
        # Where members overlap, the widest is drawn last.
        for cell in sorted(bytemap.cells(layout), key=lambda cell: cell.end - cell.start)
    )
    return _tag("div", _tag("span", layout.side, class_="place"), _tag("div", *blocks), class_="strip")


def _cells(cell: Cell | None, colours: dict[str, str]) -> Iterable[_Markup]:
    if cell is None:
        return [_tag("td")] * 4
    swatch = _tag("i", class_=colours.get(cell.name, "gap"))
    return (
        _tag("td", cell.position),
        _tag("td", cell.length),
        _tag("td", swatch, cell.name),
        _tag("td", cell.type),
    )


def _compilers(report: Report) -> _Markup:
    titles = _tag(
        "tr", *(_tag("th", title) for title in ("side", "version", "compiler", "flags")), class_="place"
    )
    rows = (
        _tag(
            "tr",
            *(
                _tag("td", text)
                for text in (a.side, a.version, f"{a.compiler} ({a.why})", shlex.join(a.flags))
            ),
        )
        for a in report.asked
    )
    return _tag("div", _tag("table", titles, *rows), class_="scroll")
