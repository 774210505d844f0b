"""Findings as text and JSON.

Names and lines from the user's source are data: they reach a terminal only through `printable`.
"""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TextIO

from cuferry.tools.findings import Finding, Unchecked

_STYLES = {"bold": "1", "dim": "2", "error": "1;31", "note": "1;36", "good": "1;32"}


def printable(text: str) -> str:
    """Spell out every character that could steer a terminal or reorder a line. Line breaks and tabs stay."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def styled(text: str, style: str, stream: TextIO | None = None) -> str:
    """`printable(text)`, in colour if the stream (standard output by default) is a terminal that wants it."""
    text = printable(text)
    terminal = (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb"
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if terminal and not os.environ.get("NO_COLOR") else text


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def print_error(message: str) -> None:
    print(f"cuferry: {styled('error:', 'error', sys.stderr)} {printable(message)}", file=sys.stderr)


def print_text(findings: Iterable[Finding], unchecked: Iterable[Unchecked] = (), summary: str = "") -> None:
    """Print in the `file:line:column: level:` form that editors and CI logs turn into links."""
    for finding in findings:
        parts = (_one_line(finding.file), finding.line, finding.column)
        place = styled(":".join(str(part) for part in parts if part) + ":", "bold")
        level = styled(f"{finding.level}:", finding.level)
        print(f"{place} {level} {printable(finding.message)} {styled(f'[{finding.rule}]', 'dim')}")
        if finding.excerpt:
            print(f"{styled(f'{finding.line:>6} |', 'dim')} {printable(finding.excerpt)}")
        if finding.detail:
            print(printable(finding.detail))
        if finding.fix:
            print(f"  {styled('fix:', 'good')} {printable(finding.fix)}")
        print()
    for item in unchecked:
        place = styled(f"{_one_line(item.file)}:", "bold")
        print(f"{place} {styled('not fully checked:', 'error')} {printable(item.reason)}")
    if summary:
        print(printable(summary))


def print_json(document: Mapping[str, object]) -> None:
    """Print ASCII-only JSON, which is valid in every locale and holds no raw control character."""
    print(json.dumps(document, indent=2))


def version() -> str:
    from importlib import metadata

    try:
        return metadata.version("cuferry")
    except metadata.PackageNotFoundError:
        return "0+source"


def _one_line(name: str) -> str:
    return name.replace("\n", "\\n")
