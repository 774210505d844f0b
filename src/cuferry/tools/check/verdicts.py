"""Set the sides' answers on a file against each other, struct by struct."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cuferry.types.differences import Difference, Pair, as_struct
from cuferry.types.tree import Array, Struct, Type, Vector, reachable

from .comparison import Comparison
from .inspection import Answer


@dataclass
class Case:
    """One struct on every side that has it, the host's first. `against` is the side that disagrees."""

    name: str
    sides: list[tuple[Answer, Struct]] = field(default_factory=list)
    against: int | None = None
    difference: Difference | None = None

    @property
    def host(self) -> Answer:
        return self.sides[0][0]

    @property
    def other(self) -> Answer:
        return self.sides[self.against or -1][0]

    @property
    def pair(self) -> Pair:
        return Pair(self.sides[0][1], self.sides[self.against or -1][1])

    def unproven(self) -> Iterator[str]:
        """Why a struct that this one reaches could not be probed."""
        for answer, root in self.sides:
            for struct in reachable(root) if answer.description.unproven else ():
                if isinstance(struct, Struct) and (why := answer.description.unproven.get(struct)):
                    yield f"{answer.side.label} could not probe `{struct}`: {why}"


def judge(answers: Sequence[Answer], comparison: Comparison) -> dict[str, Case]:
    """A case for each named struct that a host and a GPU side have."""
    cases = {}
    for name in dict.fromkeys(name for answer in answers for name in answer.description.types):
        types = [
            (answer, answer.description.types[name]) for answer in answers if name in answer.description.types
        ]
        both = {answer.side.on_gpu for answer, _ in types} == {False, True}
        if both and any(has_members(type) for _, type in types):
            cases[name] = _decided(
                Case(name, [(answer, as_struct(type)) for answer, type in types]), comparison
            )
    return cases


def has_members(type: Type) -> bool:
    """Whether C++ calls this a struct, although the type tree may not."""
    return isinstance(type, Struct | Vector) or (isinstance(type, Array) and type.name is not None)


def reached_cases(cases: dict[str, Case], comparison: Comparison) -> dict[str, Case]:
    """A case for each further struct that `cases` hold or point to."""
    found: dict[Struct, dict[int, tuple[Answer, Struct]]] = {}
    seen: set[Pair] = set()
    for case in cases.values():
        host, root = case.sides[0]
        for answer, struct in case.sides[1:]:
            pending = [Pair(root, struct)]
            while pending:
                if (pair := pending.pop()) not in seen:
                    seen.add(pair)
                    sides = found.setdefault(pair.host, {id(host): (host, pair.host)})
                    sides.setdefault(id(answer), (answer, pair.device))
                    pending += reversed([inner for _, inner in comparison.inner(pair)])
    named = {case.sides[0][1] for case in cases.values()}
    return {
        struct.name: _decided(Case(struct.name, list(sides.values())), comparison)
        for struct, sides in found.items()
        if struct not in named
        and struct.name not in cases
        and any(answer.side.on_gpu for answer, _ in sides.values())
    }


def _decided(case: Case, comparison: Comparison) -> Case:
    ours = case.sides[0][1]
    for at in sorted(range(1, len(case.sides)), key=lambda at: not case.sides[at][0].side.on_gpu):
        if difference := comparison.first(Pair(ours, case.sides[at][1])):
            case.against, case.difference = at, difference
            break
    return case
