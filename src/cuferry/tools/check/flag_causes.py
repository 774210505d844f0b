"""Causes that lie in the preprocessor or on the command line: a macro or a flag that only one side has."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from cuferry.compile.flags import Option
from cuferry.reflect.dwarf import Place
from cuferry.tools.findings import shown
from cuferry.types.tree import Member, Struct

from . import remedies
from .remedies import FlagChange, Remedy, quoted
from .sides import Side
from .source_text import Conditional, Sources, words

_BUILT_IN = {
    "__CUDA_ARCH__": "is defined only where device code is compiled",
    "__CUDACC__": "is defined only by nvcc and NVRTC",
    "__NVCC__": "is defined only by nvcc",
    "__CUDACC_RTC__": "is defined only by NVRTC",
}
_LAYOUT_FLAG = re.compile(
    r"-f(no-)?(pack-struct.*|short-(enums|wchar)|(un)?signed-(char|bitfields)|abi-version=.*)"
    r"|-m(no-)?(ms-bitfields|align-double|long-double-\d+|32|x32)"
)
_LIBRARY_MACRO = re.compile(r"_GLIBCXX_|_LIBCPP_|EIGEN_|GLM_|THRUST_|_FILE_OFFSET_BITS|NDEBUG$")
_MOST_SUSPECTS = 3


@dataclass(frozen=True)
class Cause:
    """Why a struct differs, and the remedies to try, best first."""

    text: str
    remedies: tuple[Remedy, ...] = ()


def macro_name(option: Option) -> str:
    return re.split(r"[=(]", option[1] or "")[0] if option[0] in ("-D", "-U") else ""


def _built_in(side: Side) -> list[str]:
    own = {"host": [], "nvcc": ["__CUDACC__", "__NVCC__"], "nvrtc": ["__CUDACC__", "__CUDACC_RTC__"]}
    return own[side.tool.kind] + ["__CUDA_ARCH__"] * side.on_gpu


class Switches:
    """What sets two sides apart before they read a line."""

    def __init__(self, host: Side, other: Side, sources: Sources) -> None:
        self.host, self.other, self._sources = host, other, sources
        ours, theirs = host.preprocessor_options, other.preprocessor_options
        self._lone = [(host, option) for option in ours if option not in theirs]
        self._lone += [(other, option) for option in theirs if option not in ours]
        if (host.party, host.build) == (other.party, other.build):
            self._lone = []

    def lone(self, wanted: Callable[[Option], object]) -> list[tuple[Side, Option]]:
        return [(side, option) for side, option in self._lone if wanted(option)]

    def explain(
        self, places: Iterable[Place], member: Member | None, struct: Struct, *, deep: bool = False
    ) -> Cause | None:
        """The cause, if a macro that differs governs one of these lines. `member` is on one side only.

        With `deep`, the constants and types that the lines use are followed as well as the macros.
        """
        sources = self._sources
        conditionals, named = self._governing(places, sources.declarations if deep else sources.definitions)
        if lone := self.lone(lambda option: macro_name(option) in named):
            where = next((each for each in conditionals if macro_name(lone[0][1]) in each.words), None)
            tested = f", and {shown(where.file)}:{where.lines[0]} tests it" if where else ""
            return Cause(
                f"A macro differs: {self.describe(lone)}{tested}.", (self.equalise(lone), self.drop(lone))
            )
        for conditional in conditionals:
            if macros := sorted(
                filter(self._may_differ, conditional.words), key=lambda m: (m not in _BUILT_IN, m)
            ):
                why = _BUILT_IN.get(macros[0], "depends on the compiler and its flags")
                text = f"{shown(conditional.file)}:{conditional.lines[0]} tests `{macros[0]}`, which {why}."
                return Cause(
                    f"A macro differs: {text}", tuple(self._unconditional(conditional, member, struct))
                )
        return None

    def suspects(self) -> Iterator[Remedy]:
        """For a difference with no visible cause: level each flag that could matter, and then all of them."""
        groups: dict[str, list[tuple[Side, Option]]] = {}
        for side, option in self._lone:
            name = macro_name(option)
            if (
                _LAYOUT_FLAG.fullmatch(option[0])
                or _LIBRARY_MACRO.match(name)
                or name in self._sources.vocabulary
            ):
                groups.setdefault(name or option[0], []).append((side, option))
        ranked = sorted(groups, key=lambda name: (not name.startswith("-"), name == "NDEBUG"))
        for name in ranked[:_MOST_SUSPECTS]:
            yield self._experiment(groups[name])
        if len(groups) > 1:
            yield self._experiment([entry for group in groups.values() for entry in group])
        for kinds in (("-I", "-isystem"), ("-include",), ("-std",)):
            if lone := [(side, option) for side, option in self._lone if option[0] in kinds]:
                yield self._experiment(lone)

    def layout_flags(self, about: str) -> Cause | None:
        """The cause, if a side has a flag that changes layouts and whose name matches `about`."""

        def wanted(option: Option) -> object:
            return _LAYOUT_FLAG.fullmatch(option[0]) and re.search(about, option[0])

        lone = self.lone(wanted)
        both = [
            (side, option)
            for side in (self.host, self.other)
            for option in side.preprocessor_options
            if wanted(option)
        ]
        if not both:
            return None
        why = self.describe(lone) if lone else f"{quoted([both[0][1]])} does not reach {self.other.label}"
        return Cause(f"A flag changes the layout: {why}.", (self.drop(both),))

    def describe(self, lone: Iterable[tuple[Side, Option]]) -> str:
        parts = []
        for side in (self.host, self.other):
            if options := [option for owner, option in lone if owner is side]:
                whose = f"the {side.party} flags" + (f" for {side.build}" if side.build else "")
                parts.append(f"only {whose} have {quoted(options)}")
        return " and ".join(parts)

    def equalise(self, lone: list[tuple[Side, Option]]) -> Remedy:
        """Give the device what the host has. What the host does not mention, it gets from the device."""
        ours = tuple(option for side, option in lone if side is self.host)
        named = {macro_name(option) or option[0] for option in ours}
        theirs = [option for side, option in lone if side is not self.host]
        replaced = tuple(option for option in theirs if (macro_name(option) or option[0]) in named)
        changes = (
            FlagChange(self.other.party, ours, replaced),
            FlagChange(self.host.party, tuple(o for o in theirs if o not in replaced)),
        )
        return remedies.change_flags(*(change for change in changes if change.add))

    def drop(self, flags: list[tuple[Side, Option]]) -> Remedy:
        parties = dict.fromkeys(side.party for side, _ in flags)
        gone = {
            party: tuple(dict.fromkeys(o for side, o in flags if side.party == party)) for party in parties
        }
        return remedies.change_flags(*(FlagChange(party, remove=options) for party, options in gone.items()))

    def _experiment(self, lone: list[tuple[Side, Option]]) -> Remedy:
        remedy = self.drop(lone) if _LAYOUT_FLAG.fullmatch(lone[0][1][0]) else self.equalise(lone)
        return remedies.change_flags(*remedy.flags, reveals=f"The flags differ: {self.describe(lone)}.")

    def _may_differ(self, word: str) -> bool:
        """Whether a macro is one that compilers define, and these two might not define alike."""
        if word in _BUILT_IN:
            return (word in _built_in(self.host)) != (word in _built_in(self.other))
        return word.startswith("__") and word not in (*self._sources.definitions, "__cplusplus", "__GNUC__")

    def _governing(
        self, places: Iterable[Place], defined: dict[str, list[Place]]
    ) -> tuple[list[Conditional], set[str]]:
        """The conditionals and names that these lines depend on, also by way of the macros they use."""
        conditionals: dict[Conditional, None] = {}
        named: set[str] = set()
        pending = list(places)
        while pending:
            place = pending.pop(0)
            around = self._sources.around(place)
            conditionals.update(dict.fromkeys(around))
            fresh = words(self._sources.code(place)).union(*(each.words for each in around)) - named
            named |= fresh
            pending += [place for word in sorted(fresh) for place in defined.get(word, ())]
        return list(conditionals), named

    def _unconditional(
        self, conditional: Conditional, member: Member | None, struct: Struct
    ) -> Iterator[Remedy]:
        sources, file, lines = self._sources, conditional.file, conditional.lines
        inside = "".join(sources.code((file, n)) for n in range(lines[0], lines[-1]) if n not in lines)
        local = file == struct.file and lines[0] > (struct.line or 0) and "#" not in inside
        if member and conditional in sources.around((member.file, member.line)):
            if "__device__" not in inside:
                branch, summary = conditional.branch(member.line or 0), "give both sides the same members"
                yield remedies.keep_branch(sources, conditional, branch, summary, local=local)
            yield remedies.move_out(sources, conditional, member)
            return
        for branch, line in enumerate(lines[:-1]):
            directive = sources.code((file, line)).strip()
            summary = f"on both sides, take the branch `{directive}` at {shown(file)}:{line}"
            yield remedies.keep_branch(sources, conditional, branch, summary, local=local)
