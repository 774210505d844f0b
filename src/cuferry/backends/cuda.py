"""The CUDA back end. NVIDIA's bindings find the driver, load code, and fill the engine's table of calls."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from .. import _native
from ..errors import DeviceError, UnknownNameError
from .interface import Backend, Library

_NO_DEVICE, _STUB_LIBRARY, _NOT_FOUND = 100, 34, 500
_LEGACY_STREAM_CALLS = 1


@cache
def _driver() -> Any:
    from cuda.bindings import driver

    return driver


def why_absent() -> str | None:
    """Starts the driver. Says why there is no GPU, if there is none; a driver that fails is an error."""
    from cuda.pathfinder import DynamicLibNotFoundError

    try:
        (status,) = _driver().cuInit(0)
    except (DynamicLibNotFoundError, RuntimeError) as error:
        # cuda-bindings 12.8 names dlopen the first time, and the function after that.
        if isinstance(error, DynamicLibNotFoundError) or re.search('dlopen|"cuInit" not found', str(error)):
            return "no CUDA driver is installed"
        raise DeviceError(f"The CUDA driver could not be loaded: {error}") from error
    if status == _STUB_LIBRARY:
        return "the only libcuda is the toolkit's stub"
    if status == _NO_DEVICE or (status == 0 and not CudaBackend.count()):
        return "the CUDA driver sees no device"
    if status != 0:
        raise DeviceError(
            f"The CUDA driver failed to start: {status.name}. A process that was forked after its parent "
            "used CUDA cannot use it; otherwise see what nvidia-smi says. CUFERRY_BACKEND=cpu needs no GPU."
        )
    return None


def describe() -> list[tuple[str, str]]:
    version = _driver().cuDriverGetVersion()[1]
    found = [("driver", f"CUDA {version // 1000}.{version % 1000 // 10}")]
    for ordinal in range(CudaBackend.count()):
        name = _driver().cuDeviceGetName(128, ordinal)[1].partition(b"\0")[0].decode().strip()
        memory = _driver().cuDeviceTotalMem(ordinal)[1]
        found.append((f"device {ordinal}", f"{name}, {_arch(ordinal)}, {memory / 2**30:.0f} GiB"))
    return found


def _attribute(name: str, ordinal: int) -> int:
    which = getattr(_driver().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(_driver().cuDeviceGetAttribute(which, ordinal)[1])


def _arch(ordinal: int) -> str:
    major, minor = (_attribute(f"COMPUTE_CAPABILITY_{part}", ordinal) for part in ("MAJOR", "MINOR"))
    return f"sm_{major}{minor}"


def _find(name: str, version: int) -> int:
    status, address, _ = _driver().cuGetProcAddress(name.encode(), version, _LEGACY_STREAM_CALLS)
    return int(address or 0) if status == 0 else 0


class CudaBackend(Backend):
    name = "cuda"

    def __init__(self, ordinal: int) -> None:
        super().__init__(_native.open_device(_find, ordinal))
        self.arch = _arch(ordinal)
        self.record_context = _find("cuCtxRecordEvent", 12050)

    @staticmethod
    def count() -> int:
        return int(_driver().cuDeviceGetCount()[1])

    @staticmethod
    def current_ordinal() -> int:
        """The device that this thread has chosen through any library."""
        if not int(_driver().cuCtxGetCurrent()[1] or 0):
            return 0
        return int(_driver().cuCtxGetDevice()[1] or 0)

    def call(self, name: str, *arguments: Any) -> list[Any]:
        """The results of a driver call in this device's context."""
        status, *results = self.device.call(lambda: getattr(_driver(), name)(*arguments))
        if status == _NOT_FOUND:
            raise UnknownNameError(f"The compiled module does not export `{arguments[-1].decode()}`.")
        self.device.fail(int(status), name)
        return list(results)

    def load(self, image: bytes) -> Library:
        # PTX is text, which the driver reads to its terminator.
        return _Module(self, self.call("cuModuleLoadData", image + b"\0")[0])

    def prepare(self, function: int, parameter_sizes: list[int], shared: int) -> tuple[int, int, int]:
        def which(name: str) -> Any:
            return getattr(_driver().CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")

        def get(name: str) -> int:
            return int(self.call("cuFuncGetAttribute", which(name), function)[0])

        allowed = get("MAX_DYNAMIC_SHARED_SIZE_BYTES")
        if shared > allowed:
            allowed = _attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN", self.ordinal) - get("SHARED_SIZE_BYTES")
            self.call("cuFuncSetAttribute", function, which("MAX_DYNAMIC_SHARED_SIZE_BYTES"), allowed)
        return function, get("MAX_THREADS_PER_BLOCK"), allowed


class _Module:
    def __init__(self, backend: CudaBackend, handle: Any) -> None:
        self._backend, self._handle = backend, handle

    def function(self, symbol: str) -> int:
        return int(self._backend.call("cuModuleGetFunction", self._handle, symbol.encode())[0])

    def variable(self, symbol: str, size: int) -> int:
        address, found = self._backend.call("cuModuleGetGlobal", self._handle, symbol.encode())
        if found < size:
            raise DeviceError(f"`{symbol}` has {found} bytes on the device, but its type has {size}.")
        return int(address)

    writable = variable
