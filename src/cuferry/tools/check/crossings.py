"""Find the structs that reach a kernel or a copy in one source file. libclang only supplies their names."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cuferry.compile.cache import Built, cached, code_stamp
from cuferry.compile.flags import header_search
from cuferry.compile.includes import is_installed, read, tested
from cuferry.errors import Error
from cuferry.reflect import clang
from cuferry.reflect.libraries import library_at
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.tree import CASTS, FUNCTIONS, Kind, Node, Tree
from cuferry.tools.lint.targets import Target
from cuferry.tools.missing import NEWER_STANDARD, absent_headers, first_cause
from cuferry.tools.project import system_folders

from .untyped import Untyped

_TRANSFER = re.compile(r"cu(da)?(Memcpy|Launch)\w*|cudaMallocManaged|cudaHostGetDevicePointer|to_device")
_ON_DEVICE = re.compile(r"thrust::.*\b(device|universal)_(vector|ptr)<")
_ANONYMOUS = "(anonymous namespace)::"
_HELPER_DEPTH = 4


@dataclass(frozen=True)
class Crossing:
    """`file` defines the struct. `size` is what it has in the source that sends it.

    `inner` has the name and size there of each of the project's structs that it holds or points to.
    """

    name: str
    file: str
    size: int
    inner: frozenset[tuple[str, int]] = frozenset()


@dataclass(frozen=True)
class Scan:
    """`error` says why the list may be short. `local` has the structs that no outside code can name."""

    crossings: tuple[Crossing, ...] = ()
    local: tuple[str, ...] = ()
    included: frozenset[str] = frozenset()
    error: str = ""


def scan(target: Target) -> Scan:
    try:
        readings = {tuple(clang.arguments(f, cuda=cuda)): (f, cuda) for f, cuda in target.readings()}
        key = "crossings", code_stamp("tools"), os.path.abspath(target.path), list(readings)
        return cached(key, lambda: _scan(os.path.abspath(target.path), list(readings.values())))
    except (Error, OSError) as error:
        return Scan(error=str(error))


def _scan(path: str, readings: list[tuple[tuple[str, ...], bool]]) -> Built[Scan]:
    structs = _Structs()
    included: set[str] = set()
    errors: list[str] = []
    for flags, cuda in readings:
        unit = _parse(path, flags, cuda)
        tree = Tree(unit.cursor)
        errors += map(str, unit.errors)
        included |= tree.included()
        structs.seen.clear()
        for definition in dict.fromkeys(
            tree.definitions({os.path.realpath(path), *filter(_is_own, included)})
        ):
            for sent in _sent_by(definition):
                structs.add(sent)
    _copies.cache_clear()
    found = Scan(tuple(structs.named), tuple(structs.local), frozenset(included), first_cause(errors))
    search = [folder for flags, _ in readings for folder in header_search(flags, Path.cwd())[0]]
    # The scan ends with a change to a file, or when a header that was looked for in vain turns up.
    own = [path, *filter(_is_own, included)]
    sought = [*absent_headers(errors), *(name for file in own for name in tested(read(file)))]
    search += [*map(os.path.dirname, own), *system_folders()] if sought else []
    return Built(found, [path, *included], search, sought, certain=all(sought))


def _parse(path: str, flags: tuple[str, ...], cuda: bool) -> clang.Unit:
    """In a newer standard, if the flags name none and that has fewer errors."""
    unit = clang.parse(path, flags, cuda=cuda, instances=True)
    has_standard = any(flag.startswith(("-std", "--std")) for flag in flags)
    if not unit.errors or has_standard or absent_headers(map(str, unit.errors)):
        return unit
    newer = clang.parse(path, (*flags, f"-std={NEWER_STANDARD}"), cuda=cuda, instances=True)
    return min(unit, newer, key=lambda each: len(each.errors))


def _sent_by(definition: Node) -> Iterator[CppType]:
    """The types that a function or a global variable shares between the host and the device."""
    is_kernel = "global" in definition.qualifiers
    if definition.kind == Kind.VAR_DECL and definition.qualifiers & {"device", "managed"}:
        yield definition.type
    elif is_kernel:
        yield from (parameter.type for parameter in definition.parameters)
        if any(map(_is_untyped, definition.parameters)) and not definition.is_huge:
            yield from (node.type for node in definition.walk() if _casts_parameter(node))
    elif definition.runs_on_host:
        untyped = Untyped(definition)
        for node in definition.walk():
            if node.kind in (Kind.VAR_DECL, Kind.PARM_DECL, Kind.MEMBER_REF_EXPR):
                yield from [node.type] if _ON_DEVICE.search(node.type.spelling) else []
            elif node.kind == Kind.CALL_EXPR and (callee := node.target) and callee.kind in FUNCTIONS:
                if "global" in callee.qualifiers or _TRANSFER.fullmatch(callee.name):
                    yield from untyped.types_behind(node.arguments)
                    yield from (parameter.type for parameter in callee.parameters)
                elif _copies(callee):
                    pairs = zip(reversed(node.arguments), reversed(callee.parameters), strict=False)
                    yield from untyped.types_behind(argument for argument, to in pairs if _is_untyped(to))


@cache
def _copies(function: Node, depth: int = 0) -> bool:
    """Whether a helper takes bytes and transfers, so that only its callers know the type."""
    if depth > _HELPER_DEPTH or function.is_library or not any(map(_is_untyped, function.parameters)):
        return False
    callees = (node.target for node in function.walk() if node.kind == Kind.CALL_EXPR)
    return any(
        _TRANSFER.fullmatch(callee.name) or _copies(callee, depth + 1)
        for callee in callees
        if callee and callee.kind in FUNCTIONS
    )


def _is_untyped(parameter: Node) -> bool:
    pointee = parameter.type.target
    return pointee is not None and (pointee.is_void or (pointee.is_number and pointee.size == 1))


def _casts_parameter(node: Node) -> bool:
    named = (inner.target for inner in node.walk() if inner.kind == Kind.DECL_REF_EXPR)
    return node.kind in CASTS and any(n and n.kind == Kind.PARM_DECL and _is_untyped(n) for n in named)


class _Structs:
    """The project's structs in some types: behind pointers, in a library's containers, or in a closure."""

    def __init__(self) -> None:
        self.named: dict[Crossing, None] = {}
        self.local: dict[str, None] = {}
        self.seen: set[clang.Cursor] = set()

    def add(self, type: CppType) -> None:
        while type.target:
            type = type.target
        if not type.is_record or type.declaration in self.seen:
            return
        self.seen.add(declaration := type.declaration)
        file, name = _identity(type)
        if not file or not _is_own(file) or type.library_name or name.startswith("cuferry::"):
            for at in range(declaration.type.get_num_template_arguments()):
                if argument := type.type_argument(at):
                    self.add(argument)
        elif re.search(r"\((lambda|unnamed|anonymous) ", name) or _is_local(declaration):
            self.local |= {} if "(lambda " in name else {name: None}
            for _, member in type.members:
                self.add(member)
        elif declaration.is_definition():
            self.named[Crossing(name, os.path.realpath(file), type.size, _inner(type))] = None


def _identity(record: CppType) -> tuple[str, str]:
    """The file that declares a struct, and its name."""
    declaration = record.declaration
    name: str = declaration.type.get_canonical().spelling
    return clang.file_position(declaration.location).file, name.replace(_ANONYMOUS, "")


def _inner(record: CppType) -> frozenset[tuple[str, int]]:
    found: set[tuple[str, int]] = set()
    pending = [member for _, member in record.members]
    for type in pending:
        if type.target:
            pending.append(type.target)
        elif type.is_record and type.declaration.is_definition():
            file, name = _identity(type)
            if file and _is_own(file) and (name, type.size) not in found:
                found.add((name, type.size))
                pending += (member for _, member in type.members)
    return frozenset(found)


def _is_own(file: str) -> bool:
    return library_at(file) is None and not is_installed(file)


def _is_local(declaration: clang.Cursor) -> bool:
    parent = declaration.semantic_parent
    return parent is not None and (parent.kind in (*FUNCTIONS, Kind.FUNCTION_TEMPLATE) or _is_local(parent))
