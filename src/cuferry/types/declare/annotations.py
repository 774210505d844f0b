"""Python annotations as types."""

from __future__ import annotations

import dataclasses
import enum
import threading
import typing
from functools import lru_cache
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Final, NoReturn, TypeVar, Union, get_args, get_origin

import numpy as np

from ...errors import DeclarationError
from ..limits import MAX_NESTING, MAX_RANK
from ..placement import place
from ..scalars import BOOL, C128, CHAR, F64, I32, I64, U32, U64
from ..tree import Columns, Counted, Enum, Matrix, Pointer, Scalar, Span, Struct, Type, array_of, is_flat
from . import markers
from .dtypes import type_of
from .fields import ALIGN, Declared, declared_members, is_record_class
from .scopes import evaluate
from .vectors import HostVector

# A class holds its own Struct, so the two are collected together.
STRUCT = "__cuferry_struct__"

_BUILT_IN: dict[type, Type] = {
    bool: BOOL,
    int: I64,
    float: F64,
    complex: C128,
    str: Span(CHAR, text="str"),
    bytes: Span(CHAR, text="bytes"),
}
_ENUM_BASES = [(I32, -(2**31), 2**31), (U32, 0, 2**32), (I64, -(2**63), 2**63), (U64, 0, 2**64)]
_CONTAINERS: tuple[Any, ...] = (
    list,
    markers.Vec,
    markers.Array,
    markers.Matrix,
    markers.Columns,
    markers.Ptr,
)
_TYPE_CLASSES = frozenset(get_args(Type))
_TOO_DEEP = f"the type nests more than {MAX_NESTING} deep. Flatten it, or let a struct refer to itself."

_lock = threading.RLock()


def resolve(annotation: Any) -> Type:
    """The type of an annotation or a dtype. A Type stands for itself."""
    if type(annotation) in _TYPE_CLASSES:
        return typing.cast(Type, annotation)
    if isinstance(annotation, np.dtype):
        return type_of(annotation)
    if isinstance(annotation, type) and (struct := _known(annotation)):
        return struct
    if isinstance(annotation, type) and is_record_class(annotation):
        return _resolve(annotation)
    return _resolve_recent(annotation) if _can_hash(annotation) else _resolve(annotation)


def member_type(member: Declared) -> Type:
    """The type of one member, whatever the rest of its class refers to."""
    with _lock:
        reader = _Reader()
        return reader.finish(reader.member(member, member.owner.__name__))


def _resolve(annotation: Any) -> Type:
    with _lock:
        reader = _Reader()
        return reader.finish(reader.read(annotation, _Site()))


_resolve_recent = lru_cache(maxsize=128)(_resolve)


def _known(cls: type) -> Struct | None:
    struct: Struct | None = vars(cls).get(STRUCT)
    return struct


def _can_hash(annotation: Any) -> bool:
    # Hashing an alias recurses in C with no guard, so its depth comes first.
    inner = annotation
    for _ in range(2 * MAX_NESTING):
        arguments = getattr(inner, "__args__", None)
        if not isinstance(arguments, tuple) or not arguments:
            try:
                hash(annotation)
            except TypeError:
                return False
            return True
        inner = arguments[0]
    return False


@dataclasses.dataclass(frozen=True)
class _Site:
    """Where an annotation stands."""

    path: str = ""
    owner: type | None = None
    shape: tuple[int, ...] | None = None
    depth: int = 0

    def inside(self) -> _Site:
        if self.depth >= MAX_NESTING:
            self.refuse(_TOO_DEEP)
        return _Site(self.path, self.owner, None, self.depth + 1)

    def refuse(self, problem: str) -> NoReturn:
        raise DeclarationError(f"{self.path or 'type'}: {problem}") from None


