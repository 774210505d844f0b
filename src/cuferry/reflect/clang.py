"""Read C++ and CUDA source with libclang. No other module imports it.

Importing this module raises ToolchainError where libclang is not installed, so import it on first use.
"""

import ctypes
import functools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from cuferry.compile import discovery, includes
from cuferry.compile.flags import host_options, read_options, spell
from cuferry.errors import CompileError, ToolchainError
from cuferry.reflect.clang_prelude import precompiled
from cuferry.reflect.qualifiers import for_both_sides

_INSTALL = 'Run `pip install ".[cpp]"` in a clone of cuferry, or `pip install libclang-ng==22.1.4.2`.'

try:
    from clang import cindex
    from clang.cindex import AccessSpecifier, Cursor, CursorKind, StorageClass, Type, TypeKind
except ImportError:
    raise ToolchainError(f"Reading C++ source needs libclang, which is not installed. {_INSTALL}") from None

if not hasattr(cindex.Config, "resource_dir"):
    raise ToolchainError(
        "The installed `clang` package lacks the compiler's own headers. "
        f"Run `pip uninstall libclang clang libclang-ng`. {_INSTALL}"
    )

__all__ = [
    "AccessSpecifier",
    "Cursor",
    "CursorKind",
    "Diagnostic",
    "Position",
    "StorageClass",
    "Type",
    "TypeKind",
    "Unit",
    "arguments",
    "file_position",
    "has_static_storage",
    "initializer",
    "integer_value",
    "number_value",
    "parse",
    "skipped",
    "spelling_position",
    "unary_operator",
    "version",
]

_STAND_INS = Path(__file__).with_name("clang_include")
_KEEP_GOING = 0x200
_SPACED_LAUNCH = re.compile(r"(?<!operator)(?<!operator )<<( +)<([^;{}]*?)>>( *)>(?=\s*\()")
_ACCEPTED_BY_NVCC = {"initialization is not supported for __shared__ variables"}
# Only flags that change what the source means. The rest steer code generation, or clang lacks them.
_MEANINGFUL = re.compile(
    r"-[IDU]|-i(system|quote|dirafter|nclude|macros)|--sysroot|-std|-march=.*|-m(no-)?(avx|s?sse|fma|f16c|bmi).*"
    r"|-f(no-)?((un)?signed-char|short-enums|short-wchar|pack-struct.*|char8_t|exceptions|rtti|ms-extensions)"
)


@dataclass(frozen=True)
class Diagnostic:
    """An error from the parser. `file` is empty for one about the flags."""

    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}" if self.file else self.message


class Position(NamedTuple):
    """A point in a file. `column` and `offset` count bytes; `file` is empty where there is no source."""

    file: str
    line: int
    column: int
    offset: int


@dataclass(frozen=True)
class Unit:
    """A parsed file. After an error the tree has holes that look like valid code, so always read `errors`."""

    cursor: Cursor
    errors: list[Diagnostic]


def parse(
    path: str | os.PathLike[str],
    flags: Sequence[str] = (),
    *,
    cuda: bool | None = None,
    text: str | None = None,
    skip_bodies: bool = False,
    instances: bool = False,
    for_device: bool = False,
) -> Unit:
    """Parse `path`, or `text` under that name. `flags` may be g++'s or nvcc's.

    CUDA is parsed as its host pass sees it. By default, `.cu` and `.cuh` files are CUDA and others are C++.
    With `instances`, each instantiated function is also a child of the unit's cursor, and what nvcc declares
    in every file may not be.
    With `for_device`, CUDA is parsed as its device pass sees it, and `skipped` works on the unit.
    """
    if cuda is None:
        cuda = Path(path).suffix in (".cu", ".cuh")
    if text is None and not Path(path).is_file():
        raise CompileError(f"{os.fspath(path)}: no such file.")
    if cuda and text is None:
        text = _with_launches_mended(Path(path))
    options = _KEEP_GOING | (cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES if skip_bodies else 0)
    options |= cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD if for_device else 0
    unsaved = {} if text is None else {os.fspath(path): text.encode(errors="surrogateescape")}
    words = [os.fsencode(word) for word in arguments(flags, cuda=cuda, for_device=for_device)]
    prelude = precompiled(words, _index()) if cuda and instances else None

    def read(more: Sequence[bytes], texts: dict[str, bytes]) -> Unit:
        files = [(os.fsencode(file), content) for file, content in texts.items()]
        try:
            unit = _index(instances).parse(os.fsencode(path), [*words, *more], files, options)
        except cindex.TranslationUnitLoadError:
            raise CompileError(f"libclang could not read {os.fspath(path)} with: {' '.join(flags)}") from None
        errors = [_diagnostic(d) for d in unit.diagnostics if d.severity >= cindex.Diagnostic.Error]
        return Unit(unit.cursor, [error for error in errors if error.message not in _ACCEPTED_BY_NVCC])

    unit = read([b"-include-pch", prelude.path] if prelude else [], unsaved)
    if unit.errors and cuda and not for_device:
        headers = (item.include.name for item in unit.cursor.translation_unit.get_includes())
        texts = {
            file: includes.read(file)
            for file in (os.fspath(path), *headers)
            if not includes.is_installed(file)
        }
        macros, mended = for_both_sides(texts | unsaved)
        if macros:
            return min(unit, read(macros, unsaved | mended), key=lambda each: len(each.errors))
    return unit


