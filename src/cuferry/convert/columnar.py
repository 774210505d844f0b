"""Data that comes column by column, as sources for the packer. No element becomes a Python object."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _native
from ..errors import ConversionError
from ..interop.tables import Array, Records, Rows, Tree, in_column, in_rows, length_of, reader_for
from ..types.declare.dtypes import type_of
from ..types.kinds.scalar import CHAR
from ..types.lowering import item_of, node_for
from ..types.placement import place
from ..types.tree import Counted, Span, Struct, Type, array_of
from ..wording import TOO_LONG, found, misfit
from .sources import Cells

Members = tuple[tuple[str, Type], ...]
_structs: dict[tuple[Members, type | None], Struct] = {}


def is_columnar(value: Any) -> bool:
    return reader_for(value) is not None


def _tree(value: Any) -> Tree:
    reader = reader_for(value)
    assert reader is not None
    return reader(value)


def type_in(value: Any) -> Type:
    """The type of one element. Records of the same members get the same struct."""
    return _type_of(_tree(value))


def _type_of(tree: Tree) -> Type:
    if isinstance(tree, Rows):
        inner = CHAR if tree.text else _type_of(tree.values)
        fixed = tree.width and not tree.text and inner.has_dtype
        return array_of(inner, (tree.width or 0,)) if fixed else Span(inner, text=tree.text)
    if not isinstance(tree, Records):
        return array_of(type_of(tree.dtype), tree.shape[1:]) if tree.ndim > 1 else type_of(tree.dtype)
    members = tuple((name, _type_of(column)) for name, column in tree.columns.items())
    if all(type.has_dtype for _, type in members):
        return type_of(np.dtype([(name, type.dtype()) for name, type in members], align=True))
    return struct_of(members)


def struct_of(members: Members, cls: type | None = None) -> Struct:
    """The one struct with these inferred members."""
    if (members, cls) not in _structs:
        struct = Struct(cls.__name__ if cls else f"Record{len(_structs) or ''}", cls=cls)
        place({struct: list(members)})
        _structs.setdefault((members, cls), struct)
    return _structs[members, cls]


def as_source(value: Any, element: Type, rank: int) -> Any:
    if isinstance(value, Mapping):
        raise misfit(
            f"expected a sequence of {element}, found a dict. Only cf.Columns takes a dict of arrays."
        )
    tree = _tree(value)
    if rank == 1 and not element.has_dtype:
        return Cells((length_of(tree),), _cells(tree, element))
    item, axes = item_of(element)
    if rank + len(axes) == 2 and isinstance(tree, Records) and not isinstance(item, Struct):
        tree = _side_by_side(tree)
    return _array(tree, element, rank)


def _side_by_side(table: Records) -> Array:
    columns = [each for each in table.columns.values() if isinstance(each, np.ndarray) and each.ndim == 1]
    if len(columns) != len(table.columns) or len({each.dtype for each in columns}) != 1:
        raise misfit("a matrix takes no table whose columns differ in type. Call .to_numpy() on it.")
    return np.column_stack(columns)


def as_columns(value: Any, struct: Struct) -> dict[str, Any]:
    tree = _as_records(_tree(value), struct)
    return {name: _column(column, struct, name) for name, column in tree.columns.items()}


def as_column(value: Any, struct: Struct, name: str) -> Any:
    """One entry of a dict of columns, as an array or a list."""
    with in_column(name):
        tree = _tree(value)
    return _column(tree, struct, name)


def _column(tree: Tree, struct: Struct, name: str) -> Any:
    member = struct.member(name)
    with in_column(name):
        return _array(tree, member.type) if member and member.type.has_dtype else _objects(tree)


def _objects(tree: Tree) -> Any:
    if isinstance(tree, Records):
        rows = zip(*map(_objects, tree.columns.values()), strict=True)
        return [dict(zip(tree.columns, row, strict=True)) for row in rows]
    if not isinstance(tree, Rows):
        return tree
    values = _objects(tree.values)
    parts = [values[first:last] for first, last in zip(tree.offsets[:-1], tree.offsets[1:], strict=True)]
    return (
        [part.tobytes().decode() if tree.text == "str" else part.tobytes() for part in parts]
        if tree.text
        else parts
    )


def common_length(columns: Mapping[str, Any], struct: Struct) -> int:
    """Checks that there is one column for each member, and that all have one length."""
    counts = {member.type.count for member in struct.members if isinstance(member.type, Counted)}
    for name in columns:
        if struct.member(name) is None:
            raise misfit(f"there is a column `{name}`, but {struct} has no such member. Drop the column.")
    lengths: dict[str, int] = {}
    for name in (member.name for member in struct.members if member.name not in counts):
        if name not in columns:
            raise misfit(
                f"{struct} needs this column, but there are only {', '.join(columns) or 'none'}.", f".{name}"
            )
        try:
            lengths[name] = length_of(columns[name])
        except TypeError:
            raise misfit(f"expected a column, found {found(columns[name])}.", f".{name}") from None
        except OverflowError:
            raise misfit(f"{found(columns[name])} {TOO_LONG}", f".{name}") from None
        first = next(iter(lengths))
        if lengths[name] != lengths[first]:
            raise misfit(
                f"the column has {lengths[name]} elements, but `{first}` has {lengths[first]}.", f".{name}"
            )
    return next(iter(lengths.values()), 0)


def _as_records(tree: Tree, struct: Struct) -> Records:
    if isinstance(tree, np.ndarray) and not len(tree):
        return Records(0, {member.name: tree for member in struct.members})
    if not isinstance(tree, Records):
        raise misfit(f"expected records of {struct}, found {_described(tree)}.")
    common_length(tree.columns, struct)
    return tree


def _described(tree: Tree) -> str:
    if isinstance(tree, Rows):
        return "text" if tree.text else "lists"
    return (
        f"records of {', '.join(tree.columns)}" if isinstance(tree, Records) else f"numbers of {tree.dtype}"
    )


def _array(tree: Tree, element: Type, rank: int = 1) -> Array:
    """An array that the packer can read as flat elements. Records are interleaved into a new one."""
    item, axes = item_of(element)
    if not length_of(tree):
        return np.empty((0,) * rank + tuple(extent for extent, _ in axes), item.dtype())
    if isinstance(tree, Rows) and not tree.text and rank + len(axes) > 1:
        lengths = np.diff(tree.offsets)
        if (ragged := lengths != lengths[0]).any():
            raise misfit(
                f"this row has {lengths[ragged.argmax()]} elements, but the first has {lengths[0]}.",
                f"[{ragged.argmax()}]",
            )
        with in_rows(tree.offsets):
            values = _array(tree.values, item, rank + len(axes) - 1)
        return values.reshape(len(lengths), lengths[0], *values.shape[1:])
    if isinstance(item, Struct):
        records = _as_records(tree, item)
        columns = {}
        for member in item.members:
            with in_column(member.name):
                columns[member.name] = _array(records.columns[member.name], member.type)
        array = np.empty(
            records.length, [(name, each.dtype, each.shape[1:]) for name, each in columns.items()]
        )
        for name, column in columns.items():
            array[name] = column
        return array
    if not isinstance(tree, np.ndarray):
        raise misfit(f"expected {element}, found {_described(tree)}.")
    return tree


def _exact(array: Array, element: Type) -> Array:
    """The device bytes of flat elements."""
    if array.ndim == 1 and array.dtype == element.dtype() and array.flags.c_contiguous:
        return array
    try:
        return _native.pack(node_for(Span(element)), array, None, "").render()
    except ConversionError as error:
        raise misfit(error.problem, error.path) from None


def _cells(tree: Tree, type: Type) -> Any:
    if type.has_dtype:
        return _exact(_array(tree, type), type)
    if isinstance(type, Struct):
        records, cells = _as_records(tree, type), {}
        for member in type.members:
            if member.bits:
                raise misfit(
                    f"a column cannot fill a bit-field. Give a list of {type} objects.", f".{member.name}"
                )
            if member.name in records.columns:
                with in_column(member.name):
                    cells[member.name] = _cells(records.columns[member.name], member.type)
        return cells
    if not isinstance(type, Span | Counted):
        raise misfit(f"columns cannot fill {type}. Give a list of objects.")
    if isinstance(tree, np.ndarray) and (tree.ndim > 1 or not len(tree)):
        width = tree.shape[1] if tree.ndim > 1 else 0
        text = getattr(type, "text", None) if not len(tree) else None
        tree = Rows(
            np.arange(len(tree) + 1, dtype=np.int64) * width,
            tree.reshape(len(tree) * width, *tree.shape[2:]),
            text,
        )
    if not isinstance(tree, Rows) or tree.text != getattr(type, "text", None):
        raise misfit(
            f"expected {getattr(type, 'text', None) or f'lists of {type.element}'}, found {_described(tree)}."
        )
    if tree.text:
        return tree.offsets, np.ascontiguousarray(tree.values)
    with in_rows(tree.offsets):
        return tree.offsets, _cells(tree.values, type.element)