class _Reader:
    """Reads one annotation and the classes that it reaches. Nothing is cached until all are sound."""

    def __init__(self) -> None:
        self.structs: dict[type, Struct] = {}
        self.unread: list[type] = []
        self.matrices: list[tuple[Matrix, _Site]] = []

    def finish(self, result: Type) -> Type:
        unplaced: dict[Struct, list[tuple[str, Type]]] = {}
        while self.unread:
            cls = self.unread.pop()
            members = [(member.name, self.member(member, cls.__name__)) for member in declared_members(cls)]
            _check_counts(cls.__name__, dict(members))
            unplaced[self.structs[cls]] = members
        place(unplaced)
        for matrix, site in self.matrices:
            if not is_flat(matrix.element):
                site.refuse(
                    f"a matrix holds numbers or structs of numbers, but {matrix.element} holds a pointer. "
                    "Use cf.Vec[cf.Vec[T]]."
                )
        for cls, struct in self.structs.items():
            setattr(cls, STRUCT, struct)
        return result

    def member(self, member: Declared, struct_name: str) -> Type:
        site = _Site(f"{struct_name}.{member.name}", member.owner, member.shape)
        type = self.read(member.annotation, site)
        if member.count is None:
            return type
        if not isinstance(type, Span) or type.text:
            site.refuse("count= goes with cf.Vec[T]. Change the annotation, or leave count= out.")
        return Counted(type.element, member.count)

    def read(self, annotation: Any, site: _Site) -> Type:
        annotation, options = self.unwrap(annotation, site)
        origin, arguments = get_origin(annotation), get_args(annotation)
        if options and origin is not markers.Matrix:
            site.refuse("cf.Options goes with cf.Matrix[T] only. Leave it out.")
        if site.shape and origin is not markers.Array:
            site.refuse("shape= goes with cf.Array[T]. Change the annotation, or leave shape= out.")
        if origin in (Union, UnionType):
            return self.optional(arguments, site)
        if origin not in _CONTAINERS:
            return self.plain(annotation, site)
        if len(arguments) != 1:
            site.refuse(f"{_spelling(origin)} takes one type, as in {_spelling(origin)}[cf.f32].")

        element = self.read(arguments[0], site.inside())
        if origin is markers.Ptr:
            return element if isinstance(element, Pointer) else Pointer(element)
        if origin is markers.Array:
            if not site.shape:
                site.refuse(
                    "cf.Array has no shape here. Make it a member with `= cf.field(shape=...)`, "
                    "or use cf.Vec for a run of any length."
                )
            array = array_of(element, site.shape)
            if len(array.shape) > MAX_RANK:
                site.refuse(f"the array has {len(array.shape)} extents, and the limit is {MAX_RANK}.")
            return array
        if origin is markers.Matrix:
            options = options or markers.Options()
            self.matrices.append((Matrix(element, order=options.order, pitched=options.pitched), site))
            return self.matrices[-1][0]
        if origin is markers.Columns:
            if not isinstance(element, Struct):
                site.refuse(f"cf.Columns takes a struct, not {element}. Use cf.Vec.")
            return Columns(element)
        return Span(element)

    def unwrap(self, annotation: Any, site: _Site) -> tuple[Any, markers.Options | None]:
        """Sees through quotes, aliases and qualifiers."""
        options = None
        for _ in range(MAX_NESTING):
            if isinstance(annotation, str):
                annotation = self.unquote(annotation, site)
            elif isinstance(annotation, typing.ForwardRef):
                annotation = annotation.__forward_arg__
            elif get_origin(annotation) in (Annotated, Final):
                annotation, *extras = get_args(annotation)
                options = options or next((x for x in extras[::-1] if isinstance(x, markers.Options)), None)
            elif isinstance(annotation, typing.NewType):
                annotation = annotation.__supertype__
            elif type(annotation).__name__ == "TypeAliasType":
                annotation = annotation.__value__
            elif (element := _ndarray_element(annotation)) is not None:
                annotation = GenericAlias(markers.Array if site.shape else markers.Vec, element)
            else:
                return annotation, options
        site.refuse(_TOO_DEEP)

    def unquote(self, text: str, site: _Site) -> Any:
        try:
            return evaluate(text, site.owner, {cls.__name__: cls for cls in self.structs})
        except NameError as error:
            fix = "Define it before the first use, at module level or with @cf.struct in the same function."
            if site.owner is None:
                fix = "Outside a class, give the type itself, such as cf.f32 or Track, not its name."
            site.refuse(f"the name `{error.name}` in {text!r} is not defined. {fix}")
        except Exception as error:
            site.refuse(f"{text!r} is not a valid annotation: {error}")

    def optional(self, choices: tuple[Any, ...], site: _Site) -> Type:
        if len(choices) != 2 or NoneType not in choices:
            site.refuse("a member has one type in a kernel, so it cannot be a union. Choose one type.")
        target = self.read(choices[choices[0] is NoneType], site.inside())
        if isinstance(target, Pointer):
            return target
        if not isinstance(target, Struct):
            site.refuse(f"only a struct can be `| None`, not {target}. Drop the None, or use cf.Ptr[T].")
        return Pointer(target)

    def plain(self, annotation: Any, site: _Site) -> Type:
        if type(annotation) in _TYPE_CLASSES:
            return typing.cast(Type, annotation)
        is_class = isinstance(annotation, type)
        if isinstance(annotation, np.dtype) or (is_class and issubclass(annotation, np.generic)):
            try:
                return type_of(np.dtype(annotation))
            except DeclarationError as error:
                site.refuse(str(error))
            except TypeError:
                site.refuse(f"{_spelling(annotation)} has no size. Use one that has, such as cf.f32.")
        if is_class:
            if annotation in _BUILT_IN:
                return _BUILT_IN[annotation]
            if issubclass(annotation, HostVector):
                return typing.cast(Type, annotation._vector)
            if issubclass(annotation, enum.Enum) and issubclass(annotation, int):
                return _enum(annotation, site)
            if is_record_class(annotation):
                return _known(annotation) or self.struct(annotation)
        site.refuse(f"{_spelling(annotation)} cannot cross to a GPU. {_fix(annotation)}")

    def struct(self, cls: type) -> Struct:
        if cls not in self.structs:
            self.structs[cls] = Struct(cls.__name__, align=getattr(cls, ALIGN, 1), cls=cls, origin="class")
            self.unread.append(cls)
        return self.structs[cls]