def arguments(flags: Sequence[str], *, cuda: bool, for_device: bool = False) -> list[str]:
    """clang's command line for the user's `flags`. CUDA, cuferry and Eigen are searched after them."""
    here = Path.cwd()
    options = host_options(read_options(flags, here, nvcc=False), here)
    words = ["-x", "cuda" if cuda else "c++", "-std=gnu++17", "-ferror-limit=0", "-Wno-everything"]
    toolkit = _toolkit()
    if cuda:
        if not toolkit:
            raise ToolchainError(f"CUDA's headers were not found. {discovery.INSTALL_NVCC}")
        words += ["--cuda-device-only", "--cuda-gpu-arch=sm_80"] if for_device else ["--cuda-host-only"]
        words += ["-nocudalib", "-fgpu-rdc", f"--cuda-path={_toolkit_root(toolkit)}"]
        words += ["-include", str(_STAND_INS / "cuferry_as_nvcc.h")]
    words += spell(option for option in options if _MEANINGFUL.fullmatch(option[0]))
    for folder in (*toolkit, discovery.include_dir()):
        words += ["-isystem", str(folder)]
    if eigen := discovery.eigen_include():
        # Both <Eigen/Core> and <eigen3/Eigen/Core> are in use.
        words += ["-isystem", str(eigen.path), "-idirafter", str(eigen.path.parent)]
    return [*words, "-idirafter", str(_STAND_INS)]


def integer_value(cursor: Cursor) -> int | None:
    """The value of an integer constant expression, or None."""
    value = number_value(cursor)
    return value if isinstance(value, int) else None


def number_value(cursor: Cursor) -> int | float | None:
    """The value of a constant expression, or of a variable's constant initializer."""
    result = _function("clang_Cursor_Evaluate", ctypes.c_void_p, Cursor)(cursor)
    if not result:
        return None
    try:
        kind = _function("clang_EvalResult_getKind", ctypes.c_int, ctypes.c_void_p)(result)
        if kind == 1:
            return int(
                _function("clang_EvalResult_getAsLongLong", ctypes.c_longlong, ctypes.c_void_p)(result)
            )
        if kind == 2:
            return float(_function("clang_EvalResult_getAsDouble", ctypes.c_double, ctypes.c_void_p)(result))
        return None
    finally:
        _function("clang_EvalResult_dispose", None, ctypes.c_void_p)(result)


class _Ranges(ctypes.Structure):
    _fields_ = (("count", ctypes.c_uint), ("ranges", ctypes.POINTER(cindex.SourceRange)))


def skipped(cursor: Cursor, file: str) -> list[tuple[int, int]]:
    """The offsets between which `#if` left out part of a file of the cursor's unit, on its first reading."""
    unit, listed = cursor.translation_unit, ctypes.POINTER(_Ranges)
    function = _function("clang_getSkippedRanges", listed, cindex.TranslationUnit, cindex.File)
    found = function(unit, unit.get_file(os.fsencode(file)))
    try:
        return [(each.start.offset, each.end.offset) for each in found[0].ranges[: found[0].count]]
    finally:
        _function("clang_disposeSourceRangeList", None, listed)(found)


