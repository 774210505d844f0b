"""Prove a fix: make the change in a copy of the user's files, and ask every side again."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cuferry.compile.flags import PATH_OPTIONS, Option
from cuferry.errors import CompileError, ToolchainError
from cuferry.reflect.dwarf import Place
from cuferry.tools.findings import shown
from cuferry.types.tree import Struct, reachable

from .comparison import Comparison
from .flag_causes import Cause
from .inspection import Answer, Progress, inspect_again
from .remedies import FlagChange, Remedy
from .sides import Side
from .source_text import Edit, Sources
from .verdicts import Case, judge, reached_cases

MOST_TRIALS = 20


@dataclass(frozen=True)
class Attempt:
    """A remedy for each cause in one struct."""

    remedies: tuple[Remedy, ...]

    @property
    def edits(self) -> list[Edit]:
        return sorted({edit for remedy in self.remedies for edit in remedy.edits})

    @property
    def flags(self) -> tuple[FlagChange, ...]:
        return tuple(dict.fromkeys(change for remedy in self.remedies for change in remedy.flags))

    @property
    def reach(self) -> tuple[object, ...]:
        """The part that could change any struct."""
        return self.flags, frozenset(edit for each in self.remedies if not each.local for edit in each.edits)


@dataclass
class Outcome:
    """`fixed` is the struct as it is compiled with the `proven` attempt."""

    tried: int = 0
    proven: Attempt | None = None
    fixed: Struct | None = None


@dataclass
class _Trial:
    """Attempts that can share a compile, since none touches a line that another's struct is made from."""

    attempts: dict[str, Attempt] = field(default_factory=dict)
    edits: set[Edit] = field(default_factory=set)
    owners: dict[Place, set[frozenset[Edit]]] = field(default_factory=dict)

    def admit(self, name: str, attempt: Attempt, lines: set[Place]) -> bool:
        if self.attempts and next(iter(self.attempts.values())).reach != attempt.reach:
            return False
        own = set(attempt.edits)
        if any((edit.file, edit.line) in lines for edit in self.edits - own):
            return False
        if any(edit not in theirs for edit in own for theirs in self.owners.get((edit.file, edit.line), ())):
            return False
        self.attempts[name] = attempt
        self.edits |= own
        for line in lines:
            self.owners.setdefault(line, set()).add(frozenset(own))
        return True


def attempts(causes: Sequence[Cause]) -> list[Attempt]:
    """The best remedies together, then the second best, and so on."""
    choices = [cause.remedies for cause in causes if cause.remedies]
    rounds = range(max(map(len, choices), default=0))
    picks = (dict.fromkeys(each[min(at, len(each) - 1)] for each in choices) for at in rounds)
    return list(dict.fromkeys(Attempt(tuple(pick)) for pick in picks))


