"""`module.types` and `counts=`: a module's types by the names that its source gives them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import ArgumentError, DeclarationError, UnknownNameError
from ..model.types import Enum, Opaque, Pointer, Scalar, Struct, Type, reachable
from ..toolchain.libraries import is_owner
from ..toolchain.program import Program
from .names import did_you_mean, host_name, plain, same_name
from .source_types import SourceTypes

_DEFINITION = re.compile(r"\b(?:struct|class|union|enum(?:\s+class)?|using)\s+(\w+)")
_TYPE_NAME = re.compile(r"[\w:][\w:<>,\s*&()\[\]+\-]*")


class Types(Mapping[str, Any]):
    """A class for each struct and enum of the source.

    Iteration gives those that kernels and variables use. Any other is compiled when it is asked for.
    """

    def __init__(
        self,
        program: Program,
        declared: Sequence[Type],
        counts: Mapping[str, str] | None,
        describe: Callable[[str], Type | str],
        text: str,
    ) -> None:
        self._used = {type.name: type for type in program.types() if isinstance(type, Struct | Enum)}
        self._describe, self._text = describe, text
        self._asked: dict[str, Type] = {}
        self._declared = SourceTypes(declared, {}).declared
        lengths = {host_name(name): dict(pairs) for name, pairs in program.counts.items()}
        for name, pointer, count in self._read_counts({} if counts is None else counts):
            lengths.setdefault(host_name(name), {})[pointer] = count
        self._source_types = SourceTypes(declared, lengths)

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise UnknownNameError(f"module.types takes the name of a type, not {name!r}.")
        type = self._declared.get(name) or self._source_types.adopt(_without_owners(self._find(name)))
        return (isinstance(type, Struct | Enum) and type.cls) or type

    def __iter__(self) -> Iterator[str]:
        own = (name for name in self._used if not name.startswith(("cuferry_", "std::")))
        return iter(dict.fromkeys([*self._declared, *own]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<cuferry types: {', '.join(self) or 'none that a kernel uses'}>"

    def _adopt(self, type: Type, *, stored: bool = False) -> Type:
        return self._source_types.adopt(type, stored=stored)

    def _find(self, name: str) -> Type:
        if found := next((type for known, type in self._used.items() if same_name(known, name)), None):
            return found
        # Where kernels take a struct's view, that is all that Python can use of the struct.
        views = (type for known, type in self._used.items() if known.startswith("cuferry::view_of<"))
        if found := next((view for view in views if host_name(view.name) == host_name(name)), None):
            return found
        if name not in self._asked:
            answer = self._describe(name) if _TYPE_NAME.fullmatch(name) else "That is not the name of a type."
            if isinstance(answer, str):
                answer = self._in_a_namespace(name, answer)
            self._asked[name] = answer
        return self._asked[name]

    def _in_a_namespace(self, name: str, reason: str) -> Type:
        inside = [known for known in self._used if same_name(plain(known), name)]
        if len(inside) == 1:
            return self._used[inside[0]]
        nearest = did_you_mean(name, [*self, *_DEFINITION.findall(self._text)])
        raise UnknownNameError(f"The source defines no type `{name}`.{nearest}\n{reason}".strip())

    def _read_counts(self, counts: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
        if not isinstance(counts, Mapping):
            raise ArgumentError(f'Module: counts is a dict, as in {{"Mesh.points": "n"}}, not {counts!r}.')
        for path, count in counts.items():
            if not isinstance(path, str) or "." not in path or not isinstance(count, str):
                raise ArgumentError(
                    f'Module: counts has entries such as "Mesh.points": "n", not {path!r}: {count!r}.'
                )
            name, _, pointer = path.rpartition(".")
            instances: list[Type] = [
                type for known, type in self._used.items() if known.startswith(f"{name}<")
            ]
            for struct in instances or [self._find(name)]:
                if not isinstance(struct, Struct) or struct.name in self._declared:
                    raise DeclarationError(
                        f"counts: {name} is not a struct of the source. In a class, use cf.field(count=...)."
                    )
                _check_count(struct, pointer, count)
                yield struct.name, pointer, count


def _check_count(struct: Struct, pointer: str, count: str) -> None:
    types = {member.name: member.type for member in struct.members}
    for name in (pointer, count):
        if name not in types:
            raise UnknownNameError(f"counts: {struct} has no member `{name}`.{did_you_mean(name, types)}")
    run, length = types[pointer], types[count]
    if not isinstance(run, Pointer) or run.reference or run.target.size == 0:
        raise DeclarationError(
            f"counts: {struct}.{pointer} is {run}, not a pointer to elements of known size."
        )
    if not isinstance(length, Scalar) or length.kind not in ("int", "uint"):
        raise DeclarationError(f"counts: {struct}.{count} is {length}, but a length is an integer.")


def _without_owners(type: Type) -> Type:
    members = [(each, m) for each in reachable(type) if isinstance(each, Struct) for m in each.members]
    for struct, member in members:
        if isinstance(member.type, Opaque) and is_owner(member.type.name):
            raise DeclarationError(
                f"{struct}.{member.name} is {member.type}, which owns host memory. Write a view with "
                f'`cuferry gen`, include that header, and use module.types["cuferry::view<{type}>"].'
            )
    return type
