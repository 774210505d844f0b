"""Why two compilers lay a struct out differently, and what might cure it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from cuferry.reflect.dwarf import Place
from cuferry.tools.findings import shown
from cuferry.types.differences import Pair, Step, as_structs, leaves, shared_members
from cuferry.types.kinds.vector import VECTORS
from cuferry.types.tree import Array, Enum, Member, Opaque, Scalar, Struct, Type, Vector

from . import remedies
from .comparison import Comparison
from .flag_causes import Cause, Switches, macro_name
from .inspection import Answer
from .remedies import FlagChange, Remedy, quoted
from .source_text import Sources

UNKNOWN = "No known cause fits; compare the two sides' flags and headers."

_EIGEN_MACRO = re.compile(r"EIGEN_\w*(ALIGN|VECTORIZE)\w*")
_GLM_MACRO = re.compile(r"GLM_FORCE_(\w*ALIGNED\w*)")
_INSTRUCTION_SET = re.compile(r"-m(no-)?(avx|sse|fma|arch=).*")
_NO_ADDRESS = r"\[\[\s*(\w+::)?no_unique_address\s*\]\]\s*"


class Diagnosis:
    """The causes of what differs between the host's answer and one other."""

    def __init__(self, host: Answer, other: Answer, comparison: Comparison, sources: Sources) -> None:
        self._answers = host, other
        self._comparison, self._sources = comparison, sources
        self._switches = Switches(host.side, other.side, sources)
        self._names = host.side.label, other.side.label
        self._known: dict[Pair, list[Cause]] = {}

    def causes(self, root: Pair, blamed: Pair) -> list[Cause]:
        """The causes in `root` and all that it reaches, those in the struct that is `blamed` first."""
        pairs = dict.fromkeys([blamed, *(pair for pair, _ in self._comparison.reached(root))])
        found = []
        for pair in pairs:
            if self._comparison.own(pair) and (pair == root or self._is_own(pair)):
                if pair not in self._known:
                    self._known[pair] = self._examine(pair)
                found += self._known[pair]
        return list(dict.fromkeys(found))

    def _is_own(self, pair: Pair) -> bool:
        return all(self._sources.owns(struct.file) for struct in pair)

    def _examine(self, pair: Pair) -> list[Cause]:
        if pair.device.file is None and pair.device.name in VECTORS and pair.host.file:
            return [self._stand_in(pair, True)]
        found = []
        for member in (step.member for step in self._comparison.members(pair, "member")):
            struct = pair.host if pair.host.member(member.name) else pair.device
            cause = self._switches.explain([_place(member), _place(struct)], member, struct)
            found.append(cause or self._unexplained(pair))
        for ours, theirs in shared_members(pair):
            found += self._of_member(pair, ours, theirs)
        held = (inner for step, inner in self._comparison.inner(pair) if not step.indirect)
        if found or any(self._comparison.own(inner) and self._is_own(inner) for inner in held):
            return found
        return [self._of_whole(pair)]

    def _of_member(self, pair: Pair, ours: Member, theirs: Member) -> Iterator[Cause]:
        ends = leaves(ours.type, theirs.type)
        structs = as_structs(ends, exact=True)
        places = self._places(pair, ours, theirs)
        retyped = Step(pair, ours.name) in self._comparison.members(pair, "type")
        foreign = structs and not self._is_own(structs) and self._comparison.first(structs)
        if (retyped or foreign) and _holds(ends.device, "long double") and _holds(ends.host, "long double"):
            text = (
                "Device code has no `long double`. It stores one in 8 bytes, though `sizeof` and `offsetof` "
                "there still count 16, so no `static_assert` can catch this."
            )
            summary = "use `double`, which is what the GPU computes with"
            fixes = remedies.rewrite(
                self._sources, places, r"\blong\s+double\b", "double", summary, local=len(places) == 2
            )
            yield Cause(text, tuple(fixes))
        elif structs and foreign and Vector in (type(ends.host), type(ends.device)):
            cause = self._stand_in(structs, isinstance(ends.device, Vector))
            aligned = remedies.align_member(self._sources, ours, max(struct.align for struct in structs))
            yield replace(cause, remedies=(*cause.remedies, *aligned))
        elif structs and foreign and structs.host.name.startswith("glm::"):
            yield self._glm(structs, ours)
        elif (
            not retyped
            and ours.type.align != theirs.type.align
            and (_is_eigen(ours.type) or _is_eigen(theirs.type))
        ):
            yield self._eigen(ours, theirs)
        elif retyped or foreign:
            switched = self._switches.explain(places, None, pair.host)
            yield switched or self._switches.layout_flags(_flags_about(ends.host)) or self._unexplained(pair)
        elif re.search(_NO_ADDRESS, self._sources.code(_place(ours))) and self._is_misplaced(
            pair, ours, theirs
        ):
            yield self._no_unique_address(pair, ours)

    def _is_misplaced(self, pair: Pair, ours: Member, theirs: Member) -> bool:
        return ours.offset != theirs.offset or pair.host.size != pair.device.size

    def _places(self, pair: Pair, ours: Member, theirs: Member) -> list[Place]:
        """The lines that declare a member, and the typedefs or enum behind its type."""
        found = [_place(ours), _place(theirs)]
        for answer, struct in zip(self._answers, pair, strict=True):
            found += answer.description.typedefs.get((struct, ours.name), [])
        return found

    def _eigen(self, ours: Member, theirs: Member) -> Cause:
        switches, sides = self._switches, (self._switches.host, self._switches.other)
        macros = [
            (s, o) for s in sides for o in s.preprocessor_options if _EIGEN_MACRO.fullmatch(macro_name(o))
        ]
        reasons = []
        if lone := switches.lone(lambda option: _EIGEN_MACRO.fullmatch(macro_name(option))):
            reasons.append(switches.describe(lone))
        elif macros:
            reasons.append(
                f"both sides have {quoted([macros[0][1]])}, which Eigen follows differently under nvcc"
            )
        for name, places in self._sources.definitions.items():
            if _EIGEN_MACRO.fullmatch(name):
                reasons.append(f"{shown(places[0][0] or '')}:{places[0][1]} defines `{name}`")
        if wide := [
            option for option in sides[0].preprocessor_options if _INSTRUCTION_SET.fullmatch(option[0])
        ]:
            reasons.append(f"{quoted(wide)} sets the alignment on the host but not in device code")
        why = "; ".join(reasons) or "the two have different versions or settings of Eigen"
        text = f"Eigen's alignment is {self._each(ours.type.align, theirs.type.align)}: {why}."
        fixes = list(remedies.align_member(self._sources, ours, max(ours.type.align, theirs.type.align)))
        fixes += [switches.drop(macros)] if macros else []
        fixed = (("-D", "EIGEN_MAX_STATIC_ALIGN_BYTES=16"),)
        fixes.append(remedies.change_flags(FlagChange("host", fixed), FlagChange("device", fixed)))
        return Cause(text, tuple(fixes))

    def _stand_in(self, structs: Pair, on_host: bool) -> Cause:
        own, real = structs if on_host else reversed(structs)
        text = (
            f"{shown(own.file or '')}:{own.line} is a stand-in for CUDA's `{real.name}`, of size {own.size} "
            f"and alignment {own.align}. The real type has size {real.size} and alignment {real.align}."
        )
        fixes = list(remedies.align_struct(self._sources, own, real.align)) if own.align < real.align else []
        definition = rf"(typedef\s+)?struct\b[^;{{]*\{{[^{{}}]*\}}\s*({real.name}\s*)?;"
        summary = "include CUDA's <vector_types.h> on the host too"
        header = "#include <vector_types.h>"
        fixes += remedies.rewrite(self._sources, [_place(own)], definition, header, summary, local=False)
        return Cause(text, tuple(fixes))

    def _glm(self, structs: Pair, member: Member) -> Cause:
        defined = {name: at for name, at in self._sources.definitions.items() if _GLM_MACRO.fullmatch(name)}
        sides = self._switches.host, self._switches.other
        flags = [(s, o) for s in sides for o in s.preprocessor_options if _GLM_MACRO.fullmatch(macro_name(o))]
        names = ", ".join(
            f"`{name}`" for name in dict.fromkeys([*defined, *(macro_name(o) for _, o in flags)])
        )
        if not names:
            return Cause("glm is configured differently on the two sides.", tuple(self._switches.suspects()))
        places = [place for each in defined.values() for place in each]
        fixes = list(remedies.delete_lines(self._sources, places, f"do not define {names}"))
        fixes += [self._switches.drop(flags)] if flags else []
        fixes += remedies.align_member(self._sources, member, max(struct.align for struct in structs))
        return Cause(f"glm follows {names} under {self._names[0]} and ignores it under nvcc.", tuple(fixes))

    def _no_unique_address(self, pair: Pair, member: Member) -> Cause:
        if pair.device in self._answers[1].description.drift:
            text = (
                f"{self._names[1]} generates code that enlarges `{pair.host}` for its "
                "`[[no_unique_address]]` members. Its own `sizeof` and `offsetof` do not show this, "
                "so no `static_assert` can catch it."
            )
        else:
            text = f"{' and '.join(self._names)} place `[[no_unique_address]]` members differently."
        summary = "remove `[[no_unique_address]]`"
        return Cause(text, tuple(remedies.rewrite(self._sources, [_place(member)], _NO_ADDRESS, "", summary)))

    def _of_whole(self, pair: Pair) -> Cause:
        """The members are alike, so the cause is in how the struct packs or aligns them."""
        bit_fields = any(member.bits for member in pair.host.members)
        if cause := self._switches.layout_flags("pack|align|abi" + "|bitfields" * bit_fields):
            return cause
        moved = [
            (ours, theirs)
            for ours, theirs in shared_members(pair)
            if (ours.offset, ours.bits) != (theirs.offset, theirs.bits)
        ]
        places = [place for ours, theirs in moved[:1] for place in self._places(pair, ours, theirs)]
        places += [*map(_place, pair), *self._pack_pragmas(pair.host), *map(_place, pair.host.members)]
        cause = self._switches.explain(places, None, pair.host)
        if cause is None and bit_fields and self._is_packed(pair.host):
            return self._packed_bit_fields(pair, [ours for ours, _ in moved if ours.bits])
        cause = cause or self._unexplained(pair)
        cause = replace(cause, remedies=(*cause.remedies, *self._unpack(pair.host)))
        aligned = tuple(self._explicit_alignment(pair, moved))
        by_flags = all(remedy.flags for remedy in cause.remedies)
        return replace(cause, remedies=cause.remedies + aligned if by_flags else aligned + cause.remedies)

    def _explicit_alignment(self, pair: Pair, moved: list[tuple[Member, Member]]) -> Iterator[Remedy]:
        align = max(struct.align for struct in pair)
        if not moved:
            yield from remedies.align_struct(self._sources, pair.host, align)
        elif min(struct.align for struct in pair) >= moved[0][0].type.align:
            later = max(member.offset for member in moved[0])
            yield from remedies.align_member(self._sources, moved[0][0], min(later & -later, align))

    def _packed_bit_fields(self, pair: Pair, moved: list[Member]) -> Cause:
        text = f"{' and '.join(self._names)} pack bit-fields by different rules."
        if pair.device in self._answers[1].description.drift:
            text += " The generated code even contradicts its compiler's `sizeof` and `offsetof`."
        fields = [member for member in pair.host.members if member.bits]
        fixes = [*remedies.start_on_a_byte(self._sources, moved[:1])]
        fixes += remedies.start_on_a_byte(self._sources, fields[1:]) if moved else ()
        fixes += self._unpack(pair.host)
        return Cause(text, tuple(fixes))

    def _unpack(self, struct: Struct) -> Iterator[Remedy]:
        return remedies.delete_lines(self._sources, self._pack_pragmas(struct), f"do not pack `{struct}`")

    def _is_packed(self, struct: Struct) -> bool:
        return bool(self._pack_pragmas(struct)) or any(m.type.align > struct.align for m in struct.members)

    def _pack_pragmas(self, struct: Struct) -> list[Place]:
        """The `#pragma pack` that is in force for a struct, and the one that ends it."""
        places = self._sources.matching(struct.file, r"\s*#\s*pragma\s+pack\b")
        before = sum((line or 0) < (struct.line or 0) for _, line in places)
        in_force = before and re.search(r"\d", self._sources.code(places[before - 1]))
        return places[before - 1 : before + 1] if in_force else []

    def _unexplained(self, pair: Pair) -> Cause:
        if pair.host.file != pair.device.file and pair.host.file and pair.device.file:
            files = self._each(shown(pair.host.file), shown(pair.device.file))
            text = f"The sides read different files: {files}."
        elif pair.device in self._answers[1].description.drift:
            text = f"{self._names[1]} generates code that contradicts its own `sizeof` and `offsetof`."
        elif cause := self._switches.explain(_body(pair.host), None, pair.host, deep=True):
            return replace(cause, remedies=(*cause.remedies, *self._switches.suspects()))
        else:
            text = UNKNOWN
        return Cause(text, tuple(self._switches.suspects()))

    def _each(self, ours: object, theirs: object) -> str:
        return f"{ours} for {self._names[0]} and {theirs} for {self._names[1]}"


def _place(declared: Member | Struct) -> Place:
    return declared.file, declared.line


def _body(struct: Struct) -> list[Place]:
    """The lines of a struct's members, and all those from its name to the last of them."""
    last = max((member.line or 0 for member in struct.members if member.file == struct.file), default=0)
    between = [(struct.file, line) for line in range(struct.line or 1, last + 1)]
    return [*map(_place, struct.members), *between]


def _flags_about(type: Type) -> str:
    """A pattern for the names of the flags that could change this type."""
    if isinstance(type, Enum):
        return "enums"
    return "char" if isinstance(type, Scalar) else "pack|abi"


def _holds(type: Type, name: str) -> bool:
    if isinstance(type, Struct | Array):
        return any(_holds(child, name) for child in type.children())
    return isinstance(type, Opaque) and name in type.name


def _is_eigen(type: Type) -> bool:
    """Arrays of Eigen objects merge into one, which keeps only their alignment."""
    if isinstance(type, Array):
        return type.min_align > type.element.align or _is_eigen(type.element)
    if isinstance(type, Struct) and type.name.startswith("std::"):
        return any(map(_is_eigen, type.children()))
    return isinstance(type, Struct) and type.name.startswith("Eigen::")
