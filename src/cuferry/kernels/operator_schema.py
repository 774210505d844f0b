"""A kernel's parameters as an operator's. A schema has no structs, so each member becomes a parameter."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from ..errors import ArgumentError
from ..reflect.program import Signature
from ..types.declare.instances import new_object
from ..types.lowering import item_of
from ..types.tree import Counted, Enum, Opaque, Pointer, Scalar, Struct, Type
from .kernel import ARRAY_FORMS

_NUMBERS = {"bool": "bool", "int": "SymInt", "uint": "SymInt", "complex": "Scalar"}
# torch.compile passes an operator's arguments by name through functions that have these parameters.
_RESERVED = {"self", "self_", "cls", "ctx", "mode", "op", "kernel", "dispatch_key"}

Outline = tuple[tuple[str, "Outline"], ...] | str
"""Where an argument's leaves are: a leaf's own type in the schema, or each member's name and outline."""


class Leaf(NamedTuple):
    """A tensor or a number, `offset` bytes into the kernel's parameter `parameter`."""

    path: str
    type: Type
    parameter: int
    offset: int
    # A count is no argument of the operator. It is the length of the tensors at these paths.
    counts: tuple[str, ...] = ()

    @property
    def is_mutated(self) -> bool:
        return type(self.type) in ARRAY_FORMS and not self.type.const  # type: ignore[union-attr]


class Members(SimpleNamespace):
    """A struct as the functions that size a launch get it, if it has no class of the user's."""

    def __getitem__(self, key: str | int) -> Any:
        return vars(self)[key] if isinstance(key, str) else list(vars(self).values())[key]


def leaves_of(signature: Signature) -> list[Leaf]:
    return [
        leaf
        for index, each in enumerate(signature.parameters)
        for leaf in _leaves(Leaf(each.name or f"argument{index + 1}", each.type, index, 0))
    ]


def _leaves(whole: Leaf) -> Iterator[Leaf]:
    if not isinstance(struct := whole.type, Struct):
        yield whole
        return
    if struct.union or any(member.bits for member in struct.members):
        _refuse(whole, "Pass its members as parameters of their own, since it is a union or has bit-fields.")
    for member in struct.members:
        counts = tuple(f"{whole.path}.{name}" for name in _counted_by(struct, member.name))
        path, offset = f"{whole.path}.{member.name}", whole.offset + member.offset
        yield from _leaves(Leaf(path, member.type, whole.parameter, offset, counts))


def _counted_by(struct: Struct, count: str) -> list[str]:
    return [
        each.name for each in struct.members if isinstance(each.type, Counted) and each.type.count == count
    ]


def schema_of(leaves: Sequence[Leaf]) -> tuple[str, list[str]]:
    """The schema, and the names of the parameters that are mutated."""
    declared: dict[str, str] = {}
    mutated = []
    for position, leaf in enumerate(leaves):
        name = re.sub(r"\W", "_", leaf.path, flags=re.ASCII).lstrip("_") or "argument"
        while name in declared or name in _RESERVED or keyword.iskeyword(name):
            name += "_argument"
        declared[name] = _schema_type(leaf, position)
        mutated += [name] * leaf.is_mutated
    return f"({', '.join(f'{kind} {name}' for name, kind in declared.items())}) -> ()", mutated


def _schema_type(leaf: Leaf, position: int) -> str:
    if type(leaf.type) in ARRAY_FORMS:
        item, _ = item_of(leaf.type.children()[0])
        if not isinstance(item, Scalar | Enum) and not (isinstance(item, Opaque) and not item.size):
            _refuse(
                leaf,
                f"A tensor holds numbers, not {item}. Take a struct by value, with a tensor for each member.",
            )
        nullable = isinstance(leaf.type, Pointer | Counted) and not getattr(leaf.type, "reference", False)
        return "Tensor" + f"(a{position}!)" * leaf.is_mutated + "?" * nullable
    item, axes = item_of(leaf.type)
    if not isinstance(item, Scalar | Enum) or len(axes) > 1:
        _refuse(leaf, "An operator takes tensors, numbers, vectors of numbers, and structs of those.")
    return ("SymInt" if isinstance(item, Enum) else _NUMBERS.get(item.kind, "float")) + "[]" * len(axes)


def _refuse(leaf: Leaf, advice: str) -> NoReturn:
    raise ArgumentError(f"`{leaf.path}` is {leaf.type}, which an operator cannot take. {advice}")


def outline_of(type: Type) -> Outline:
    if not isinstance(type, Struct):
        return _schema_type(Leaf("", type, 0, 0), 0)
    return tuple(
        (member.name, outline_of(member.type))
        for member in type.members
        if not _counted_by(type, member.name)
    )


def flattened(value: Any, outline: Outline, path: str) -> list[Any]:
    """The leaves of one argument. torch.compile traces this, so it looks at no type of cuferry's."""
    if isinstance(outline, str):
        if outline.startswith(("bool", "SymInt")):
            for each in value if isinstance(value, list | tuple) else [value]:
                _refuse_rounding(each, outline, path)
        return [value]
    if type(value) is tuple and len(value) != len(outline):
        raise ArgumentError(f"`{path}` has {len(outline)} members to give, but the tuple has {len(value)}.")
    found = []
    for position, (name, inner) in enumerate(outline):
        if isinstance(value, Mapping) and name in value:
            member = value[name]
        elif type(value) is tuple:
            member = value[position]
        elif not isinstance(value, Mapping) and hasattr(value, name):
            member = getattr(value, name)
        else:
            raise ArgumentError(f"`{path}` is a struct, but this {type(value).__name__} has no `{name}`.")
        found += flattened(member, inner, f"{path}.{name}")
    return found


def _refuse_rounding(value: Any, wanted: str, path: str) -> None:
    """PyTorch would convert these before the launch could check them."""
    dtype = "" if isinstance(value, int) else str(getattr(value, "dtype", ""))
    inexact = isinstance(value, float) or "float" in dtype or "complex" in dtype
    if wanted.startswith("bool") and (
        inexact or value is None or (type(value) is int and value not in (0, 1))
    ):
        raise ArgumentError(f"`{path}` is a bool, not {value!r}. Convert it with bool().")
    if wanted.startswith("SymInt") and inexact:
        raise ArgumentError(f"`{path}` is an integer, not {value!r}. Convert it with int() or round().")


def rebuilt(type: Type, leaves: Iterator[Any]) -> Any:
    """One argument, from its leaves and counts."""
    if not isinstance(type, Struct):
        return next(leaves)
    members = {member.name: rebuilt(member.type, leaves) for member in type.members}
    made = new_object(type.cls, members) if type.origin == "class" and type.cls else members
    return Members(**members) if isinstance(made, dict) else made
