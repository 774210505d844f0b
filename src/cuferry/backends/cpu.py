"""The CPU back end. Its code is a shared object that the host compiler built."""

from __future__ import annotations

import ctypes
import io
import tempfile
from functools import cached_property
from typing import Any

from .. import _native
from ..errors import DeviceError, UnknownNameError
from .interface import Backend, Library

# Those of a current GPU, so that a launch is refused here if it would be there.
_MOST_THREADS, _MOST_SHARED = 1024, 227 * 1024


class CpuBackend(Backend):
    name = "cpu"
    arch = "cpu"

    def __init__(self, ordinal: int) -> None:
        super().__init__(_native.open_device(None, ordinal))

    @staticmethod
    def count() -> int:
        return 1

    @staticmethod
    def current_ordinal() -> int:
        return 0

    def load(self, image: bytes) -> Library:
        self.may_report = True  # Kernels run, and so print, only when something waits for them.
        return _SharedObject(image)

    def prepare(self, function: int, parameter_sizes: list[int], shared: int) -> tuple[int, int, int]:
        return _native.cpu_function(function, parameter_sizes), _MOST_THREADS, _MOST_SHARED


class _SharedObject:
    def __init__(self, image: bytes) -> None:
        self._image = image
        # A file of its own gives each module its own variables.
        with tempfile.NamedTemporaryFile(prefix="cuferry-", suffix=".so") as file:
            file.write(image)
            file.flush()
            try:
                self._library = ctypes.CDLL(file.name)
            except OSError as error:
                raise DeviceError(
                    f"The compiled module could not be loaded: {error}. "
                    "If the temporary folder may not hold programs, set TMPDIR to one that may."
                ) from None
        self._library.cuferry_cpu_listen(ctypes.c_void_p(_native.cpu_listener()))

    def function(self, symbol: str) -> int:
        try:
            return ctypes.addressof(ctypes.c_char.in_dll(self._library, symbol))
        except ValueError:
            raise UnknownNameError(f"The compiled module does not export `{symbol}`.") from None

    def variable(self, symbol: str, size: int) -> int:
        return self.function(symbol)

    def writable(self, symbol: str, size: int) -> int | None:
        return self._data.get(symbol)

    @cached_property
    def _data(self) -> dict[str, int]:
        """The addresses of the symbols in writable sections, whether or not they are exported."""
        from elftools.elf.elffile import ELFFile

        elf: Any = ELFFile(io.BytesIO(self._image))
        sections = {elf.get_section_index(name) for name in (".data", ".bss")}
        # A handle points to the loader's `link_map`, which starts with the address of the load.
        base = ctypes.c_size_t.from_address(self._library._handle).value
        symbols = elf.get_section_by_name(".symtab").iter_symbols()
        return {each.name: base + each["st_value"] for each in symbols if each["st_shndx"] in sections}
