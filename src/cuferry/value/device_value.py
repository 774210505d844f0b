"""`DeviceValue`: a value on a device, or a part of one."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

import numpy as np

from .. import _native
from ..backends import selection
from ..backends.interface import Backend
from ..backends.streams import stream_handle
from ..convert.sources import Borrowing, Form
from ..errors import ArgumentError, ExportError, StateError
from ..interop import exports
from ..interop.borrowing import extent_of, is_device_array
from ..interop.extent import Extent
from ..stored.images import Image, pack, whole_source
from ..types.lowering import node_for
from ..types.tree import (
    Choice,
    Columns,
    Csr,
    Enum,
    Growable,
    Matrix,
    Pointer,
    Scalar,
    Struct,
    Table,
    Type,
)
from . import dense, indexing, moves, rooms  # noqa: F401  (The last gives the extension its kernel.)
from .as_number import ActsAsNumber
from .parts import VIEWS, ColumnRows, describe_part, view_contents

if TYPE_CHECKING:
    import typing_extensions

    # What the value comes back as.
    _Host = typing_extensions.TypeVar("_Host", covariant=True, default=Any)
else:
    _Host = TypeVar("_Host", covariant=True)

_Into = TypeVar("_Into")
Place = Extent | ColumnRows
_PART_FORMS = Form.ARRAY, Form.TABLE


class Address(int):
    """A device address that keeps its value alive, and tells a launch what it points to."""

    owner: DeviceValue

    def __reduce__(self) -> Any:
        return int, (int(self),)


class DeviceValue(ActsAsNumber, _native.Handle, Generic[_Host]):
    """A value on a device, from `to_device`, `empty` or `zeros`; or a part of one, from indexing.

    Its memory is freed when it is closed, or when it and its parts are dropped.
    """

    __slots__ = ("__weakref__", "_aligned_for", "_form", "_lent", "_place", "_records", "_type", "_whole")
    __module__ = "cuferry"

    _type: Type
    _place: Place | None
    _form: int
    _whole: bool
    # Whether structured arrays come back with their members as attributes too.
    _records: bool
    # What interop/alignment.py last found by reading the device, if it ever had to.
    _aligned_for: list[Any]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise ArgumentError("A DeviceValue is made by cf.to_device, cf.empty or cf.zeros.")

    @overload
    def to_host(self, into: None = None, *, stream: Any = None) -> _Host: ...
    @overload
    def to_host(self, into: _Into, *, stream: Any = None) -> _Into: ...
    def to_host(self, into: Any = None, *, stream: Any = None) -> Any:
        """Copies the value back, into new objects or into those of `into`, which it returns."""
        block, handle = self._block, stream_handle(stream)
        if stream is None and block.exported:
            block.wait()
        if self._whole:
            value = _native.read_whole(block, self._key, self._head, into, handle)
        else:
            with _native.Turn(block):
                if isinstance(self._place, ColumnRows):
                    value = moves.read_columns(block, self._place, into, handle)
                else:
                    value = moves.read_part(self._extent(), self._form, into, handle)
        if self._records and into is None and isinstance(value, np.ndarray) and value.dtype.names:
            return value.view(np.recarray)
        return value

    def update(self, value: Any, *, stream: Any = None) -> None:
        """Uploads into the same memory. Every length must be the same as before."""
        block = self._block
        context = Borrowing(selection.current(block.ordinal), stream_handle(stream))
        value = whole_source(value)
        if type(value) not in (np.ndarray, list) and is_device_array(value):
            if self._is_array() and (not isinstance(value, DeviceValue) or value._is_array()):
                return self._copy_from(extent_of(value, context.stream), context.stream)
            if not isinstance(value, DeviceValue):
                raise ArgumentError(f"A device array cannot fill {self._type}. Give the value on the host.")
            value = value.to_host(stream=stream)
        packing = None
        if self._whole:  # Reading the source needs no turn, so other threads may go on meanwhile.
            packing = (
                value._packing(self._type)
                if isinstance(value, Image)
                else _native.pack(self._key, value, context, "value")
            )
        with _native.Turn(block):
            if stream is None and block.exported:
                block.wait()
            if packing is not None:
                head = packing.place_in(block, context.stream)
                self._set_head(head, block.version)
                self._form = packing.root_form
            elif isinstance(self._place, ColumnRows):
                moves.update_columns(block, self._place, value, context)
            else:
                moves.update_part(self._extent(), value, context)
        return None

    def _copy_from(self, source: Extent, stream: int) -> None:
        target = moves.writable(self._extent())
        source = source.viewed_as(target.element, "target")
        moves.require_shape(source.shape, target.shape)
        with _native.Turn(target.block, source.block):
            for block in (target.block, source.block):
                if block.exported and not stream:
                    block.wait()
            # Overlapping copies are undefined, so a part of the same value goes by way of scratch memory.
            target.copy_from(
                source.gathered(stream) if source.block.overlaps(target.block) else source, stream
            )

    def to_arrow(self, *, stream: Any = None) -> Any:
        """A PyArrow array of the elements, with no Python object for any of them."""
        return _leaving().to_arrow(self, stream_handle(stream))

    def __arrow_c_array__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_array__(requested_schema)

    def flat(self, *, stream: Any = None) -> tuple[DeviceValue, DeviceValue]:
        """Ragged rows as new device arrays: their values, packed together, and the int64 offset of each."""
        arrays: tuple[DeviceValue, DeviceValue] = _leaving().flat(self, stream_handle(stream))
        return arrays

    def reshape(self, *shape: Any) -> DeviceValue:
        """The elements of a dense array in another shape, over the same memory. One extent may be -1."""
        if not self._is_array():
            raise ArgumentError(
                f"Only an array of numbers or flat structs can be reshaped, not {self._type}."
            )
        return self._part(dense.reshaped(self._extent(), shape[0] if len(shape) == 1 else shape))

    def host(self) -> Any:
        """A live array over managed or pinned memory, once the work on it has ended. Structs are records."""
        if self.memory == "device":
            raise StateError(
                "host() needs memory that the host can reach, and this is device memory. Use to_host(), "
                'or make the value with memory="managed".'
            )
        place = self._where()
        if isinstance(place, ColumnRows):
            return {member.name: self[member.name].host() for member in place.element.members}
        if isinstance(place.element, Table):
            raise ExportError(f"{place.element} is not an array. Use to_host(), or take d[key].host().")
        if isinstance(place.element, (Growable, *VIEWS)):
            return [each.host() for each in self] if place.shape else indexing.inside(self).host()
        place.block.wait()
        array = exports.host_array(place, _native.Viewer(place.block))
        return array[()] if not place.shape and isinstance(place.element, Struct) else array

    def __getitem__(self, key: Any) -> DeviceValue:
        """A member by name, or elements by index or slice, over the same memory."""
        return self._block.in_turn(self._select, key)

    def _select(self, key: Any) -> DeviceValue:
        return indexing.part_for(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        """Short for `d[key].update(value)`, except that one element fills a whole array."""
        part = self[key]
        if not part.shape or not part._is_array():
            return part.update(value)
        if isinstance(value, DeviceValue) and not value.shape:
            value = value.to_host()
        if not dense.is_one_element(value):
            return part.update(value)
        with _native.Turn(part._block):
            if part._block.exported:
                part._block.wait()
            return dense.fill(moves.writable(part._extent()), value)

    def _read_bytes(self, stream: int = 0) -> bytes:
        place = self._extent()
        data = np.empty(place.nbytes, np.uint8)
        if place.block.exported and not stream:
            place.block.wait()
        place.block.read(place.start, data, stream)
        return data.tobytes()

    def _struct_bytes(self, stream: int) -> bytes:
        """The bytes of one struct, which are kept on the host until a kernel may have changed them."""
        if not self._head_is_current:
            version = self._block.version
            self._set_head(self._read_bytes(stream), version)
        return self._head

    def _part(self, place: Place, form: int | None = None) -> DeviceValue:
        block = self._block if isinstance(place, ColumnRows) else place.block
        return _part_value(block, place, self._form if form is None else form, self._records)

    def _where(self) -> Place:
        block = self._block
        block.check_open()
        if self._place is None:
            if isinstance(self._type, VIEWS):
                words = struct.unpack(f"{self._type.size // 8}Q", self._head)
                self._place = view_contents(block, self._type, (self._start, *words[1:]))
            else:
                self._place = Extent(block, self._start, self._type, (), ()).opened()
        return self._place

    def _extent(self) -> Extent:
        place = self._where()
        if isinstance(place, ColumnRows):
            raise ArgumentError(f'{self._type} here is one array for each member. Take one, as in d["name"].')
        return place

    def _is_array(self) -> bool:
        return isinstance(place := self._where(), Extent) and place.element.has_dtype

    def _is_number(self) -> bool:
        return isinstance(self._type, Scalar | Enum) and self._type.has_dtype

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of one element of an array of numbers, vectors or flat structs."""
        if not self._is_array():
            raise ExportError(
                f"{self._type} is not one array of numbers or flat structs, so it has no dtype."
            )
        return self._extent().element.dtype()

    @property
    def ptr(self) -> int:
        """The address of the first element, or of the struct. It keeps the value alive."""
        self._block.mark_exported()
        address = Address(self._start)
        address.owner = self
        return address

    def view(self) -> np.ndarray[Any, Any]:
        """The span, matrix, columns or struct as one NumPy record, for another library's launch."""
        place = self._where()
        self._block.export(0)
        head = (
            self._head
            if place.shape and self._key is not None
            else b""
            if place.shape
            else self._read_bytes()
        )
        if not head:
            raise ArgumentError(
                "This part has gaps between its elements, so no view describes it. Copy it first."
            )
        return np.frombuffer(head, [("bytes", np.uint8, len(head))]).copy()

    @property
    def nbytes(self) -> int:
        """The bytes of the whole image, or of a part's own elements."""
        place = self._where()
        if self._whole:
            rows = _native.hold_rooms(self._block)
            return self._block.nbytes + (rows.nbytes if rows else 0)
        return (
            place.nbytes
            if isinstance(place, Extent)
            else place.length * sum(m.type.size for m in place.element.members)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self._where().shape

    @property
    def pitch(self) -> int:
        """The bytes from one row of a matrix to the next; in Fortran order, from one column to the next."""
        place = self._extent()
        if len(place.shape) < 2:
            return place.nbytes
        return place.strides[isinstance(self._type, Matrix) and self._type.order == "F"]

    @property
    def memory(self) -> str:
        """One of "device", "managed" and "pinned"."""
        return exports.MEMORY[self._block.kind]

    @property
    def device(self) -> int:
        return self._block.ordinal

    def __len__(self) -> int:
        if not self.shape and (table := indexing.table_in(self._type)):
            return len(indexing.entries_of(self, table))
        if not self.shape:
            raise ArgumentError(f"This is one {self._type}, which has no length.")
        return self.shape[0]

    def __bool__(self) -> bool:
        """A number is true unless 0, a pointer unless null, and anything else unless it is empty."""
        if self.shape or indexing.table_in(self._type):
            return len(self) > 0
        if isinstance(self._type, Pointer):
            return any(self._read_bytes())
        if isinstance(self._type, Choice) and None in self._type.arms:
            return self._type.arm_in(self._read_bytes()) is not None
        return isinstance(self._type, Struct | Csr) or bool(self.to_host())

    def __iter__(self) -> Iterator[Any]:
        """The elements, as parts; or the keys of a map or set, on the host."""
        if table := indexing.table_in(self._type):
            return iter(indexing.keys_of(self, table))
        return map(self.__getitem__, range(len(self)))

    def close(self) -> None:
        """Frees the memory once its work has ended and nothing borrows it. A part closes only itself."""
        if self._whole:
            self._block.close()
        self._block, self._place = _native.Block(), None

    def __enter__(self) -> Self:
        self._block.check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        return exports.to_dlpack(self._extent(), stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return exports.dlpack_device(self._block)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        place = self._where()
        if isinstance(place, ColumnRows) or not (
            place.element.has_dtype or isinstance(place.element, Struct)
        ):
            raise ExportError(f"{self._type} is not one array. Export a part of it.")
        self._lent = place.block.share()  # The consumer holds this object, which may yet be closed.
        return exports.array_interface(place)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if self._is_number() and copy is not False:
            return np.array(self.to_host(), dtype or self.dtype)
        raise ArgumentError("A DeviceValue is not copied to the host unasked. Call to_host(), or host().")

    def __reduce__(self) -> Any:
        return revive, (pack(self, self._type), self.memory)

    def __repr__(self) -> str:
        if self._block.closed:
            return f"<cuferry.DeviceValue {self._type}, closed>"
        shape = f", shape {self.shape}" if self.shape else ""
        where = f"{self.memory} memory, {selection.backend()}:{self.device}"
        part = "" if self._whole else "part, "
        return f"<cuferry.DeviceValue {part}{self._type}{shape}, {self.nbytes} bytes of {where}>"


def _leaving() -> Any:
    from . import ragged_rows  # It makes values, and has a class that derives from DeviceValue.

    return ragged_rows


def _part_value(block: _native.Block, place: Place, form: int, records: bool) -> DeviceValue:
    type: Type
    if isinstance(place, ColumnRows):
        type, head = place.element if place.alone else Columns(place.element), place.head
        key = None if place.alone else node_for(type)
    else:
        type, head, key = describe_part(place)
    part = _native.new_handle(DeviceValue, block, key, place.start, head)
    part._type, part._place, part._whole = type, place, False
    part._form, part._records = form if form in _PART_FORMS else Form.OBJECTS, records
    return part


def borrowed_part(lender: _native.Block, view: Type, words: tuple[int, ...], readonly: bool) -> DeviceValue:
    """What a kernel left of a borrowed array that cannot be sliced. `words` are those of a span or matrix."""
    held = view_contents(lender, view, words)
    assert isinstance(held, Extent)
    return _part_value(lender, replace(held, readonly=readonly), Form.ARRAY, False)


_native.set_part_maker(borrowed_part)


def memory_kind(memory: str) -> int:
    if memory not in exports.MEMORY:
        raise ArgumentError(f'memory= is "device", "managed" or "pinned", not {memory!r}.')
    return exports.MEMORY.index(memory)


def send(
    packing: _native.Packing,
    node: _native.Node,
    backend: Backend,
    memory: str,
    stream: int,
    oversubscribe: bool,
) -> DeviceValue:
    block, start, head, form = packing.send(backend.device, memory_kind(memory), stream, bool(oversubscribe))
    return whole_value(block, node, start, head, form)


def revive(image: Image, memory: str) -> DeviceValue:
    """What a pickled DeviceValue calls. Stored pickles name it, so it stays."""
    return send(image._packing(image._type), node_for(image._type), selection.current(), memory, 0, False)


def whole_value(block: _native.Block, node: _native.Node, start: int, head: bytes, form: int) -> DeviceValue:
    if isinstance(node.type, Growable):
        from .rows import row_at  # Its classes derive from DeviceValue.

        value: DeviceValue = row_at(Extent(block, start, node.type, (), ()), False)
        value._set_head(head, block.version)
    else:
        value = _native.new_handle(DeviceValue, block, node, start, head)
    value._type, value._place, value._whole, value._form, value._records = node.type, None, True, form, False
    return value
