"""Find the flags that a file cannot be compiled without, where no build says what they are."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from cuferry.compile.flags import Option, spell
from cuferry.errors import CompileError
from cuferry.tools.findings import shown
from cuferry.tools.missing import NEWER_STANDARD, absent_headers

from .inspection import Answer, Progress, SideError, inspect
from .sides import Plan, Side

# What nvcc says when it wants each.
_ASKED_FOR: dict[Option, str] = {
    ("--extended-lambda", None): r"extended-lambda",
    ("--expt-relaxed-constexpr", None): r"error.*expt-relaxed-constexpr",
    ("-rdc", "true"): r"separate compilation mode|Unresolved extern",
}
# Each has instructions that those before it lack.
_ARCHITECTURES = ("sm_80", "sm_90a", "sm_100a")


def inspect_with_guesses(
    file: str, plan: Plan, names: Sequence[str], progress: Progress
) -> tuple[list[Answer], list[str]]:
    """As `inspect`. A flag is added only after a failure, and never against one of the user's."""
    guessed: dict[str, str | None] = {}
    failures: list[tuple[SideError, str]] = []
    while True:
        flags = " ".join(spell(guessed.items()))
        try:
            answers, remarks = inspect(file, _with(plan, list(guessed.items())), names, progress)
        except SideError as error:
            if plan.is_from_build or absent_headers([str(error)]):
                raise
            failures.append((error, flags))
            if not (more := _next_guesses(error, plan, guessed)):
                raise _furthest(failures) from None
            guessed.update(more)
        else:
            if flags:
                added = f"{shown(file)} compiles only with more flags, and was given {flags}."
                remarks = [*remarks, f"{added} For your build's own, use -p or --device-flags."]
            return answers, remarks


def _next_guesses(error: SideError, plan: Plan, guessed: dict[str, str | None]) -> list[Option]:
    log, tool = str(error), error.side.tool
    given = {name for side in plan.sides for name, _ in (*side.options, *side.preprocessor_options)}
    taken = given | guessed.keys()
    if tool.kind == "nvcc":
        if asked := [
            each for each, words in _ASKED_FOR.items() if each[0] not in taken and re.search(words, log)
        ]:
            return asked
        has_architecture = any(name == "-arch" for name, _ in error.side.options)
        if not has_architecture and (error.side.on_gpu or "architecture" in log):
            known = [each for each in _ARCHITECTURES if int(each[3:].rstrip("a")) in tool.architectures]
            tried = guessed.get("-arch")
            return [("-arch", each) for each in known[known.index(tried) + 1 if tried in known else 0 :][:1]]
    return [] if "-std" in taken else [("-std", NEWER_STANDARD)]


def _with(plan: Plan, guessed: Sequence[Option]) -> Plan:
    def changed(side: Side) -> Side:
        taken = (option for option in guessed if side.tool.kind == "nvcc" or option[0] == "-std")
        return replace(side, added=(*side.added, *taken))

    hosts = tuple((changed(host), stand_in and changed(stand_in)) for host, stand_in in plan.hosts)
    return replace(plan, hosts=hosts, others=tuple(map(changed, plan.others)))


def _furthest(failures: Sequence[tuple[SideError, str]]) -> CompileError:
    """The failure that says most about the file, and least about a flag that was missing."""

    def badness(failure: tuple[SideError, str]) -> tuple[bool, bool, int]:
        log = str(failure[0])
        wants_flag = any(re.search(words, log) for words in _ASKED_FOR.values())
        return not failure[0].side.on_gpu, wants_flag, len(re.findall(r"\berror\b", log))

    error, flags = min(failures, key=badness)
    return CompileError(f"{error}\nThat was with {flags} added to the flags.") if flags else error
