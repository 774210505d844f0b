"""Columns as the packer reads them, one cell at a time. walk/cells.h describes each form."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import ConversionError
from ..interop import trees
from ..interop.labels import arrow_labels
from ..interop.trees import Mixed, Nullable, Records, Rows, Tree, among, in_column, in_rows, length_of
from ..types.lowering import item_of
from ..types.tree import (
    Adapted,
    Array,
    Counted,
    Entry,
    Enum,
    Growable,
    Label,
    Map,
    Matrix,
    Optional,
    Pointer,
    Scalar,
    Set,
    Span,
    Struct,
    Tensor,
    Tuple,
    Type,
    Variant,
    View,
    array_of,
)
from ..wording import misfit
from .interleaving import array_from, as_records, described, exact


def cells_of(tree: Tree, type: Type) -> Any:
    if type.has_dtype:
        return exact(array_from(tree, type), type)
    match type:
        case Optional():
            valid, values = _split(tree)
            with among(valid):
                return _arms(valid.view(np.uint8), [(0, None), (1, cells_of(values, type.element))])
        case Adapted():
            return cells_of(tree, type.element)
        case Label():
            return _positions(tree, type)
        case Pointer():
            return objects_of(tree, type)
    trees.refuse_nulls(tree)
    match type:
        case Variant():
            union = tree if isinstance(tree, Mixed) else Mixed(np.zeros(length_of(tree), np.uint8), (tree,))
            return _arms(union.tags, [_arm_for(union, tag, type) for tag in range(len(union.arms))])
        case Struct() | Tuple() | Entry():
            cells = {}
            for member, (name, column) in _members(tree, type):
                with in_column(name):
                    cells[member.name] = cells_of(column, member.type)
            return cells
        case Array():
            return "items", _items(tree, type.element, type.shape)
        case Set(key=Tuple() as key) if not key.flat:
            pass  # The packer orders such keys by the lengths of the texts in their objects.
        case Map() | Set():
            return cells_of(tree, Span(type.entry))
        case Span(text=None) if isinstance(tree, Rows) and tree.text and type.element.size == 1:
            return objects_of(tree, Span(type.element, text=tree.text))
        case Span() | Counted() | Growable():
            rows = _as_rows(tree, type)
            if rows.text:
                return "rows", rows.offsets, np.ascontiguousarray(rows.values)
            with in_rows(rows.offsets):
                return "rows", rows.offsets, cells_of(rows.values, type.element)
    return objects_of(tree, type)


def _split(tree: Tree) -> tuple[trees.Array, Tree]:
    return (
        (tree.valid, tree.values) if isinstance(tree, Nullable) else (np.ones(length_of(tree), np.bool), tree)
    )


def _arms(which: trees.Array, arms: list[tuple[int, Any]]) -> Any:
    positions = np.zeros(len(which), np.int32 if len(which) < 2**31 else np.int64)
    for index, (_, cells) in enumerate(arms):
        if cells is not None:
            chosen = which == index
            positions[chosen] = np.arange(np.count_nonzero(chosen), dtype=positions.dtype)
    return "arms", positions, np.ascontiguousarray(which), arms


def _arm_for(union: Mixed, tag: int, type: Variant) -> tuple[int, Any]:
    """The option that takes an arm: one of its own sort, and if it can be, the one in the same position."""
    arm, errors = union.arms[tag], []
    dtype = arm.dtype if isinstance(arm, np.ndarray) else None

    def misses(index: int) -> tuple[bool, ...]:
        item = item_of(type.options[index])[0]
        own = item.dtype() if isinstance(item, Scalar | Enum) and item.has_dtype else None
        sorts = [None if each is None else each.kind.replace("u", "i") for each in (own, dtype)]
        aligned = index == tag and len(union.arms) == len(type.options)
        other_sort = dtype is not None and sorts[0] != sorts[1] and not (aligned and own is None)
        return other_sort, not aligned, own is None or dtype is None or own != dtype

    if not length_of(arm):
        return 0, None
    for index in sorted(range(len(type.options)), key=misses):
        try:
            with among(union.tags == tag):
                return index, cells_of(arm, type.options[index])
        except ConversionError as error:
            errors.append(error)
    raise errors[0]


def _members(tree: Tree, type: Struct | Tuple | Entry) -> list[tuple[Any, tuple[str, Tree]]]:
    """Each member, with the name of its column and the column. A tuple takes its columns in order."""
    if isinstance(type, Struct):
        if bits := next((member for member in type.members if member.bits), None):
            raise misfit(f"a column cannot fill a bit-field. Give a list of {type} objects.", f".{bits.name}")
        columns = as_records(tree, type).columns
        return [(each, (each.name, columns[each.name])) for each in type.members if each.name in columns]
    if isinstance(tree, np.ndarray) and not len(tree):
        return [(each, (each.name, tree)) for each in type.members]
    if not isinstance(tree, Records) or len(tree.columns) != len(type.members):
        raise misfit(f"expected records of {len(type.members)} members for {type}, found {described(tree)}.")
    return list(zip(type.members, tree.columns.items(), strict=True))


def _as_rows(tree: Tree, type: Type) -> Rows:
    trees.refuse_nulls(tree)
    text = getattr(type, "text", None)
    if isinstance(tree, np.ndarray) and (tree.ndim > 1 or not len(tree)):
        width = tree.shape[1] if tree.ndim > 1 else 0
        values = tree.reshape(len(tree) * width, *tree.shape[2:])
        tree = Rows(np.arange(len(tree) + 1, dtype=np.int64) * width, values, None if len(tree) else text)
    if not isinstance(tree, Rows) or tree.text != text:
        raise misfit(f"expected {text or f'lists of {type.children()[0]}'}, found {described(tree)}.")
    return tree


def _items(tree: Tree, element: Type, shape: tuple[int, ...]) -> Any:
    if not shape:
        return cells_of(tree, element)
    rows = _as_rows(tree, Span(element))
    if (wrong := (lengths := np.diff(rows.offsets)) != shape[0]).any():
        row = wrong.argmax()
        raise misfit(f"expected {shape[0]} of {element}, found {lengths[row]}.", f"[{row}]")
    with in_rows(rows.offsets):
        return _items(rows.values, element, shape[1:])


def _positions(tree: Tree, type: Label) -> trees.Array:
    """The position of each label, which a table gives as `to_arrow` does, or by its name or its value."""
    valid, values = _split(tree)
    found = np.full(length_of(values), -1, np.int32)
    spellings = [*enumerate(arrow_labels(type))]
    spellings += [(at, getattr(each, "value", each)) for at, each in enumerate(type.labels)]
    spellings += [] if type.is_literal else [(at, name) for name, at in type.values]
    for position, spelling in dict.fromkeys(
        (at, each) for at, each in spellings if isinstance(each, str | bytes | int)
    ):
        matches = _where_equal(values, spelling)
        found[matches[found[matches] < 0]] = position
    if None not in type.labels:
        trees.refuse_nulls(tree)
    positions = np.full(len(valid), type.labels.index(None) if None in type.labels else -1, np.int32)
    positions[valid] = found
    if (positions < 0).any():
        names = ", ".join(map(repr, arrow_labels(type)))
        raise misfit(f"it is none of the labels of {type}, which are {names}.", f"[{positions.argmin()}]")
    return positions


def _where_equal(tree: Tree, label: str | bytes | int) -> trees.Array:
    if isinstance(tree, np.ndarray) and tree.ndim == 1 and isinstance(label, int):
        return np.flatnonzero(
            (tree == label) & (tree.dtype.kind in ("b" if isinstance(label, bool) else "iu"))
        )
    if not (isinstance(tree, Rows) and tree.text == label.__class__.__name__):
        return np.empty(0, np.intp)
    assert isinstance(label, str | bytes) and isinstance(tree.values, np.ndarray)
    wanted = np.frombuffer(label.encode() if isinstance(label, str) else label, np.int8)
    rows = np.flatnonzero(np.diff(tree.offsets) == len(wanted))
    for at, character in enumerate(wanted):
        rows = rows[tree.values[tree.offsets[rows] + at] == character]
    return rows


def objects_of(tree: Tree, type: Type) -> Any:
    """A host value for each element, for the few kinds that the packer does not take cell by cell."""
    if type.has_dtype:
        return array_from(tree, type)
    if isinstance(type, Adapted):
        return objects_of(tree, type.element)
    if isinstance(type, Label):
        return [type.labels[position] for position in _positions(tree, type)]
    if isinstance(type, Optional | Pointer):
        valid, values = _split(tree)
        with among(valid):
            present = iter(objects_of(values, type.children()[0]) if length_of(values) else ())
        return [next(present) if there else None for there in valid.tolist()]
    trees.refuse_nulls(tree)
    if isinstance(type, Variant):
        union = tree if isinstance(tree, Mixed) else Mixed(np.zeros(length_of(tree), np.uint8), (tree,))
        options = [type.options[_arm_for(union, tag, type)[0]] for tag in range(len(union.arms))]
        arms = [
            iter(objects_of(*pair) if length_of(pair[0]) else ())
            for pair in zip(union.arms, options, strict=True)
        ]
        return [next(arms[tag]) for tag in union.tags.tolist()]
    if isinstance(type, Struct | Tuple | Entry):
        columns = {}
        for member, (name, column) in _members(tree, type):
            with in_column(name):
                columns[member.name] = objects_of(column, member.type)
        records = zip(*columns.values(), strict=True)
        return (
            [*records]
            if not isinstance(type, Struct)
            else [dict(zip(columns, each, strict=True)) for each in records]
        )
    if isinstance(type, Map | Set):
        return [_table(entries, type, row) for row, entries in enumerate(objects_of(tree, Span(type.entry)))]
    if isinstance(type, Matrix | Tensor) and type.element.has_dtype:
        with suppress(ConversionError):  # As lists, the packer says what is wrong with them, and where.
            return _blocks(tree, type.element, type.rank if isinstance(type, Tensor) else 2)
    rows = _as_rows(tree, type)
    bounds = pairwise(rows.offsets.tolist())
    if rows.text:
        assert isinstance(rows.values, np.ndarray)
        texts = [rows.values[first:last].tobytes() for first, last in bounds]
        return [each.decode() for each in texts] if rows.text == "str" else texts
    with in_rows(rows.offsets):
        items = objects_of(rows.values, _row_item(type)) if length_of(rows.values) else []
    return [items[first:last] for first, last in bounds]


def _row_item(type: Type) -> Type:
    """What the outermost list of a host value holds."""
    if isinstance(type, Array):
        return array_of(type.element, type.shape[1:]) if type.shape[1:] else type.element
    if not isinstance(type, View):
        raise misfit(f"columns cannot fill {type}. Give a list of objects.")
    if isinstance(type, Tensor) and type.rank > 1:
        return Tensor(type.element, type.rank - 1)
    return Span(type.element) if isinstance(type, Matrix) else type.element


def _table(entries: Any, type: Map | Set, row: int) -> Any:
    def hashable(key: Any) -> Any:
        return tuple(map(hashable, key)) if isinstance(key, tuple | np.ndarray) else key

    table = (
        {hashable(key): value for key, value in entries}
        if isinstance(type, Map)
        else set(map(hashable, entries))
    )
    if len(table) != len(entries):
        raise misfit("a key is there twice. Give each key once.", f"[{row}]")
    return table


def _blocks(tree: Tree, element: Type, rank: int) -> list[trees.Array]:
    """One array for each matrix or tensor, over the column's own buffer."""
    edges, shapes = np.arange(length_of(tree) + 1), []
    for _ in range(rank):
        rows = _as_rows(tree, Span(element))
        lengths, counts = np.diff(rows.offsets), np.diff(edges)
        shapes.append(np.append(lengths, np.int64(0))[edges[:-1]] * (counts > 0))
        if (np.repeat(shapes[-1], counts) != lengths).any():
            raise misfit("its rows differ in length.")
        edges, tree = rows.offsets[edges], rows.values
    values = array_from(tree, element)
    blocks = zip(pairwise(edges.tolist()), np.transpose(shapes).tolist(), strict=True)
    return [values[first:last].reshape(*shape, *values.shape[1:]) for (first, last), shape in blocks]
