"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cuferry.tools.lint.flow.events import Event, Trace
from cuferry.tools.lint.source.tree import Node


@dataclass(frozen=True)
class Problem:
    """`message` says what will happen at run time. A note does not change the exit status."""

    event: Event
    message: str
    fix: str
    is_note: bool = False
    at: Node | None = None
    """Where to report it, if not at the event or at the call that led there."""


@dataclass(frozen=True)
class Rule:
    name: str
    summary: str
    check: Callable[[Trace], Iterator[Problem]]


def rule(name: str, summary: str) -> Callable[[Callable[[Trace], Iterator[Problem]]], Rule]:
    return lambda check: Rule(name, summary, check)
