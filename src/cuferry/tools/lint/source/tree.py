"""Nodes of the syntax tree. Each question to libclang is slow, so a node asks it once."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import TypeAlias

from cuferry.reflect import clang
from cuferry.reflect.clang import Cursor, CursorKind, Position
from cuferry.tools.lint.source.cpp_type import CppType, library_of

Kind: TypeAlias = CursorKind
CASTS = {
    Kind.CSTYLE_CAST_EXPR,
    Kind.CXX_STATIC_CAST_EXPR,
    Kind.CXX_REINTERPRET_CAST_EXPR,
    Kind.CXX_CONST_CAST_EXPR,
    Kind.CXX_DYNAMIC_CAST_EXPR,
    Kind.CXX_FUNCTIONAL_CAST_EXPR,
}
METHODS = {Kind.CXX_METHOD, Kind.CONSTRUCTOR, Kind.DESTRUCTOR, Kind.CONVERSION_FUNCTION}
FUNCTIONS = {Kind.FUNCTION_DECL, *METHODS}
_RECORDS = {Kind.STRUCT_DECL, Kind.CLASS_DECL, Kind.UNION_DECL}
_SCOPES = {Kind.NAMESPACE, Kind.LINKAGE_SPEC, *_RECORDS}
_EXPRESSIONS = {kind for kind in Kind if 100 <= kind.value < 200}
_OPERATORS = {Kind.UNARY_OPERATOR, Kind.BINARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR}
_RESIZERS = {"push_back", "emplace_back", "resize", "insert", "assign", "append", "clear", "swap"}
_QUALIFIERS = {
    Kind.CUDAGLOBAL_ATTR: "global",
    Kind.CUDADEVICE_ATTR: "device",
    Kind.CUDACONSTANT_ATTR: "device",
    Kind.CUDASHARED_ATTR: "shared",
    Kind.CUDAHOST_ATTR: "host",
}
_LONGEST_QUOTE = 60
_MOST_NODES = 6000


class Tree:
    """One parsed file and its headers."""

    def __init__(self, root: Cursor) -> None:
        self._root = root
        self.file: str = root.spelling
        self._declarations: dict[Cursor, Node] = {}
        self._texts: dict[str, bytes] = {}
        self._lines = cache(lambda file: self.text(file).splitlines())
        self._real = cache(os.path.realpath)

    def declaration(self, cursor: Cursor) -> Node:
        """The one node that stands for every declaration of this entity: its definition, if there is one."""
        key = cursor.canonical
        if key not in self._declarations:
            self._declarations[key] = Node(self, cursor.get_definition() or cursor)
        return self._declarations[key]

    def definitions(self, files: Collection[str], scope: Cursor | None = None) -> Iterator[Node]:
        """The functions and global variables that are defined in `files`, which are real paths."""
        for cursor in (scope or self._root).get_children():
            location = cursor.location
            if (
                location.is_in_system_header
                or not location.file
                or self._real(location.file.name) not in files
            ):
                continue
            if cursor.kind in _SCOPES:
                yield from self.definitions(files, cursor)
            elif cursor.kind in (*FUNCTIONS, Kind.VAR_DECL) and cursor.is_definition():
                parent = cursor.semantic_parent
                if parent is None or parent.kind in (*_SCOPES, Kind.TRANSLATION_UNIT):
                    yield self.declaration(cursor)

    def included(self) -> set[str]:
        return {self._real(item.include.name) for item in self._root.translation_unit.get_includes()}

    def text(self, file: str) -> bytes:
        if file not in self._texts:
            self._texts[file] = Path(file).read_bytes() if os.path.isfile(file) else b""
        return self._texts[file]

    def line(self, file: str, number: int) -> bytes:
        return b"".join(self._lines(file)[max(number - 1, 0) : number])


class Node:
    def __init__(self, tree: Tree, cursor: Cursor) -> None:
        self.tree = tree
        self.cursor = cursor
        self.kind: Kind = cursor.kind
        self.is_expression = self.kind in _EXPRESSIONS

    @cached_property
    def children(self) -> list[Node]:
        _require_stack(12)
        return [Node(self.tree, child) for child in self.cursor.get_children()]

    @cached_property
    def operands(self) -> list[Node]:
        return [child for child in self.children if child.is_expression]

    @cached_property
    def arguments(self) -> list[Node]:
        return [Node(self.tree, argument) for argument in self.cursor.get_arguments() if argument is not None]

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    @cached_property
    def name(self) -> str:
        return str(self.cursor.spelling)

    @cached_property
    def type(self) -> CppType:
        return CppType(self.cursor.type)

    @cached_property
    def operator(self) -> str:
        return clang.unary_operator(self.cursor) if self.kind == Kind.UNARY_OPERATOR else self.name

    @cached_property
    def constant(self) -> int | None:
        return clang.integer_value(self.cursor)

    @cached_property
    def target(self) -> Node | None:
        """The declaration that this node declares, names or calls."""
        referenced = self.cursor.referenced
        return None if referenced is None else self.tree.declaration(referenced)

    @property
    def bare(self) -> Node:
        """The expression inside parentheses and implicit conversions."""
        node = self
        while (
            node.kind in (Kind.UNEXPOSED_EXPR, Kind.PAREN_EXPR) and len(node.children) == 1 and node.operands
        ):
            node = node.operands[0]
        return node

    @property
    def uncast(self) -> Node:
        """The expression inside casts too."""
        node = self.bare
        return node.operands[-1].uncast if node.kind in CASTS and node.operands else node

    @property
    def is_array_parameter(self) -> bool:
        """libclang gives such a name the array type that was written, though it is a pointer."""
        named = self.bare.target if self.bare.kind == Kind.DECL_REF_EXPR else None
        return named is not None and named.kind == Kind.PARM_DECL and named.type.is_array

    @cached_property
    def changed(self) -> list[Node]:
        """The variables and members that the code under this node may assign or resize."""
        found: list[Node] = []
        for node in self.walk():
            if node.kind == Kind.CALL_EXPR and (callee := node.target) and callee.kind in FUNCTIONS:
                found += _changed_by_call(node, callee)
            elif node.kind in _OPERATORS and node.operands:
                changes = ("++", "--", "&") if node.kind == Kind.UNARY_OPERATOR else ("=",)
                if node.kind == Kind.COMPOUND_ASSIGNMENT_OPERATOR or node.operator in changes:
                    found.append(node.operands[0].bare)
        return [node for node in found if _is_name(node)]

    @cached_property
    def position(self) -> Position:
        return clang.file_position(self.cursor.location)

    @property
    def whereabouts(self) -> str:
        """The line, and the file if it is a header, to name in a message."""
        file, line = self.position[:2]
        return f"line {line}" if file == self.tree.file else f"line {line} of {os.path.basename(file)}"

    @cached_property
    def spelled_at(self) -> Position:
        return clang.spelling_position(self.cursor.location)

    @property
    def lines(self) -> range:
        """The lines that the node covers, from the start of a macro call around it."""
        extent = self.cursor.extent
        return range(extent.start.line, max(clang.file_position(extent.end).line, self.position.line) + 1)

    def spelled(self) -> str:
        """The source from this node's first token onwards, even inside a #define."""
        start = self.spelled_at
        return self.tree.text(start.file)[start.offset : start.offset + 200].decode(errors="replace")

    @cached_property
    def text(self) -> str:
        """The expression as it is written, to quote in a message."""
        if self.bare.kind == Kind.DECL_REF_EXPR:
            return self.bare.name
        extent = self.cursor.extent
        start, end = clang.file_position(extent.start), clang.file_position(extent.end)
        written = self.tree.text(start.file)[start.offset : end.offset] if start.file == end.file else b""
        if not written:
            # A macro in the argument of another has no extent.
            written = re.split(
                rb"\W", self.tree.text(start.file)[start.offset : start.offset + _LONGEST_QUOTE]
            )[0]
        text = " ".join(written.decode(errors="replace").split()) or self.name or "..."
        return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."

    # The rest concerns declarations.

    @cached_property
    def qualifiers(self) -> set[str]:
        """CUDA's qualifiers: global, device, shared, host and managed."""
        found = {_QUALIFIERS[child.kind] for child in self.children if child.kind in _QUALIFIERS}
        managed = any(child.kind == Kind.ANNOTATE_ATTR and child.name == "managed" for child in self.children)
        return found | {"managed"} if managed else found

    @cached_property
    def is_constant_memory(self) -> bool:
        return any(child.kind == Kind.CUDACONSTANT_ATTR for child in self.children)

    @property
    def runs_on_host(self) -> bool:
        return "host" in self.qualifiers or not self.qualifiers

    @cached_property
    def parameters(self) -> list[Node]:
        return [self.tree.declaration(argument.cursor) for argument in self.arguments]

    @cached_property
    def range_variables(self) -> set[Node | None]:
        """The variables of a function's range-based `for` loops."""
        firsts = (node.children[0] for node in self.walk() if node.kind == Kind.CXX_FOR_RANGE_STMT)
        return {first.target for first in firsts if first.kind == Kind.VAR_DECL}

    @cached_property
    def result(self) -> CppType:
        return CppType(self.cursor.result_type)

    @cached_property
    def body(self) -> Node | None:
        bodies = (Kind.COMPOUND_STMT, Kind.CXX_TRY_STMT)
        return next((child for child in self.children if child.kind in bodies), None)

    @cached_property
    def is_huge(self) -> bool:
        """Macros can unroll a kernel into millions of nodes, which would take minutes to read."""
        return next(itertools.islice(self.walk(), _MOST_NODES, None), None) is not None

    @cached_property
    def initializer(self) -> Node | None:
        cursor = clang.initializer(self.cursor)
        return None if cursor is None else Node(self.tree, cursor)

    @cached_property
    def is_static(self) -> bool:
        """Whether a variable outlives a call."""
        return clang.has_static_storage(self.cursor)

    @cached_property
    def takes_this(self) -> bool:
        return self.kind in METHODS and not self.cursor.is_static_method()

    @cached_property
    def owner(self) -> CppType:
        """The class of a method."""
        return CppType(self.cursor.semantic_parent.type)

    @property
    def is_closure(self) -> bool:
        return self.takes_this and self.owner.is_lambda

    @cached_property
    def copies(self) -> bool:
        """Whether this is a copy or move, by construction or assignment, that the user did not write."""
        cursor = self.cursor
        constructs = cursor.is_copy_constructor() or cursor.is_move_constructor()
        assigns = cursor.is_copy_assignment_operator_method() or cursor.is_move_assignment_operator_method()
        return bool((constructs or assigns) and (cursor.is_default_method() or self.is_library))

    @cached_property
    def is_standard(self) -> bool:
        """Whether a library's function belongs to C or C++ themselves."""
        return library_of(self.cursor) in ("", "std")

    @cached_property
    def is_library(self) -> bool:
        return bool(self.cursor.location.is_in_system_header or library_of(self.cursor))


def _changed_by_call(call: Node, callee: Node) -> Iterator[Node]:
    if callee.takes_this and callee.name in _RESIZERS and call.operands:
        yield from (owner.bare for owner in call.operands[0].operands)
    for argument, parameter in zip(reversed(call.arguments), reversed(callee.parameters), strict=False):
        referent = parameter.type.target if parameter.type.is_reference else None
        if referent and referent.is_number and not referent.is_const:
            yield argument.bare


def _is_name(node: Node) -> bool:
    if node.kind == Kind.MEMBER_REF_EXPR:
        return all(_is_name(owner.bare) for owner in node.operands)
    return node.kind in (Kind.DECL_REF_EXPR, Kind.CXX_THIS_EXPR)


def _require_stack(levels: int) -> None:
    """Raises RecursionError now, since one in libclang's callback is swallowed and children go missing."""
    any(map(_require_stack, range(levels)[-1:]))
