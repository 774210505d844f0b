"""What a check finds, as plain data that the cache stores and every report format reads."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..findings import Finding, Unchecked

RULES = {
    "layout": "A struct is laid out differently on the host and on the GPU.",
    "vtable": "A struct holds a pointer to a table of virtual functions, which is valid on one side only.",
    "owning-container": "A member owns heap memory, which a copy of its bytes leaves behind.",
    "reference": "A reference member holds an address that cannot be changed to one on the other side.",
    "function-pointer": "A function's address is valid on one side only.",
    "one-side": "A struct is defined for the host only.",
}


@dataclass(frozen=True)
class Slot:
    """A member's place. A bit-field has `bits`: its first bit in the struct, and its width."""

    name: str
    type: str
    offset: int
    size: int
    bits: tuple[int, int] | None = None

    @property
    def extent(self) -> tuple[int, int]:
        """The first bit, and the one after the last."""
        first, width = self.bits or (8 * self.offset, 8 * self.size)
        return first, first + width


@dataclass(frozen=True)
class Layout:
    """A struct as one side has it. `sizeof` is set where the generated code uses another size."""

    struct: str
    side: str
    size: int
    align: int
    slots: tuple[Slot, ...]
    sizeof: int | None = None
    polymorphic: bool = False


@dataclass(frozen=True)
class Fix:
    """A change with which every side was compiled again, and agreed. `diff` is a unified diff."""

    summary: str
    diff: str
    proof: str


@dataclass(frozen=True, kw_only=True)
class LayoutFinding(Finding):
    """`maps` pairs the struct's two layouts, and those of the struct inside it that is to blame.

    `culprit` names that inner struct. `member` is the way to the first member that differs.
    """

    member: str | None
    maps: tuple[tuple[Layout, Layout], ...]
    culprit: str | None
    causes: tuple[str, ...]
    proven: Fix | None = None
    tried: int = 0


@dataclass(frozen=True)
class Verdict:
    """`host` and `device` are two of `layouts`. Of several GPU sides, `device` is the first that differs."""

    name: str
    file: str
    line: int
    host: Layout
    device: Layout
    layouts: tuple[Layout, ...]
    finding: LayoutFinding | None = None


@dataclass(frozen=True)
class Asked:
    """A compiler that took part."""

    side: str
    compiler: str
    version: str
    why: str
    flags: tuple[str, ...]


@dataclass
class Report:
    verdicts: list[Verdict] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    asked: list[Asked] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    """The files that the compilers read."""
    absent: dict[str, str] = field(default_factory=dict)
    """Why each of the types that were asked for is not in this file."""

    def extend(self, other: Report) -> None:
        """Add the report of another file. Headers that share a struct report it once."""
        self.verdicts = list(dict.fromkeys([*self.verdicts, *other.verdicts]))
        self.notes = list(dict.fromkeys([*self.notes, *other.notes]))
        self.asked = list(dict.fromkeys([*self.asked, *other.asked]))
        self.remarks = list(dict.fromkeys([*self.remarks, *other.remarks]))
        self.unchecked += other.unchecked
        self.read |= other.read
