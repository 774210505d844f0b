"""Put a difference into words and byte maps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cuferry.tools.findings import shown
from cuferry.types.differences import Difference, Pair, Step, leaves, shared_members
from cuferry.types.enumerators import clash
from cuferry.types.tree import Enum, Member, Scalar, Struct

from .causes import UNKNOWN
from .flag_causes import Cause
from .inspection import Answer
from .proofs import Outcome
from .results import Fix, Layout, LayoutFinding, Slot
from .source_text import Sources
from .verdicts import Case


def layout(answer: Answer, struct: Struct) -> Layout:
    slots = tuple(Slot(m.name, str(m.type), m.offset, m.type.size, m.bits) for m in struct.members)
    declared = answer.description.drift.get(struct)
    sizeof = declared.size if declared and declared.size != struct.size else None
    return Layout(
        struct.name, answer.side.label, struct.size, struct.align, slots, sizeof, struct.polymorphic
    )


def blamed(difference: Difference, root: Pair, sources: Sources) -> Pair:
    """The innermost struct on the way to a difference that the user can change."""
    pairs = [root, *(step.pair for step in difference.through), difference.pair]
    return next((pair for pair in reversed(pairs) if all(sources.owns(side.file) for side in pair)), root)


def finding(case: Case, difference: Difference, causes: Sequence[Cause], sources: Sources) -> LayoutFinding:
    difference = _outside_libraries(difference, sources)
    culprit = blamed(difference, case.pair, sources)
    step = next((step for step in reversed(difference.steps) if sources.owns(step.member.file)), None)
    place: Member | Struct = step.member if step else culprit.host
    maps = [
        (layout(case.host, pair.host), layout(case.other, pair.device))
        for pair in dict.fromkeys([case.pair, culprit])
    ]
    path = _path(difference.steps)
    subject = f"{case.name}.{path}" if path else case.name
    if difference.name is None and difference.through and difference.through[-1].indirect:
        subject = f"*{subject}"
    how = _how(difference, case.host.side.label, case.other.side.label)
    return LayoutFinding(
        shown(place.file or ""),
        place.line or 0,
        "layout",
        f"`{subject}` {how}.{_first_moved(case, difference)}",
        excerpt=sources.text((place.file, place.line)).rstrip("\r\n").removeprefix("\ufeff"),
        member=path or None,
        maps=tuple(maps),
        culprit=None if culprit == case.pair else culprit.host.name,
        causes=tuple(dict.fromkeys(cause.text for cause in causes)),
    )


def with_outcome(found: LayoutFinding, case: Case, outcome: Outcome, sources: Sources) -> LayoutFinding:
    attempt, fixed = outcome.proven, outcome.fixed
    if attempt is None or fixed is None:
        return replace(found, tried=outcome.tried)
    summary = "; ".join(dict.fromkeys(remedy.summary for remedy in attempt.remedies))
    *most, last = [answer.side.label for answer, _ in case.sides]
    figures = f"{_bytes(fixed.size)}, aligned to {fixed.align}"
    proof = f"Compiled again with this change, {', '.join(most)} and {last} match: {figures}."
    fix = Fix(f"{summary[0].upper()}{summary[1:]}.", sources.diff(attempt.edits), proof)
    revealed = [remedy.reveals for remedy in attempt.remedies if remedy.reveals]
    causes = [cause for cause in found.causes if not revealed or cause != UNKNOWN]
    return replace(found, causes=tuple(dict.fromkeys(revealed + causes)), proven=fix, tried=outcome.tried)


def _outside_libraries(difference: Difference, sources: Sources) -> Difference:
    """A library's struct of another size says more than the name of one of its private members."""
    for at, step in enumerate(difference.steps):
        if at and not sources.owns(step.pair.host.file) and step.pair.host.size != step.pair.device.size:
            return Difference("size", step.pair, None, difference.steps[:at])
    return difference


def _path(steps: Sequence[Step]) -> str:
    joined = "".join(step.name + ("->" if step.indirect else ".") for step in steps[:-1])
    return joined + (steps[-1].name if steps else "")


def _how(difference: Difference, host: str, device: str) -> str:
    def each(ours: object, theirs: object) -> str:
        return f"{ours} for {host} but {theirs} for {device}"

    structs = difference.pair
    if difference.kind == "vtable":
        return f"has a vtable for {host if structs.host.polymorphic else device} only"
    if difference.kind == "align":
        return f"is aligned to {each(structs.host.align, structs.device.align)}"
    if difference.kind == "size":
        return f"takes {each(_bytes(structs.host.size), structs.device.size)}"
    ours, theirs = difference.steps[-1].members
    if ours is None or theirs is None:
        return f"exists for {host if ours else device} but not for {device if ours else host}"
    if difference.kind == "offset":
        return f"is at {each(_position(ours), _position(theirs))}"
    if _spelled(ours) != _spelled(theirs):
        return f"is {each(f'`{_spelled(ours)}`', f'`{_spelled(theirs)}`')}"
    if ours.type.size != theirs.type.size:
        return f"takes {each(_bytes(ours.type.size), theirs.type.size)}"
    left, right, _ = leaves(ours.type, theirs.type)
    if isinstance(left, Enum) and isinstance(right, Enum) and (found := clash(left, right)):
        return f"has other enumerators: {found.words(left, f'for {host}', f'for {device}')}"
    return f"is `{ours.type}` on both sides, but that is not the same type for {host} as for {device}"


def _first_moved(case: Case, difference: Difference) -> str:
    """What a member of another size or type does to those after it."""
    if difference.kind == "offset" or any(step.indirect for step in difference.through):
        return ""
    for ours, theirs in shared_members(case.pair):
        if _position(ours) != _position(theirs) and ours.name != difference.name:
            return f" `{ours.name}` moves from {_position(ours)} to {_position(theirs)}."
    return ""


def _position(member: Member) -> str:
    return f"bit {member.bits[0]}" if member.bits else f"byte {member.offset}"


def _spelled(member: Member) -> str:
    type = member.type
    name = (
        "char, unsigned"
        if isinstance(type, Scalar) and (type.name, type.kind) == ("char", "uint")
        else str(type)
    )
    return f"{name} : {member.bits[1]}" if member.bits else name


def _bytes(count: int) -> str:
    return f"{count} byte{'s' * (count != 1)}"
