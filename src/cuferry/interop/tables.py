"""Arrow, Awkward and pandas data as plain trees of arrays over the same buffers. Nulls are refused."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from math import prod
from typing import Any, Literal, TypeAlias

import numpy as np

from ..errors import ConversionError
from ..wording import MASKED, found, misfit, path_in
from .lenders import is_instance

Array: TypeAlias = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Records:
    length: int
    columns: dict[str, Tree]


@dataclass(frozen=True)
class Rows:
    """Row `i` is `values[offsets[i] : offsets[i + 1]]`. The offsets start at 0."""

    offsets: Array
    values: Tree
    text: Literal["str", "bytes"] | None = None
    width: int | None = None


Tree: TypeAlias = Array | Records | Rows


def length_of(tree: Tree) -> int:
    return (
        tree.length
        if isinstance(tree, Records)
        else len(tree.offsets) - 1
        if isinstance(tree, Rows)
        else len(tree)
    )


@contextmanager
def repathed(change: Callable[[int], str]) -> Iterator[None]:
    """Errors inside name an element of a column. `change` gives the path of that element in its holder."""
    try:
        yield
    except ConversionError as error:
        path = path_in(error)
        first, _, rest = path[1:].partition("]")
        raise misfit(
            str(error), change(int(first)) + rest if path[:1] == "[" else change(-1) + path
        ) from None


def in_column(name: str) -> Any:
    return repathed(lambda i: f".{name}" if i < 0 else f"[{i}].{name}")


def in_rows(offsets: Array) -> Any:
    def change(i: int) -> str:
        row = int(np.searchsorted(offsets, i, "right")) - 1
        return "" if i < 0 else f"[{row}][{i - offsets[row]}]"

    return repathed(change)


def _refuse_nulls(missing: Array) -> None:
    if missing.any():
        raise misfit(
            "a null cannot cross to a GPU. Fill or drop the nulls first.", f"[{int(missing.argmax())}]"
        )


def _records(length: int, columns: Any, read: Callable[[Any], Tree]) -> Records:
    trees: dict[str, Tree] = {}
    for name, column in columns:
        if str(name) in trees:
            raise misfit(f"two columns are named `{name}`. Rename one.")
        with in_column(name):
            trees[str(name)] = read(column)
    return Records(length, trees)


def _rows(offsets: Any, values: Any, read: Callable[[Any], Tree], **options: Any) -> Rows:
    offsets = np.array(offsets, np.int64)
    first, last = int(offsets[0]), int(offsets[-1])
    if first < 0 or last > len(values) or (offsets[1:] < offsets[:-1]).any():
        raise misfit("its offsets run backwards or past its values. Build the array again.")
    offsets -= first
    with in_rows(offsets):
        return Rows(offsets, read(values[first:last]), **options)


def _regular(length: int, width: int, values: Any, read: Callable[[Any], Tree], **options: Any) -> Rows:
    return _rows(np.arange(length + 1) * width, values, read, width=width, **options)


def reader_for(value: Any) -> Callable[[Any], Tree] | None:
    """Awkward has no Arrow capsules, and those of pandas turn NaN into null and add the index as a column."""
    if is_instance(value, "pandas", "DataFrame", "Series", "Index") or is_instance(
        value, "pandas.api.extensions", "ExtensionArray"
    ):
        return from_pandas
    if is_instance(value, "awkward", "Array") or is_instance(value, "awkward.contents", "Content"):
        return from_awkward
    producer = hasattr(type(value), "__arrow_c_array__") or hasattr(type(value), "__arrow_c_stream__")
    return from_producer if producer else None


def _may_be_read_once(value: Any) -> bool:
    cls = type(value)
    return hasattr(cls, "__arrow_c_stream__") and not (
        hasattr(cls, "__arrow_c_array__") or hasattr(cls, "__len__")
    )


def read_stream(value: Any) -> Any:
    """An Arrow stream as an array, which inference and the walk can both read. Anything else as it is."""
    return _imported(value) if _may_be_read_once(value) else value


def _imported(producer: Any) -> Any:
    if not find_spec("pyarrow"):
        raise misfit(f"reading {found(producer)} needs PyArrow. Run: pip install pyarrow")
    import pyarrow as pa

    try:
        return pa.array(producer) if hasattr(producer, "__arrow_c_array__") else pa.chunked_array(producer)
    except pa.ArrowException as error:
        raise misfit(f"{found(producer)} gave no Arrow data ({error}). Cast it to a plain type.") from None


def from_producer(producer: Any) -> Tree:
    """Anything with the Arrow PyCapsule interface."""
    if _may_be_read_once(producer):
        raise misfit("a stream can be read only once, so it cannot be a member. Give pyarrow.table() of it.")
    if hasattr(producer, "__array__") and not hasattr(producer, "columns") and not find_spec("pyarrow"):
        # A column of numbers needs no PyArrow if it has no null, which NumPy would show as NaN or None.
        numbers = np.asarray(producer)
        if numbers.dtype.kind in "biuf" and not np.isnan(numbers).any():
            return numbers
    return _from_arrow(_imported(producer))


def _from_arrow(data: Any) -> Tree:
    import pyarrow as pa

    kind, types = data.type, pa.types
    if isinstance(data, pa.ChunkedArray):
        if types.is_struct(kind) and data.num_chunks > 1 and not data.null_count:
            return _records(
                len(data), zip((field.name for field in kind), data.flatten(), strict=True), _from_arrow
            )
        data = data.chunk(0) if data.num_chunks == 1 else data.combine_chunks()
    if isinstance(data, pa.ExtensionArray):
        return _from_tensors(data) if isinstance(kind, pa.FixedShapeTensorType) else _from_arrow(data.storage)
    if types.is_dictionary(kind):
        wide = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        return _from_arrow(
            data.dictionary.cast(wide.get(kind.value_type, kind.value_type)).take(data.indices)
        )
    if data.null_count:
        _refuse_nulls(data.is_null().to_numpy(zero_copy_only=False))
    if types.is_struct(kind):
        return _records(len(data), ((field.name, data.field(i)) for i, field in enumerate(kind)), _from_arrow)
    if types.is_fixed_size_list(kind):
        return _regular(len(data), kind.list_size, data.flatten(), _from_arrow)
    if hasattr(data, "value_lengths") and not types.is_map(kind):
        lengths = data.value_lengths().to_numpy()
        return _rows(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), data.flatten(), _from_arrow)
    if not kind.num_fields and ("string" in str(kind) or "binary" in str(kind)):
        wide = data.cast(pa.large_binary())
        _, offsets, characters = wide.buffers()
        offsets = np.frombuffer(offsets, np.int64)[wide.offset :][: len(wide) + 1] if len(wide) else [0]
        text = "str" if "string" in str(kind) else "bytes"
        return _rows(offsets, np.frombuffer(characters or b"", np.int8), np.asarray, text=text)
    if types.is_null(kind):
        return np.empty(0)
    if not (types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)):
        raise misfit(f"Arrow's {kind} cannot cross to a GPU. Cast it to a number.")
    numbers: Array = data.to_numpy(zero_copy_only=False)
    return numbers


def _from_tensors(data: Any) -> Tree:
    order, shape = data.type.permutation, data.type.shape
    if order and order != sorted(order):
        raise misfit("the tensors are stored in another order. Call .to_numpy_ndarray() on the array.")
    rows = _from_arrow(data.storage)
    assert isinstance(rows, Rows)
    tree = rows.values
    for axis in reversed(range(len(shape))):
        tree = Rows(np.arange(len(data) * prod(shape[:axis]) + 1) * shape[axis], tree, width=shape[axis])
    return tree


def from_awkward(array: Any) -> Tree:
    import awkward as ak

    if ak.backend(array) != "cpu":
        raise misfit('the Awkward array is not on the host. Move it with ak.to_backend(array, "cpu").')
    return _from_layout(ak.to_layout(array, allow_record=False))


def _from_layout(layout: Any) -> Tree:
    text = {"string": "str", "bytestring": "bytes"}.get(layout.parameter("__array__"))
    if layout.is_option:
        _refuse_nulls(np.asarray(layout.mask_as_bool(valid_when=False)))
    if layout.is_option or layout.is_indexed:
        return _from_layout(layout.project())
    if layout.is_numpy:
        return np.asarray(layout.data)
    if layout.is_unknown:
        return np.empty(0)
    if layout.is_record:
        return _records(layout.length, ((name, layout.content(name)) for name in layout.fields), _from_layout)
    if layout.is_regular:
        return _regular(layout.length, layout.size, layout.content, _from_layout, text=text)
    if layout.is_list:
        packed = layout.to_ListOffsetArray64(False)
        return _rows(np.asarray(packed.offsets.data), packed.content, _from_layout, text=text)
    raise misfit("a union cannot cross to a GPU. Give all elements one type.")


def from_pandas(data: Any) -> Tree:
    import pandas as pd

    if isinstance(data, pd.MultiIndex):
        data = data.to_frame()
    if isinstance(data, pd.DataFrame):
        return _records(len(data), data.items(), from_pandas)
    if isinstance(data.dtype, np.dtype) and data.dtype.kind != "O":
        return np.asarray(data)  # Its NaN is a number.
    _refuse_nulls(np.asarray(pd.isna(data)))
    if isinstance(data.dtype, pd.CategoricalDtype):
        return from_pandas(data.astype(data.dtype.categories.dtype))
    if data.dtype.kind in "biuf":
        numbers: Array = data.to_numpy(getattr(data.dtype, "numpy_dtype", None))
        return numbers
    if data.dtype == object and np.ma.MaskedArray in (classes := list(map(type, data))):
        raise misfit(MASKED, f"[{classes.index(np.ma.MaskedArray)}]")
    try:
        import pyarrow as pa

        return _from_arrow(pa.array(data, from_pandas=False) if data.dtype == object else pa.array(data))
    except ImportError:
        raise misfit(f"a column of {data.dtype} needs PyArrow. Run: pip install pyarrow") from None
    except (pa.ArrowException, OverflowError) as error:
        raise misfit(f"the column's objects make no Arrow array ({error}). Give a list of them.") from None
