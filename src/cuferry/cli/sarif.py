"""Findings as SARIF 2.1.0, which code hosts and editors show beside the source."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from cuferry.cli.report import Finding, Unchecked, printable, version


def sarif(
    command: str, rules: Mapping[str, str], findings: Iterable[Finding], unchecked: Sequence[Unchecked] = ()
) -> dict[str, object]:
    """The log of one run of `cuferry COMMAND`. `rules` maps each rule's name to its one-line summary."""
    driver = {
        "name": f"cuferry {command}",
        "version": version(),
        "rules": [{"id": name, "shortDescription": {"text": summary}} for name, summary in rules.items()],
    }
    notifications = [
        {"level": "error", "message": _message(item.reason), "locations": _locations(item.file)}
        for item in unchecked
    ]
    results = [
        {
            "ruleId": finding.rule,
            "level": finding.level,
            "message": _message(finding.message + (f" Fix: {finding.fix}" if finding.fix else "")),
            "locations": _locations(finding.file, finding.line, finding.column),
        }
        for finding in findings
    ]
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": not unchecked, "toolExecutionNotifications": notifications}],
        "originalUriBaseIds": {"SRCROOT": {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _message(text: str) -> dict[str, str]:
    # SARIF reads `[text](target)` as a link even in plain text; `table[0](1)` is a C++ call.
    return {"text": printable(text).replace("](", "] (")}


def _locations(file: str, line: int = 0, column: int = 0) -> list[dict[str, object]]:
    if not file:
        return []
    path = Path(os.path.abspath(file))
    if path.is_relative_to(Path.cwd()):
        artifact = {"uri": quote(os.fsencode(path.relative_to(Path.cwd()))), "uriBaseId": "SRCROOT"}
    else:
        artifact = {"uri": path.as_uri()}
    place: dict[str, object] = {"artifactLocation": artifact}
    if line:
        place["region"] = {"startLine": line} | ({"startColumn": column} if column else {})
    return [{"physicalLocation": place}]
