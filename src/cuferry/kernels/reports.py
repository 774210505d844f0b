"""What kernels have to report, which the next wait or read prints or raises."""

from __future__ import annotations

import atexit
import itertools
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .. import _native
from ..backends import selection
from ..errors import BoundsError, Error, KernelFault
from ..interop.extent import Extent
from ..reflect.program import Parameter
from ..types.tree import Matrix, Pointer, Span, Struct, Tensor, Type
from ..value.device_value import Address, DeviceValue
from .bad_access_path import Root, path_of

# A launch's number has its kernel's in the high half, so a graph that runs long after still has a name.
_HALF = 1 << 16
_REMEMBERED = 2048
# It is set where launches on other streams may have changed the number while the kernel ran.
_OVERLAPS = 1 << 31
_MOST_OVERLAPPING = 64


class _Launch(NamedTuple):
    number: int
    roots: list[Root]
    reach: _native.Reach


_kernel_numbers, _launch_numbers = itertools.count(), itertools.count()
_names: dict[int, str] = {}
_launches: dict[int, _Launch] = {}


class LaunchLog:
    """Numbers the launches of a checked kernel, and remembers what they were given. It holds no value."""

    def __init__(self, name: str, parameters: Sequence[Parameter]) -> None:
        self._parameters = parameters
        self._kernel = next(_kernel_numbers) % (_OVERLAPS // _HALF - 1) + 1
        self._last: tuple[list[Root], int] | None = None
        _names[self._kernel] = name

    def note(self, values: Sequence[Any], bound: Sequence[bytes], reach: _native.Reach) -> int:
        """A launch like the one before keeps its number, which then need not be sent again."""
        roots = list(map(_root, itertools.count(), self._parameters, values, bound))
        last = self._last
        if last is None or last[0] != roots:
            last = self._last = roots, self._kernel * _HALF + next(_launch_numbers) % _HALF
        _launches[last[1] % _REMEMBERED] = _Launch(last[1], roots, reach)
        return last[1]


def _root(index: int, parameter: Parameter, value: Any, data: bytes) -> Root:
    """The value's own type knows more than the parameter's: a length, or that a struct is an optional."""
    type: Type = parameter.type
    value = value.owner if isinstance(value, Address) else value
    spread = None
    if isinstance(value, DeviceValue):
        own, place = value._type, value._place
        if isinstance(place, Extent) and len(place.shape) == 1 and not (place.dense or place.element.flat):
            spread = place.start, place.shape[0], place.strides[0]
        if not isinstance(type, Pointer):
            alike = own.size == type.size and (own.__class__ is type.__class__ or isinstance(type, Struct))
            type = own if alike else type
        elif isinstance(own, Span | Matrix | Tensor):
            if value._head and int.from_bytes(data, "little") == value._start:
                type, data = own, data + value._head[8:]
        elif own.size == type.target.size:
            type = Pointer(own)
    return Root(parameter.name or f"argument {index + 1}", type, data, spread)


def _print_output() -> None:
    if (output := _native.cpu_take(False)) and sys.stdout:
        sys.stdout.write(output.decode(errors="replace"))
        sys.stdout.flush()


def _trace(found: _native.BadAccess) -> tuple[int, str]:
    """The launch's number, and the view's path. Overlapping launches share no value, so a path decides."""
    number = found.launch % _OVERLAPS
    for before in range(_MOST_OVERLAPPING if found.launch & _OVERLAPS else 1):
        launch = _launches.get((number - before) % _REMEMBERED)
        if launch and launch.number % _HALF == (number - before) % _HALF:
            with suppress(Error):  # A crash has ended the use of the device.
                if path := path_of(found, launch.roots, launch.reach.blocks()):
                    return launch.number, path
    return number, ""


def _error_for(found: _native.BadAccess) -> BoundsError:
    number, path = _trace(found)
    error = BoundsError(found.message(_names.get(number // _HALF, ""), path))
    error.path = path
    return error


def _deliver(ordinal: int) -> None:
    found = _native.take_bad_access(selection.current(ordinal).device)
    _print_output()
    failure = _native.cpu_take(True).decode(errors="replace")
    if found is not None:
        error = _error_for(found)
        if failure:
            error.add_note(failure)
        raise error
    if failure:
        raise KernelFault(f"{failure} The device is still usable, which a GPU would not be.")


def _report_at_exit() -> None:
    """A program may end on a launch, or wait only through another library, as one with PyTorch may."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for backend in selection.opened():
        # A forked child has no use of its parent's devices.
        if not backend.may_report or backend.device.inherited:
            continue
        if not interrupted:
            with suppress(Error):  # The device has crashed, or was reset.
                backend.device.trim()  # Unlike the other waits, it leaves the reports where they are.
        with suppress(OSError, ValueError):  # Standard output has been closed.
            _print_output()
        if failure := _native.cpu_take(True).decode(errors="replace"):
            print(f"cuferry: no wait or read raised this KernelFault: {failure}", file=sys.stderr)
        if (found := _native.take_bad_access(backend.device)) is not None:
            print(f"cuferry: no wait or read raised this BoundsError: {_error_for(found)}", file=sys.stderr)


_native.set_report_reader(_deliver)
atexit.register(_report_at_exit)