def unary_operator(cursor: Cursor) -> str:
    """The operator of a UNARY_OPERATOR, which tokens do not give inside a macro. Empty for the rare ones."""
    kind: int = _function("clang_getCursorUnaryOperatorKind", ctypes.c_int, Cursor)(cursor)
    return ("", "++", "--", "++", "--", "&", "*", "+", "-", "~", "!")[kind] if kind <= 10 else ""


def initializer(variable: Cursor) -> Cursor | None:
    """A variable's initializer, which its children do not tell from an array's length."""
    result = _function("clang_Cursor_getVarDeclInitializer", Cursor, Cursor)(variable)
    return Cursor.from_cursor_result(result, variable)


def has_static_storage(variable: Cursor) -> bool:
    return bool(_function("clang_Cursor_hasVarDeclGlobalStorage", ctypes.c_int, Cursor)(variable) == 1)


def file_position(location: Any) -> Position:
    """Where a macro's argument is written, or where the macro is used for a token of its body."""
    return _position("clang_getFileLocation", location)


def spelling_position(location: Any) -> Position:
    """Where the token itself is written, which may be inside a #define."""
    return _position("clang_getSpellingLocation", location)


def version() -> str:
    return str(_function("clang_getClangVersion", cindex._CXString)().spelling.decode())


def _with_launches_mended(path: Path) -> str | None:
    """nvcc accepts `<< <` and `>> >`, as Visual Studio writes them. Every other byte keeps its place."""
    text = path.read_bytes().decode(errors="surrogateescape")
    mended, count = _SPACED_LAUNCH.subn(r"<<<\1\2\3>>>", text)
    return mended if count else None


@functools.cache
def _toolkit() -> tuple[Path, ...]:
    try:
        return discovery.cuda_includes(discovery.nvcc())
    except ToolchainError:
        return discovery.cuda_includes()


def _toolkit_root(includes: Sequence[Path]) -> Path:
    """The folder with bin/ and include/. Of CUDA 12's wheels, only nvcc's has both."""
    # A system toolkit keeps its headers in targets/ARCH/include.
    roots = [each.parents[2] if each.parent.parent.name == "targets" else each.parent for each in includes]
    return next((root for root in roots if (root / "bin").is_dir()), roots[0])


@functools.cache
def _index(instances: bool = False) -> Any:
    # The binding decodes strictly, so a Latin-1 byte in a path, literal or message would raise.
    cindex.c_interop_string.to_python_string = staticmethod(
        lambda text: os.fsdecode(ctypes.cast(text, ctypes.c_char_p).value or b"")
    )
    # The binding asks this before each use of a cursor, and its own way takes a call into the library.
    null = CursorKind.INVALID_FILE.value
    Cursor.is_null = lambda cursor: cursor._kind_id == null
    # Left set, the binding's own libc++ would hide the standard library that the user's compiler has.
    cindex.Config.libcxx_dir = None
    try:
        # Such an index lists what the parser handed over, not what was written, and so lists instances.
        return cindex.Index.create(excludeDecls=instances)
    except cindex.LibclangError as error:
        raise ToolchainError(f"libclang could not be loaded: {error} {_INSTALL}") from None


@functools.cache
def _function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """A function of libclang that its Python binding leaves out."""
    function = cindex.conf.lib[name]
    function.restype, function.argtypes = result, parameters
    return function  # type: ignore[no-any-return]


def _position(name: str, location: Any) -> Position:
    file, numbers = cindex.c_object_p(), [ctypes.c_uint() for _ in range(3)]
    function = _function(name, None, cindex.SourceLocation, *[ctypes.c_void_p] * 4)
    function(location, ctypes.byref(file), *map(ctypes.byref, numbers))
    return Position(cindex.File(file).name if file else "", *(number.value for number in numbers))


def _diagnostic(diagnostic: Any) -> Diagnostic:
    place = diagnostic.location
    return Diagnostic(place.file.name if place.file else "", place.line, place.column, diagnostic.spelling)
