"""Findings as SARIF 2.1.0, which code hosts and editors show beside the source."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from cuferry.tools.findings import Finding, Unchecked
from cuferry.tools.report import printable, version


def sarif(
    command: str, rules: Mapping[str, str], findings: Sequence[Finding], unchecked: Sequence[Unchecked] = ()
) -> dict[str, object]:
    """The log of one run of `cuferry COMMAND`. `rules` maps each rule's name to its one-line summary."""
    root = _repository([*(finding.file for finding in findings), *(item.file for item in unchecked)])
    driver = {
        "name": f"cuferry {command}",
        "version": version(),
        "rules": [_rule(command, name, summary) for name, summary in rules.items()],
    }
    notifications = [
        {"level": "error", "message": _message(item.reason), "locations": _locations(root, item.file)}
        for item in unchecked
    ]
    results = [
        {
            "ruleId": finding.rule,
            "level": finding.level,
            "message": _message(finding.message + (f" Fix: {finding.fix}" if finding.fix else "")),
            "locations": _locations(root, finding.file, finding.line, finding.column),
        }
        for finding in findings
    ]
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": not unchecked, "toolExecutionNotifications": notifications}],
        "originalUriBaseIds": {"SRCROOT": {"uri": root.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _rule(command: str, name: str, summary: str) -> dict[str, object]:
    """GitHub requires all three texts."""
    manual = f"The page docs/{command}.md of cuferry's manual explains the rule."
    return {
        "id": name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": f"{summary} Found by `cuferry {command}`, as `{name}`."},
        "help": {"text": f"{summary} Each result gives its cause, and a fix if one is known. {manual}"},
    }


def _repository(files: Sequence[str]) -> Path:
    """Code hosts take paths from the root of the repository: that of the current folder, else of a file."""
    starts = [Path.cwd(), *(Path(file).resolve() for file in files)]
    folders = (folder for start in starts for folder in (start, *start.parents))
    return next((folder for folder in folders if os.path.exists(folder / ".git")), Path.cwd())


def _message(text: str) -> dict[str, str]:
    # SARIF reads `[text](target)` as a link even in plain text; `table[0](1)` is a C++ call.
    return {"text": printable(text).replace("](", "] (")}


def _locations(root: Path, file: str, line: int = 0, column: int = 0) -> list[dict[str, object]]:
    if not file:
        return []
    path = Path(os.path.abspath(file))
    if path.resolve().is_relative_to(root):
        path = path.resolve()
    if path.is_relative_to(root):
        artifact = {"uri": quote(os.fsencode(path.relative_to(root))), "uriBaseId": "SRCROOT"}
    else:
        artifact = {"uri": path.as_uri()}
    place: dict[str, object] = {"artifactLocation": artifact}
    if line:
        place["region"] = {"startLine": line} | ({"startColumn": column} if column else {})
    return [{"physicalLocation": place}]
