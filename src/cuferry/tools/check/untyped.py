"""What the untyped pointers of one function point to: `void*`, pointers to bytes, and arrays of either."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.tree import CASTS, Kind, Node

_HOST_COPIES = ("memcpy", "memmove")
# These give a pointer into what one of their operands points to or is.
_PASSING_ON = (
    Kind.BINARY_OPERATOR,
    Kind.UNARY_OPERATOR,
    Kind.CONDITIONAL_OPERATOR,
    Kind.ARRAY_SUBSCRIPT_EXPR,
    Kind.INIT_LIST_EXPR,
)


class Untyped:
    """The order of statements is ignored: a variable stands for all that the function puts in it."""

    def __init__(self, function: Node) -> None:
        self._function = function

    def types_behind(self, arguments: Iterable[Node]) -> Iterator[CppType]:
        """The types of the arguments, and of what the untyped ones were made from or are cast to."""
        pending = list(arguments)
        seen: set[Node] = set()
        for expression in pending:
            for source in _sources(expression):
                yield source.type
                if (variable := _variable(source)) and variable not in seen:
                    seen.add(variable)
                    pending += self._aliases[variable]
                    yield from self._casts[variable]

    @cached_property
    def _aliases(self) -> defaultdict[Node, list[Node]]:
        """The expressions whose bytes a variable or member may point to, or hold a copy of."""
        found = defaultdict(list)
        for node in self._function.walk():
            pairs = []
            if node.kind == Kind.VAR_DECL and _is_bytes(node.type) and node.initializer:
                found[self._function.tree.declaration(node.cursor)].append(node.initializer)
            elif node.kind == Kind.BINARY_OPERATOR and node.operator == "=" and _is_bytes(node.type):
                pairs = [node.operands]
            elif node.kind == Kind.CALL_EXPR and node.name in _HOST_COPIES and len(node.arguments) == 3:
                pairs = [node.arguments[:2], node.arguments[1::-1]]
            for to, value in pairs:
                for variable in _variables(to):
                    found[variable].append(value)
        return found

    @cached_property
    def _casts(self) -> defaultdict[Node, list[CppType]]:
        found = defaultdict(list)
        for node in self._function.walk():
            if node.kind in CASTS and node.type.target:
                for variable in _variables(node):
                    found[variable].append(node.type)
        return found


def _is_bytes(type: CppType) -> bool:
    """Whether it leads, through any number of pointers and arrays, to void or to bytes."""
    to = type.target
    return to is not None and (to.is_void or _is_bytes(to) or (to.size == 1 and not to.is_record))


def _sources(expression: Node) -> Iterator[Node]:
    """The expressions that a pointer is made from, before any cast or offset."""
    pending = [expression]
    for each in pending:
        node = each.uncast
        is_element = (
            node.kind == Kind.ARRAY_SUBSCRIPT_EXPR and node.type.size == 1 and not node.type.is_record
        )
        if node.kind in _PASSING_ON and (is_element or _is_bytes(node.type)):
            is_address = node.kind == Kind.UNARY_OPERATOR and node.operator == "&"
            operands = node.operands[-2:] if node.kind == Kind.CONDITIONAL_OPERATOR else node.operands
            pending += (operand for operand in operands if is_address or operand.type.target)
        elif node.kind == Kind.CALL_EXPR and node.name in ("data", "get") and _is_bytes(node.type):
            methods = (method.bare for method in node.operands[:1])
            pending += (owner for method in methods for owner in method.operands if owner.type.library_name)
        else:
            yield node


def _variable(source: Node) -> Node | None:
    """The untyped variable or member that is named, or the library's container that may hold bytes."""
    is_name = source.kind in (Kind.DECL_REF_EXPR, Kind.MEMBER_REF_EXPR)
    return source.target if is_name and (_is_bytes(source.type) or source.type.library_name) else None


def _variables(expression: Node) -> Iterator[Node]:
    return filter(None, map(_variable, _sources(expression)))
