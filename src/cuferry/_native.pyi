"""The extension, built from native/. Streams and addresses are integers."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn, Protocol, TypeAlias, TypeVar

import numpy as np

from .types.tree import Type

_Array: TypeAlias = np.ndarray[Any, Any]
_Class: TypeAlias = type[Any]
_T = TypeVar("_T")

class Device:
    @property
    def ordinal(self) -> int: ...
    @property
    def inherited(self) -> bool: ...
    def counts(self) -> tuple[int, ...]: ...
    def call(self, function: Callable[[], _T]) -> _T: ...
    def fail(self, status: int, call: str) -> None: ...
    def locate(self, address: int) -> int: ...
    def synchronize(self, stream: int = ...) -> None: ...
    def trim(self) -> None: ...
    def create_stream(self) -> int: ...
    def destroy_stream(self, stream: int) -> None: ...
    def join(self, waiting: int, awaited: int) -> None: ...

def open_device(find: Callable[[str, int], int] | None, ordinal: int) -> Device: ...
def set_sole_device(device: Device) -> None: ...
def threads() -> int: ...
def set_threads(threads: int) -> None: ...
def release_spares() -> None: ...
def set_room_kernel(load: Callable[[int], int | None]) -> None: ...
def make_ragged(
    root: Node,
    rows: int,
    capacities: int | tuple[Block, int, int, int, bool],
    device: Device,
    kind: int,
    stream: int,
    oversubscribe: bool,
) -> tuple[Block, bytes]: ...
def find_row(block: Block, type: Node, view: int) -> tuple[Block, int, int, int, int]: ...
def report_overflow(block: Block, stream: int) -> None: ...
def hold_rooms(block: Block) -> Block | None: ...
def cpu_function(entry: int, parameter_sizes: list[int]) -> int: ...
def cpu_fail_in(calls: int) -> int: ...
def cpu_capacity(nbytes: int) -> int: ...
def cpu_lack(attribute: int) -> None: ...
def cpu_reset() -> None: ...
def cpu_begin_capture(stream: int, mode: int) -> None: ...
def cpu_end_capture() -> bool: ...
def cpu_live_blocks() -> int: ...

class Block:
    closed: bool
    holds_image: bool
    shared: bool
    exported: bool
    start: int
    nbytes: int
    kind: int
    ordinal: int
    version: int
    @staticmethod
    def allocate(device: Device, kind: int, nbytes: int, stream: int, oversubscribe: bool) -> Block: ...
    @staticmethod
    def adopt(
        device: Device,
        start: int,
        nbytes: int,
        keeper: object,
        stream: int,
        current_stream: Callable[[int], int] | None = None,
        in_place: Callable[[], bool] | None = None,
    ) -> Block: ...
    def share(self) -> Block: ...
    def close(self) -> None: ...
    def check_open(self) -> None: ...
    def overlaps(self, other: Block) -> bool: ...
    def borrow(self, other: Block) -> None: ...
    def zero(self, start: int, nbytes: int, stream: int) -> None: ...
    def write(self, start: int, array: _Array, stream: int) -> None: ...
    def read(self, start: int, array: _Array, stream: int) -> None: ...
    def copy(
        self,
        to: int,
        to_pitch: int,
        source: Block,
        start: int,
        pitch: int,
        width: int,
        rows: int,
        stream: int,
    ) -> None: ...
    def wait(self) -> None: ...
    def mark_exported(self, only_numbers: bool = False) -> None: ...
    def export(self, stream: int, only_numbers: bool = False) -> None: ...
    def in_turn(self, function: Callable[[Any], _T], argument: Any) -> _T:
        """Calls the function as a `with Turn(self)` block would."""

class Turn:
    """A `with` block in which no other thread works on these blocks. Inside another it takes nothing."""

    def __init__(self, *blocks: Block) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

class Equality:
    def __init__(self, compare: Callable[[Any, Any, Any], tuple[Any, Any]]) -> None: ...
    def __call__(self, left: Any, right: Any, /) -> Any: ...

class Viewer:
    def __init__(self, block: Block) -> None: ...

def host_bytes(keeper: object, start: int, nbytes: int) -> _Array: ...

class Handle:
    _block: Block
    _key: Any
    _start: int
    _head: bytes
    _head_is_current: bool
    def _set_head(self, head: bytes, version: int) -> None: ...

def new_handle(cls: type[_T], block: Block, key: Node | None, start: int, head: bytes) -> _T: ...

_Member: TypeAlias = tuple[str, Node, int, int, int, int | None]
"""A name, a node and an offset; for a bit-field its first bit in that byte and its width, or else two zeros;
and for a counted run the index of the member that holds its length."""

class Node:
    """A type as the walks know it. Make the nodes of some types with `new_node`, call one `as_` method on
    each, in any order, and then give them all to `finish_nodes`."""

    type: Type
    flat: bool
    """Whether it has no pointer."""
    is_view: bool
    align: int
    def as_number(self, dtype: np.dtype[Any], names: dict[int, Any] | None = None) -> None:
        """A scalar or, with `names`, an enum whose values come back as those objects."""
    def as_adapted(
        self, element: Node, to: Callable[[Any], Any], back: Callable[[Any], Any], height: int
    ) -> None:
        """The bytes of `element`. `back` gets that value once it is whole.

        The lower the `height`, the sooner `back` runs.
        """
    def set_habits(
        self,
        make: Callable[[], Any] | None,
        setter: Callable[[Any, str, Any], None] | None,
        complete: Callable[[Any, Any], None] | None,
        omitted: list[str],
        height: int,
    ) -> None:
        """For a record: `make` gives a new object, and `complete` gets it, once whole, with the old or None.

        `setter` writes into an old object. A new dict lacks the `omitted` members that are None.
        """
    def as_record(
        self,
        members: Sequence[_Member],
        cls: _Class | None,
        dtype: np.dtype[Any] | None,
        frozen: bool = False,
    ) -> None:
        """Members at offsets. They come back in a `cls`, or with none as a NumPy record.

        With a `dtype`, many cross as a structured array. A `frozen` object is replaced, not written into.
        If `cls` is `tuple` itself, members go by position, as in the path `value[0]`, and a tuple or list of
        the right length stands for one; any other object goes to the hook `as_record`.
        """
    def as_array(
        self, element: Node, axes: Sequence[tuple[int, int]], cls: _Class | None = None, opaque: bool = False
    ) -> None:
        """A record whose members are alike: a fixed array, with an extent and a stride for each axis.

        With `cls`, a subclass of tuple, it is a vector of numbers and comes back as one of those. `opaque`
        marks the bytes of an unknown type; a single such byte adds no dimension to an array.
        """
    def as_pointer(self, target: Node) -> None:
        """An address, or null for None. Pointers to one object lead to one copy."""
    def as_run(
        self,
        element: Node,
        text: Literal["str", "bytes"] | None = None,
        counted: bool = False,
        by_column: bool = False,
    ) -> None:
        """Any number of elements, elsewhere in the image: a `cuferry::span`, which may hold `text`.

        If `counted`, it is a bare pointer, whose length is in another member or nowhere. If `by_column`,
        it is a `cuferry::columns` of a record.
        """
    def as_growable(self, element: Node, capacity: int, index: bool) -> None: ...
    def as_sparse(self, offsets: Node, columns: Node, values: Node) -> None:
        """A `cuferry::csr` of these three runs."""

    def as_strided(self, element: Node, fortran: bool = False, pitched: bool = False, rank: int = 0) -> None:
        """A `cuferry::matrix` of flat elements or, with a `rank`, a `cuferry::tensor`."""
    def as_poly(self, pointers: Sequence[Node]) -> None:
        """An address, and after it a 32-bit tag: 0 for None, or the position of one of `pointers` plus one.

        An object goes to the pointer whose target has its exact class, or else where `choose_arm` says.
        """

    def as_table(
        self,
        entry: Node,
        rows: Sequence[tuple[Node, int]],
        cls: _Class,
        take_apart: Callable[[Any], tuple[list[Any], list[Any]]],
        make: Callable[[], Any],
    ) -> None:
        """A map or set, which comes back as a `cls`. `rows` are its entries and its slots, at their offsets.

        `take_apart` gives new lists of the keys and the values of anything but a plain dict. `make` gives
        the empty dict that a map comes back in, which may be of a subclass.
        """
    def as_choice(
        self,
        tag_offset: int,
        tag_size: int,
        arms: Sequence[tuple[Node, int] | None],
        known: tuple[Any, ...] | None = None,
    ) -> None:
        """One of several arms. The tag, an unsigned integer of `tag_size` bytes, is the index of the arm.

        An arm is a node and its offset, or None, which stands for the host value None. Bytes that the arm
        does not use are packed as zeros, so with None first an absent value is all zeros. `T | None` is
        `as_choice(T.size, 1, [None, (nodes[T], 0)])`.

        `known` has an entry for each arm: for an empty one the host object that it stands for in place of
        None, and for another the exact class whose objects all go to it, or None. With no `known`, any object
        but None goes to the only arm that has a node. The hook `choose_arm` is asked about the rest, and
        about the objects of `into=`: one that belongs to another arm than the device has is replaced.

        It is flat if its arms are, but has no dtype, and nor may a record that holds it. Many of them come
        from a list or tuple, and come back as a list; blank ones are zeros. An arm adds no step to a path.
        A tag that names no arm is an ImageError. An update may empty it or change a flat arm; the views in an
        arm keep their lengths as any do, and those of an arm that was never there have none.
        """

def new_node(type: Type, size: int, align: int) -> Node: ...
def finish_nodes(nodes: list[Node]) -> None:
    """Works out what follows from each node's parts, such as whether it is flat."""

