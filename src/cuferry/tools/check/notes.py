"""Members that cannot cross to the GPU as bytes, however well the layouts agree."""

from __future__ import annotations

from collections.abc import Iterator

from cuferry.reflect.libraries import is_owner, template_of
from cuferry.tools.findings import shown
from cuferry.types.tree import Array, Member, Opaque, Pointer, Struct, Type, reachable

from ..findings import Finding
from .source_text import Sources


def notes(roots: list[Struct], sources: Sources) -> Iterator[Finding]:
    for struct in reachable(*roots):
        if not isinstance(struct, Struct) or not sources.owns(struct.file):
            continue
        if struct.polymorphic:
            message = (
                f"`{struct}` has a vtable pointer, which is valid only on the side that made the object."
            )
            advice = "Copy its data as a plain struct, or construct the object in a kernel."
            yield Finding(shown(struct.file or ""), struct.line or 0, "vtable", message, advice, "note")
        for member in struct.members:
            yield from _of_member(struct, member, sources)


def _of_member(struct: Struct, member: Member, sources: Sources) -> Iterator[Finding]:
    for type in _held(member.type, sources):
        match type:
            case Pointer(reference=True):
                rule, what = "reference", "is a reference, so a copy still refers to the original's target."
                advice = "Make it a pointer, which can be set to a device address."
            case Pointer(target=Opaque(name="function")):
                rule, what = (
                    "function-pointer",
                    "points to a function, whose address is valid on one side only.",
                )
                advice = "Store an enum and choose the function in the kernel."
            case Opaque(name=name) if is_owner(name):
                container = template_of(name).replace("basic_", "")
                rule = "owning-container"
                what = f"is an owning container, `{container}`: a copy of its bytes leaves the data behind."
                advice = "Use `cuferry gen` for a deep copy."
            case _:
                continue
        message = f"`{struct}.{member.name}` {what}"
        yield Finding(shown(member.file or ""), member.line or 0, rule, message, advice, "note")
        return


def _held(type: Type, sources: Sources) -> Iterator[Type]:
    """A member's type, and what is inside it if it is an array or a library's wrapper."""
    yield type
    if isinstance(type, Array) or (isinstance(type, Struct) and not sources.owns(type.file)):
        for child in type.children():
            yield from _held(child, sources)