def _ndarray_element(annotation: Any) -> Any:
    """The `T` of `numpy.typing.NDArray[T]`, or None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is np.ndarray and len(arguments) == 2:
        arguments = get_args(arguments[1])
    elif getattr(origin, "__name__", None) != "NDArray":
        return None
    return arguments[0] if arguments else None


def _enum(cls: type[enum.Enum], site: _Site) -> Enum:
    values = tuple((name, int(member.value)) for name, member in cls.__members__.items())
    for base, low, high in _ENUM_BASES:
        if all(low <= value < high for _, value in values):
            return Enum(cls.__name__, base, values, cls)
    site.refuse(f"the values of {cls.__name__} do not fit one 64-bit integer. Renumber them.")


def _check_counts(struct_name: str, members: dict[str, Type]) -> None:
    for name, type in members.items():
        if isinstance(type, Counted) and type.count is not None:
            count = members.get(type.count)
            if not isinstance(count, Scalar) or count.kind not in ("int", "uint"):
                found = "is not a member" if count is None else f"is {count}"
                raise DeclarationError(
                    f"{struct_name}.{name}: count= needs an integer member, but `{type.count}` {found}. "
                    f"Declare `{type.count}: cf.i32`, or name another member."
                )


def _spelling(annotation: Any) -> str:
    if isinstance(annotation, type):
        return f"cf.{annotation.__name__}" if annotation.__module__ == "cuferry" else annotation.__name__
    return repr(annotation)[:200]


def _fix(annotation: Any) -> str:
    cls = get_origin(annotation) or annotation
    if isinstance(annotation, TypeVar) or (cls is not annotation and dataclasses.is_dataclass(cls)):
        return "A struct cannot be generic. Declare one for each element type."
    if not isinstance(cls, type) or cls in (Any, object, NoneType):
        return "Give a type such as cf.f32, cf.Vec[cf.i32] or a struct class."
    if cls in _CONTAINERS:
        return f"Say what it holds, as in {_spelling(cls)}[cf.f32]."
    if issubclass(cls, enum.Enum):
        return "Derive it from enum.IntEnum."
    if hasattr(cls, "keys"):
        return "Use a struct, or a cf.Vec of structs that each hold a key and a value."
    if hasattr(cls, "__iter__"):
        return "Use cf.Vec[T], cf.Matrix[T], or for a fixed length cf.Array[T] with cf.field(shape=...)."
    return "Put @cf.struct on the class."