class _Blank(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def form(self) -> int: ...

class _Cells(Protocol):
    @property
    def shape(self) -> tuple[int]: ...
    @property
    def column(self) -> Any: ...

class _Loan(Protocol):
    @property
    def block(self) -> Block: ...
    @property
    def start(self) -> int: ...
    def grid(self) -> tuple[int, int, int, int]: ...
    @property
    def original(self) -> Any: ...
    @property
    def readonly(self) -> bool: ...

_Record: TypeAlias = Any
"""The type of a node that was defined by `as_record`."""
_Number: TypeAlias = Any
"""The type of a node that was defined by `as_number`."""

def set_hooks(
    *,
    # Packing: each gives the object in a form that the walk knows, or raises.
    as_number: Callable[[Any, _Number], int | float | complex],
    as_record: Callable[[Any, _Record], Any],
    as_text: Callable[[Any, Type], bytes],
    as_characters: Callable[[str | bytes, int], _Array],
    as_elements: Callable[[Any, Type, int, Any], Any],
    as_columns: Callable[[Any, _Record], Any],
    choose_arm: Callable[[Any, Any], int],
    build_sparse: Callable[..., Any],
    take_sparse_apart: Callable[[Any], tuple[Any, ...]],
    measure_strided: Callable[[Any, Type, int], tuple[int, ...]],
    steps: Callable[[np.dtype[Any], _Record], list[tuple[int, int, int, np.dtype[Any], np.dtype[Any]]]],
    refuse_array: Callable[[_Array, Type, int], NoReturn],
    member_default: Callable[[Any, _Record, str], Any],
    refuse_range: Callable[[_Array, Type], NoReturn],
    refuse_shape: Callable[[Any, Type, list[int]], NoReturn],
    # What `as_elements` and `as_columns` may give besides lists and arrays.
    blank_class: type[_Blank],
    cells_class: type[_Cells],
    loan_class: type[_Loan],
    # Reading, and `into=`.
    as_enum: Callable[[int, _Number], Any],
    takes_members: Callable[[Any, _Record], bool],
    takes_list: Callable[[Any, int, bool], bool],
    takes_array: Callable[[Any, _Array, bool], bool],
    plan_fill: Callable[[Any, _Array], list[tuple[Any, Any]]],
    check_repeats: Callable[[list[tuple[Any, str | None, Any, str]], set[int]], None],
    check_overlaps: Callable[[list[tuple[_Array, _Array, str]]], None],
    refuse_into: Callable[[Any, Any], NoReturn],
    # Launching.
    stream_handle: Callable[[Any], int],
) -> None:
    """Hands in what the walks call. An error that one raises may have a `path` within the object that it got.

    The errors that the extension raises have the whole `path`, and their message without it as `problem`.
    """

def set_part_maker(make: Callable[[Block, Type, tuple[int, ...], bool], Handle]) -> None:
    """`make` gives what a kernel left of a borrowed array that cannot be sliced."""

class Packing:
    nbytes: int
    frame_start: int
    root_form: int
    head: bytes
    def send(
        self, device: Device, kind: int, stream: int, oversubscribe: bool
    ) -> tuple[Block, int, bytes, int]:
        """Uploads, around `stream` if it is busy. Gives the block, and the root's start, head and form."""
    def place_in(self, block: Block, stream: int) -> bytes: ...
    def write_at(self, block: Block, start: int, stream: int) -> None: ...
    def render(self) -> _Array: ...
    def by_value(self) -> tuple[bytes, list[Block]] | str: ...

def alike(values: Sequence[Any]) -> bool: ...
def never_falls(offsets: _Array) -> bool:
    """Whether contiguous 32-bit or 64-bit offsets are in order."""

def count_in_parallel(allowed: bool) -> bool:
    """For tests. Returns whether helper threads now change reference counts, as on tested versions."""

def pack(node: Node, value: object, context: object, name: str) -> Packing: ...
def replace_parts(
    block: Block, packings: list[Packing], starts: list[int], stride: int, stream: int
) -> None: ...
def tables_of(packing: Packing, nodes: list[Node], format: int) -> tuple[_Array, ...]:
    """The four tables of a stored image, in format 1 or 2, which docs/files.md describes."""

def restore(
    nodes: list[Node], data: _Array, frame_start: int, head: bytes, tables: tuple[_Array, ...], format: int
) -> Packing:
    """Checks a stored image, and raises ImageError unless the packer could have made it."""

FILE_BLOCK: int

class FileBody:
    """The image and the tables in a file, which must stay open. Each read checks the blocks' checksums."""

    def __init__(self, descriptor: int, start: int, size: int, checksums: bytes) -> None: ...
    def read(self, offset: int, count: int) -> _Array: ...
    def restore(
        self, nodes: list[Node], size: int, frame_start: int, head: bytes, tables: tuple[_Array, ...]
    ) -> Packing:
        """As `restore`, with every check. Plain numbers stay in the file until the packing is sent."""

def write_body(packing: Packing, tables: tuple[_Array, ...], descriptor: int, start: int) -> bytes:
    """Returns the checksums. Afterwards only the packing's `head` and sizes are of use."""

def crc32c(data: bytes) -> int: ...
def unpack(packing: Packing) -> Any:
    """The value of a restored packing, with no device. It uses the packing up."""

def run_verbatim(arm_class: type, work: Callable[[], _T]) -> _T: ...
def read_whole(block: Block, node: Node, head: bytes, into: object, stream: int) -> Any: ...
def read_part(
    block: Block, node: Node, start: int, count: int | None, stride: int, into: object, stream: int
) -> Any: ...
def read_columns(block: Block, node: Node, head: bytes, into: object, stream: int) -> Any: ...
def read_at(block: Block, start: int, blank: Packing, into: object, stream: int) -> Any: ...
def read_bytes(start: int, blank: Packing) -> Any: ...
def follow(
    block: Block, node: Node, slot: int, known: bytes, count: int | None
) -> tuple[tuple[int, ...], int, tuple[Block, Any, bool] | None] | None:
    """The members of a view or pointer once checked, the form of its elements, and their loan if they have
    one: its block, its array and whether that is read-only. None for a null pointer."""

def launch_gathering(function: int, job: bytes, blocks: list[Block], stream: int) -> None:
    """Runs the kernel of engine/gathering.h. On the CPU back end `function` is 0."""

def report_overflows(block: Block, stream: int) -> None:
    """As `report_overflow`, and for the values that this one borrows too."""

class AlignmentNeeds:
    """The alignment that a reader needs of each type that the views and pointers in a `holder` lead to."""

    def __init__(self, holder: Node, of_elements: list[tuple[Node, int]]) -> None: ...
    def are_met(self, block: Block) -> bool:
        """Whether the image's layout alone shows it. Its rows keep that alignment when they grow."""

def blocks_reached(blocks: Sequence[Block]) -> list[Block]:
    """These, and all that they borrow."""

def writes_to(block: Block) -> int:
    """It rises with each piece of work that may write, other than a launch."""

def stretches_of(block: Block, view: Node | None) -> _Array:
    """The start and the end of what each such view was sent with; or with none, of each allocation."""

def describe_capsule(
    capsule: object,
) -> tuple[int, tuple[int, ...], tuple[int, ...], int, int, int, int, bool]: ...
def make_capsule(
    start: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    step: int,
    code: int,
    bits: int,
    device_type: int,
    device_id: int,
    keeper: object,
    versioned: bool,
    readonly: bool,
    copied: bool,
) -> object: ...

class Batch:
    """A tree taken apart. An ordinal of -1 stands for the host. A pickle has all but the leaves' sources."""

    nbytes: int
    count: int
    has_residents: bool
    classes: list[type]
    def items(self) -> set[int]: ...
    def ordinals(self) -> set[int]: ...
    def upload(self, block: Block, stream: int) -> None: ...
    def download(self, device: Device, kernel: int, buffer: Any, stream: int) -> None: ...
    def copy_host_leaves(self, buffer: Any) -> None: ...
    def let_go(self) -> None:
        """Drops the leaves' sources."""
    def tensors(self, cls: type, start: int, keeper: object, ordinal: int) -> list[Any] | None:
        """None if the class lacks DLPack's C interface."""
    def arrays(self, dtypes: dict[int, Any], start: int, keeper: object) -> list[Any]: ...
    def leaves(self) -> list[tuple[int, int, tuple[int, ...], tuple[int, ...]]]:
        """The offset, item, shape and strides in items of each."""
    def assemble(self, arrays: list[Any], bring: Callable[[Any], Any]) -> Any:
        """The tree around these leaves, and around what `bring` gives for each resident."""

def take_apart(
    tree: Any,
    examine: Callable[[Any], tuple[Any, ...]],
    accepted: Callable[[int], None] | None,
    home: type | None,
    stand_in: Device | None,
) -> Batch:
    """With no `home`, arrays on a device are residents. With one, host arrays of that class are left alone.

    `accepted` raises for an item that will not do. `examine` answers `(UNTOUCHED,)`, `(RESIDENT,)`,
    `(OPENED, shell, contents)`, `(ARRAY, start, item, shape + strides in bytes, ordinal, *keepers)` or
    `(REPLACED, other)`.
    """

class Reach:
    """The blocks of a launch. It keeps none of them alive."""

    def blocks(self) -> list[Block]: ...

class BadAccess:
    """The `bad_access` of <cuferry/bad_access.h>."""

    launch: int
    size: int
    data: int
    view: int
    view_bytes: int
    of_span: bool
    of_column: bool
    of_elements: bool
    def message(self, kernel: str, path: str, /) -> str: ...

def label_at(device: Device, variable: int, counter: int, on_host: bool, /) -> int: ...
def take_bad_access(device: Device, /) -> BadAccess | None: ...
def cpu_listener() -> int: ...
def cpu_take(failure: bool, /) -> bytes: ...
def set_report_reader(read: Callable[[int], None], /) -> None:
    """A wait or read calls it with the device's ordinal, if there is a bad access or the CPU has text."""

class Milestone:
    def __init__(self, device: Device, stream: int) -> None: ...
    def passed(self) -> bool: ...

def reclaim(device: Device, stream: int, record_context: int, least_bytes: int) -> None: ...
def know_arrays(cls: type, current_stream: Callable[[int], int], is_tensor: bool) -> None: ...

class Launcher:
    def __init__(self, name: str, sizes: list[int], writes: list[bool]) -> None: ...
    def __call__(
        self,
        *arguments: Any,
        threads: int | Sequence[int] | None = None,
        grid: int | Sequence[int] | None = None,
        block: int | Sequence[int] | None = None,
        shared: int = 0,
        stream: Any = None,
        cooperative: bool = False,
        grow: bool = False,
    ) -> None: ...
    def _take_host_type(self, index: int, node: Node) -> None: ...
    def _take_arrays(self, index: int, form: int, rank: int, element: Node) -> None: ...
    def _act_as_operator(self, sizes: list[int], places: list[tuple[int, int]], on_host: bool) -> None:
        """`sizes` are those of the real parameters. `places` give each argument's parameter and offset."""
    def _approve(self, index: int, key: Node, passing: int, needs: AlignmentNeeds | None) -> None: ...
    def _forget(self) -> None: ...
