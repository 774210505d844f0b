"""The on-disk cache of whatever is derived from source files.

An entry is found by its key, and is used only while every file that went into it has the same content.
The cache is never needed: an entry that is damaged, or cannot be written, costs one more compile.
So processes share it with no lock: an entry appears by a rename, and any of them may delete any entry.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import hashlib
import os
import pickle
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..errors import ToolchainError

T = TypeVar("T")
Stamp = tuple[int, int, int, int]

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# A file this new could change again within one tick of its file system's clock, so its stamp proves nothing.
_SETTLED_NS = 2_000_000_000
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}
# The folder may hold other things, which are not the cache's to delete.
_OWN_FILE = re.compile(r"[0-9a-f]{62}|tmp\w+\.part")
# Compilers read these as well as their flags.
_ENVIRONMENT = ("CPATH", "CPLUS_INCLUDE_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")


@dataclass(frozen=True)
class Built(Generic[T]):
    """A value and the `files` it was made from. It is stored only if it is `certain` that no other counts.

    A new file in a folder of `search` could shadow one of them, or be one of the names that were `sought`.
    """

    value: T
    files: Sequence[str] = ()
    search: Sequence[str] = ()
    sought: Sequence[str] = ()
    certain: bool = True


def merged(value: T, *parts: Built[Any]) -> Built[T]:
    """`value`, as made from all that `parts` were made from."""
    files = [file for part in parts for file in part.files]
    search = [folder for part in parts for folder in part.search]
    sought = [name for part in parts for name in part.sought]
    return Built(value, files, search, sought, all(part.certain for part in parts))


def directory() -> Path:
    if chosen := os.environ.get("CUFERRY_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "cuferry"


def size_limit() -> int:
    """The bytes that all entries may take together."""
    text = os.environ.get("CUFERRY_CACHE_SIZE") or "512M"
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG]?)(?:I?B)?", text.strip().upper()):
        return int(float(match[1]) * _UNITS[match[2]])
    raise ToolchainError(f"CUFERRY_CACHE_SIZE is {text!r}. Set it to a size such as 200M or 2G.")


def cached(key: Sequence[object], build: Callable[[], Built[T]]) -> T:
    """The stored value for `key`, else that of `build()`. The parts of `key` are told apart by `repr`."""
    return cached_with_files(key, build).value


def cached_with_files(key: Sequence[object], build: Callable[[], Built[T]]) -> Built[T]:
    """Like `cached`, for a value that goes into another entry."""
    settings = [os.environ.get(name) for name in _ENVIRONMENT]
    code = code_stamp("types", "compile", "reflect", "kernels/building")
    name = hashlib.sha256(ascii((code, settings, *key)).encode()).hexdigest()
    path = directory() / name[:2] / name[2:]
    built: Built[T] | None = _load(path)
    if built is None:
        limit, started = size_limit(), time.time_ns()
        built = build()
        with contextlib.suppress(OSError, RecursionError):
            _store(path, built, started)
        _trim(limit)
    with contextlib.suppress(OSError):
        os.utime(path, ns=(time.time_ns(),) * 2)  # An entry's time is that of its last use.
    return built


@functools.cache
def code_stamp(*folders: str) -> list[tuple[str, int, int]]:
    """A key that changes with the code in these folders of the package. An entry ends with what made it."""
    package = Path(__file__).parent.parent
    files = [file for folder in folders for file in sorted((package / folder).rglob("*.py"))]
    return [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]


def _load(path: Path) -> Built[T] | None:
    try:
        with open(path, "rb") as file:
            # Unpickling runs code, so another user's entry is not trusted.
            if os.fstat(file.fileno()).st_uid not in (os.geteuid(), 0):
                return None
            checksum, body = file.read(_CHECKSUM_BYTES), file.read()
        if hashlib.sha256(body).digest() != checksum:
            return None
        contents, files, search, sought, candidates, value = pickle.loads(body)
        if any(stamp != _stamp(file) and digest != _digest(file) for file, stamp, digest in contents):
            return None
        if candidates != _candidates(files, search, sought):
            return None
        return Built(pickle.loads(value), files, search, sought)
    except (OSError, pickle.UnpicklingError, AttributeError, ImportError):
        return None


def _store(path: Path, built: Built[T], started: int) -> None:
    if not built.certain:
        return
    files, search, sought = (list(dict.fromkeys(each)) for each in (built.files, built.search, built.sought))
    candidates = _candidates(files, search, sought)
    contents: list[tuple[str, Stamp | None, bytes]] = []
    # A compiler may list a header by its real path, and then only a candidate shows that a link has moved.
    for file in {*files, *candidates}:
        digest, stamp = _digest(file), _stamp(file)
        if started <= stamp[-1] <= time.time_ns():
            return  # It changed under the compiler, which may have read either version.
        contents.append((file, stamp if stamp[-1] < started - _SETTLED_NS else None, digest))
    body = pickle.dumps((contents, files, search, sought, candidates, pickle.dumps(built.value)))
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, suffix=".part")
    try:
        with open(descriptor, "wb") as out:
            out.write(hashlib.sha256(body).digest() + body)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def _trim(limit: int) -> None:
    """Deletes entries, those that were used longest ago first, until the rest fit."""
    root, entries = str(directory()), []
    for path in glob.glob("[0-9a-f][0-9a-f]/*", root_dir=root):
        with contextlib.suppress(OSError):
            if _OWN_FILE.fullmatch(os.path.basename(path)):
                status = os.stat(file := os.path.join(root, path))
                entries.append((status.st_mtime_ns, status.st_size, file))
    excess = sum(size for _, size, _ in entries) - limit
    # One that is too large by itself must not push all the others out first.
    for _, size, file in sorted(entries, key=lambda entry: (entry[1] <= limit, entry[0])):
        if excess <= 0:
            break
        excess -= size
        with contextlib.suppress(OSError):
            os.unlink(file)


def _stamp(file: str) -> Stamp:
    status = os.stat(file)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(file: str) -> bytes:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _candidates(files: Iterable[str], search: Sequence[str], sought: Iterable[str]) -> set[str]:
    """The files under `search` that a name in `sought`, or an #include of one of `files`, could mean."""
    if not search:
        return set()
    names = set(sought)
    for file in files:
        parts = file.split("/")
        names.update("/".join(parts[start:]) for start in range(max(len(parts) - 6, 1), len(parts)))
    by_start: dict[str, list[str]] = {}
    for name in names:
        by_start.setdefault(name.partition("/")[0], []).append(name)
    found: set[str] = set()
    for folder in search:
        with contextlib.suppress(OSError):
            for start in by_start.keys() & {*os.listdir(folder), "", ".", ".."}:
                found.update(filter(os.path.isfile, (os.path.join(folder, name) for name in by_start[start])))
    return found
