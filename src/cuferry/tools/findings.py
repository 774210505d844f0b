"""What every command finds, and the exit status that follows from it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

Level = Literal["error", "note"]


class Status(IntEnum):
    """The exit status of every command."""

    CLEAN = 0
    FINDINGS = 1
    UNCHECKED = 2


@dataclass(frozen=True)
class Finding:
    """Something wrong in the source. A line or column of 0 is unknown; columns count characters."""

    file: str
    line: int
    rule: str
    message: str
    fix: str = ""
    level: Level = "error"
    column: int = 0
    excerpt: str = ""
    detail: str = ""
    """Preformatted lines, such as a byte map, shown in the text format only."""


class Unchecked(NamedTuple):
    """A file or type that was not fully checked, and why."""

    file: str
    reason: str


def exit_status(
    findings: Iterable[Finding], unchecked: Sequence[Unchecked], *, notes_fail: bool = False
) -> Status:
    if unchecked:
        return Status.UNCHECKED
    failing = any(notes_fail or finding.level != "note" for finding in findings)
    return Status.FINDINGS if failing else Status.CLEAN


def shown(file: str) -> str:
    """A path as the user would write it."""
    relative = os.path.relpath(file) if file else file
    return file if relative.startswith(os.pardir + os.sep) else relative
