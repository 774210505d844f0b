"""`counts=`: which member of a struct holds the length of which pointer."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..errors import ArgumentError, DeclarationError, UnknownNameError
from ..types.tree import Pointer, Scalar, Struct, Type
from .names import did_you_mean, host_name

# How NVIDIA's compilers and clang++, and then g++, refuse a template's bare name as a type.
_IS_A_TEMPLATE = re.compile(r"class template|template-name|type/value mismatch")


class Counts:
    """A count that is given for a template's bare name holds for each of its instances."""

    def __init__(self, generated: Mapping[str, Mapping[str, str]]) -> None:
        self._by_struct = {host_name(name): dict(pairs) for name, pairs in generated.items()}

    def read(self, counts: Any, find: Callable[[str], Type], declared: Collection[str]) -> None:
        if not isinstance(counts, Mapping):
            raise ArgumentError(f'Module: counts is a dict, as in {{"Mesh.points": "n"}}, not {counts!r}.')
        for path, count in counts.items():
            if not isinstance(path, str) or "." not in path or not isinstance(count, str):
                raise ArgumentError(
                    f'Module: counts has entries such as "Mesh.points": "n", not {path!r}: {count!r}.'
                )
            name, _, pointer = path.rpartition(".")
            try:
                struct = find(name)
            except UnknownNameError as error:
                if not _IS_A_TEMPLATE.search(str(error)):
                    raise UnknownNameError(f"counts: {error}") from None
            else:
                if not isinstance(struct, Struct) or struct.name in declared:
                    raise DeclarationError(
                        f"counts: {name} is not a struct of the source. In a class, use cf.field(count=...)."
                    )
                _check(struct, pointer, count)
                name = struct.name
            self._by_struct.setdefault(host_name(name), {})[pointer] = count

    def of(self, struct: Struct) -> dict[str, str]:
        name = host_name(struct.name)
        template = self._by_struct.get(name.partition("<")[0], {}) if name.endswith(">") else {}
        for pointer, count in template.items():
            _check(struct, pointer, count)
        return template | self._by_struct.get(name, {})


def _check(struct: Struct, pointer: str, count: str) -> None:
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
