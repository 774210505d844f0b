"""Classes for structs that came from C++ source or from a dtype."""

from __future__ import annotations

import copyreg
import dataclasses
import os
import threading
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from ...errors import ArgumentError
from .fields import STRUCT

if TYPE_CHECKING:
    from ..tree import Struct

_IDENTITY = "__cuferry_identity__"
_classes: WeakValueDictionary[bytes, type] = WeakValueDictionary()
_lock = threading.RLock()


class _MadeClass(type):
    """No module holds these classes, so they pickle by value. Each is revived once in a process."""


def make_class(struct: Struct) -> type:
    """The class of the struct's host objects, made now if it has none. Every member is zero unless given."""
    with _lock:
        if struct.cls is None:
            cls = _class(os.urandom(16), struct.name, tuple(member.name for member in struct.members))
            _bind(cls, struct)
            struct.cls = cls
        return struct.cls


def _class(identity: bytes, name: str, members: tuple[str, ...]) -> type:
    from .objects import describe, equal  # They load the extension, which reading a layout does not need.

    with _lock:
        if (cls := _classes.get(identity)) is None:
            namespace = {
                "__annotations__": dict.fromkeys(members, Any),
                "__module__": "cuferry",
                "__doc__": f"{name}({', '.join(members)})",
                "__init__": _initialise,
                "__eq__": equal,
                "__repr__": describe,
                _IDENTITY: (identity, name, members),
            }
            # A slot's name must be an identifier, and Python renames one that starts with two underscores.
            slots = all(member.isidentifier() and not member.startswith("__") for member in members)
            made: Any = _MadeClass(name, (), namespace)
            cls = dataclasses.dataclass(made, init=False, repr=False, eq=False, slots=slots)
            _classes[identity] = cls
        return cls


def _bind(cls: type, struct: Struct) -> None:
    if STRUCT not in vars(cls):
        setattr(cls, STRUCT, struct)


def _reduce(cls: Any) -> Any:
    if _IDENTITY not in vars(cls):
        return cls.__qualname__
    return _class, vars(cls)[_IDENTITY], vars(cls)[STRUCT], None, None, _bind


copyreg.pickle(_MadeClass, _reduce)


def _initialise(self: Any, /, *values: Any, **named: Any) -> None:
    struct: Struct = getattr(self, STRUCT)
    if len(values) > len(struct.members):
        raise ArgumentError(f"{struct}() has {len(struct.members)} members but got {len(values)} values.")
    for member, value in zip(struct.members, values, strict=False):
        if member.name in named:
            raise ArgumentError(f"{struct}() got two values for `{member.name}`.")
        setattr(self, member.name, value)
    for member in struct.members[len(values) :]:
        setattr(self, member.name, named.pop(member.name) if member.name in named else member.type.zero())
    if named:
        names = ", ".join(member.name for member in struct.members) or "none"
        raise ArgumentError(f"{struct} has no member `{next(iter(named))}`. Its members: {names}.")
