"""Changes that might make two sides agree. Each is a guess until `proofs` has compiled it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from cuferry.compile.flags import Option, spell
from cuferry.reflect.dwarf import Place
from cuferry.types.tree import Member, Struct

from .sides import Party
from .source_text import KEYWORD, Conditional, Edit, Sources

_STATEMENT_START = re.compile(r"(.*(?:[;{]|\b(?:public|protected|private)\s*:))?\s*")


@dataclass(frozen=True)
class FlagChange:
    party: Party
    add: tuple[Option, ...] = ()
    remove: tuple[Option, ...] = ()


@dataclass(frozen=True)
class Remedy:
    """`local` edits change only the declarations on their own lines. `reveals` is the cause if this works."""

    summary: str
    edits: tuple[Edit, ...] = ()
    flags: tuple[FlagChange, ...] = ()
    local: bool = True
    reveals: str = ""


def quoted(options: Iterable[Option]) -> str:
    return "`" + " ".join(spell(options)) + "`"


def change_flags(*changes: FlagChange, reveals: str = "") -> Remedy:
    alike = len(changes) > 1 and len({(change.add, change.remove) for change in changes}) == 1
    parts = []
    for change in changes[:1] if alike else changes:
        whose = "both sides' flags" if alike else f"the {change.party} flags"
        parts += [f"remove {quoted(change.remove)} from {whose}"] if change.remove else []
        parts += [f"add {quoted(change.add)} to {whose}"] if change.add else []
    return Remedy(" and ".join(parts), flags=changes, reveals=reveals)


def align_member(sources: Sources, member: Member, align: int) -> Iterator[Remedy]:
    if edit := _before_declaration(sources, member, f"alignas({align}) "):
        yield Remedy(f"declare `{member.name}` with `alignas({align})`", (edit,))


def start_on_a_byte(sources: Sources, members: Sequence[Member]) -> Iterator[Remedy]:
    edits = [_before_declaration(sources, member, "unsigned char : 0; ") for member in members]
    if edits and all(edits):
        names = ", ".join(f"`{member.name}`" for member in members)
        yield Remedy(f"pad to a whole byte before {names}", tuple(filter(None, edits)))


def align_struct(sources: Sources, struct: Struct, align: int) -> Iterator[Remedy]:
    file, line = sources.keyword_line(struct)
    name = re.escape(re.sub(r"<.*>", "", struct.name).rpartition("::")[2])
    code = sources.code((file, line)) if sources.owns(file) else ""
    match = re.search(rf"{KEYWORD}(?=[^;{{>]*\b{name}\b)", code) or re.search(
        rf"{KEYWORD}(?=\s*(\{{|$))", code
    )
    if file and line and match:
        # g++ 12 rejects `alignas` beside the attribute that a macro such as ALIGN(16) stands for.
        macro = re.match(
            r"(\s+\w*align\w*(\(\w+\))?(?=\s+\w+\s*(?:[:{]|$)))?", code[match.end() :], re.IGNORECASE
        )
        edit = Edit(
            file, line, match.end(), match.end() + (macro.end() if macro else 0), f" alignas({align})"
        )
        yield Remedy(f"declare `{struct.name}` with `alignas({align})`", (edit,))


def rewrite(
    sources: Sources, places: Iterable[Place], pattern: str, text: str, summary: str, *, local: bool = True
) -> Iterator[Remedy]:
    """Replace a pattern on the first of these lines that has it."""
    for file, line in places:
        if file and line and sources.owns(file):
            matches = re.finditer(pattern, sources.code((file, line)))
            if edits := tuple(Edit(file, line, match.start(), match.end(), text) for match in matches):
                yield Remedy(summary, edits, local=local)
                return


def delete_lines(sources: Sources, places: Iterable[Place], summary: str) -> Iterator[Remedy]:
    if edits := tuple(sources.deletion(file, line) for file, line in places if file and line):
        yield Remedy(summary, edits, local=False)


def keep_branch(
    sources: Sources, conditional: Conditional, branch: int, summary: str, *, local: bool
) -> Remedy:
    """Remove a conditional, and every branch of it but one."""
    lines = conditional.lines
    kept = range(lines[branch] + 1, lines[branch + 1])
    gone = (line for line in range(lines[0], lines[-1] + 1) if line not in kept)
    return Remedy(summary, tuple(sources.deletion(conditional.file, line) for line in gone), local=local)


def move_out(sources: Sources, conditional: Conditional, member: Member) -> Remedy:
    """Put a member just before the conditional that holds it."""
    file, line = conditional.file, member.line or 0
    edits = Edit(file, conditional.lines[0], 0, 0, sources.text((file, line))), sources.deletion(file, line)
    return Remedy(f"move `{member.name}` out of the conditional", edits)


def _before_declaration(sources: Sources, member: Member, text: str) -> Edit | None:
    if not member.file or not member.line or not sources.owns(member.file):
        return None
    code = sources.code((member.file, member.line))
    name = re.escape(member.name.rpartition("::")[2])
    declarator = re.search(rf"\b{name}\s*(?:[;,=\[{{]|:(?!:)|$)", code)
    if declarator is None:
        return None
    line, code = member.line, code[: declarator.start()]
    # The declaration may have begun on an earlier line.
    while not (start := _STATEMENT_START.match(code)) or not start[1]:
        earlier = sources.code((member.file, line - 1))
        if not re.search(r"[\w,>*]\s*$", earlier) or "#" in earlier:
            break
        line, code = line - 1, earlier
    column = start.end() if start else 0
    return Edit(member.file, line, column, column, text)