class Prover:
    """`finished` turns false if a compile was cut short, so that another run might prove more."""

    def __init__(
        self, file: str, answers: Sequence[Answer], cases: Mapping[str, Case], sources: Sources
    ) -> None:
        self._file, self._answers, self._cases, self._sources = file, answers, cases, sources
        self._known = {answer.side: answer for answer in answers}
        self.finished = True

    def prove(self, candidates: Mapping[str, Sequence[Attempt]], progress: Progress) -> dict[str, Outcome]:
        outcomes = {name: Outcome() for name in candidates}
        trials = 0
        for rank in range(max(map(len, candidates.values()), default=0)):
            open = {
                n: each[rank] for n, each in candidates.items() if rank < len(each) and not outcomes[n].proven
            }
            pending = self._group(open)
            while pending and trials < MOST_TRIALS:
                trials += 1
                trial = pending.pop(0)
                agreed = self._run(trial)
                if agreed is None and len(both := list(trial.attempts.items())) > 1:
                    half = len(both) // 2  # One of these spoils the compile for the others.
                    pending += self._group(dict(both[:half])) + self._group(dict(both[half:]))
                    continue
                for name, attempt in trial.attempts.items():
                    outcomes[name].tried += 1
                    if agreed and name in agreed:
                        outcomes[name].proven, outcomes[name].fixed = attempt, agreed[name]
                progress(f"{shown(self._file)}: tried a fix for {next(iter(trial.attempts))}")
        return outcomes

    def _group(self, chosen: Mapping[str, Attempt]) -> list[_Trial]:
        trials: list[_Trial] = []
        for name, attempt in chosen.items():
            lines = set(_lines(self._cases[name], self._sources))
            if not any(trial.admit(name, attempt, lines) for trial in trials):
                trials.append(_Trial())
                trials[-1].admit(name, attempt, lines)
        return trials

    def _run(self, trial: _Trial) -> dict[str, Struct] | None:
        """The structs that agree after the trial. None if it does not compile, or breaks one that agreed."""
        changes = next(iter(trial.attempts.values())).flags
        sides = [_with_flags(answer.side, changes) for answer in self._answers]
        try:
            with tempfile.TemporaryDirectory(prefix="cuferry-") as copy:
                if trial.edits:
                    self._copy(copy, trial.edits)
                    sides = [_in_copy(side, copy) for side in sides]
                file = copy + self._file if trial.edits else self._file
                answers = inspect_again(self._answers, sides, file, self._known)
        except CompileError:
            return None
        except ToolchainError:
            self.finished = False
            return {}
        comparison = Comparison()
        cases = judge(answers, comparison)
        cases |= reached_cases(cases, comparison)
        agreed = {
            name: case.pair.host
            for name, case in cases.items()
            if name in self._cases and len(case.sides) >= len(self._cases[name].sides)
            if not case.difference and not any(case.unproven())
        }
        broken = any(
            name not in agreed and name in cases and cases[name].difference
            for name, case in self._cases.items()
            if not case.difference
        )
        return None if broken else agreed

    def _copy(self, copy: str, edits: Iterable[Edit]) -> None:
        texts = {os.path.realpath(file): text for file, text in self._sources.edited(edits).items()}
        for file in (self._file, *self._sources.read):
            target = copy + file
            if self._sources.owns(os.path.normpath(file)) and os.path.normpath(target).startswith(copy):
                os.makedirs(os.path.dirname(target), exist_ok=True)
                if (text := texts.get(os.path.realpath(file))) is None:
                    shutil.copyfile(file, target)
                else:
                    with open(target, "wb") as out:
                        out.write(text.encode(errors="surrogateescape"))
        # What the files include from a library beside them is not copied, and must still be found.
        for folder, _, _ in list(os.walk(copy)):
            if (real := folder.removeprefix(copy)) and any(
                os.path.dirname(f) == real for f in self._sources.own
            ):
                for name in set(os.listdir(real)) - set(os.listdir(folder)):
                    os.symlink(os.path.join(real, name), os.path.join(folder, name))


def _lines(case: Case, sources: Sources) -> Iterator[Place]:
    for _, root in case.sides:
        for struct in reachable(root):
            if isinstance(struct, Struct):
                yield from ((struct.file, struct.line), sources.keyword_line(struct))
                yield from ((member.file, member.line) for member in struct.members)


def _with_flags(side: Side, changes: Iterable[FlagChange]) -> Side:
    for change in changes:
        if change.party == side.party:
            side = side.changed(change.add, change.remove)
    return side


def _in_copy(side: Side, copy: str) -> Side:
    """The side with each of its include folders, and forced includes, taken from the copy first."""

    def moved(option: Option) -> list[Option]:
        name, path = option
        if name not in PATH_OPTIONS or not path or not os.path.exists(copy + path):
            return [option]
        return [(name, copy + path)] + [option] * os.path.isdir(path)

    os.makedirs(copy + side.folder, exist_ok=True)
    options = tuple(each for option in side.options for each in moved(option))
    return replace(side, options=options, folder=copy + side.folder)
