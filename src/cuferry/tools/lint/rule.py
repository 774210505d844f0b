"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cuferry.tools.findings import Finding
from cuferry.tools.lint.flow.events import Event, Trace
from cuferry.tools.lint.source.tree import Node

Found = tuple[Event, Finding]
"""What a rule yields. The finding gets the rule's name afterwards."""


def finding_at(event: Event, message: str, fix: str, is_note: bool = False, at: Node | None = None) -> Found:
    """`message` says what will happen at run time. It is shown `at` a node, or at the call that led there."""
    site = at or (*event.calls, event.node)[0]
    file, line, column, _ = site.position
    if site is not event.node:
        message = f"This call leads to {event.node.whereabouts}. {message}"
    text = site.tree.line(file, line) if file else b""
    column = len(text[: column - 1].decode("utf-8-sig", errors="replace")) + 1
    excerpt = text.decode("utf-8-sig", errors="replace").strip()[:200]
    return event, Finding(file, line, "", message, fix, "note" if is_note else "error", column, excerpt)


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    check: Callable[[Trace], Iterator[Found]]


def rule(name: str, summary: str) -> Callable[[Callable[[Trace], Iterator[Found]]], Rule]:
    return lambda check: Rule(name, summary, check)
