"""What makes an object unsafe to copy byte by byte: memory that it owns, or a vtable."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from cuferry.reflect.libraries import EIGEN_DENSE, OWNERS
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.tree import FUNCTIONS, Kind, Node, Tree

_HOST_FREES = {"delete", "free"}
_FREES = {*_HOST_FREES, "cudaFree", "cudaFreeAsync", "cudaFreeHost", "cuMemFree_v2", "cudaFreeArray"}
_HELPER_DEPTH = 3


@dataclass(frozen=True)
class Culprit:
    """A type inside an object. `member` is the path to it, and empty for the object itself."""

    type: CppType
    member: str

    def describe(self, whole: CppType, predicate: str) -> str:
        subject = f"`{whole}` holds `{self.member}`, a `{self.type}`, which" if self.member else f"`{whole}`"
        return f"{subject} {predicate}"


def container_in(whole: CppType, apart_from: Collection[str] = ()) -> Culprit | None:
    """A standard, Thrust or dynamic Eigen container. Members of the classes `apart_from` do not count."""
    return _find(whole, is_container, stop=lambda part: part is not whole and part.library_name in apart_from)


def vtable_in(whole: CppType) -> Culprit | None:
    return _find(whole, lambda part: any(method.is_virtual_method() for method in part.methods))


def host_owner_in(whole: CppType, tree: Tree) -> Culprit | None:
    """A class whose destructor frees host memory."""
    return _find(whole, lambda part: bool(_HOST_FREES & _freed_by(part, tree)))


def shallow_owner_in(whole: CppType, tree: Tree) -> Culprit | None:
    """A class whose destructor frees memory that its copies share."""

    def copies_itself(part: CppType) -> bool:
        constructors = [tree.declaration(m) for m in part.methods if m.is_copy_constructor()]
        return any(_does_more_than_copy(constructor) for constructor in constructors)

    return _find(whole, lambda part: bool(_freed_by(part, tree)), stop=copies_itself)


def frees_cuda_memory(whole: CppType, tree: Tree) -> bool:
    return any(_freed_by(part, tree) - _HOST_FREES for part in whole.parts())


def copies_plainly(whole: CppType) -> bool:
    """Whether a copy of the object is only its bytes, and ends without a destructor."""
    for part in whole.parts():
        for method in part.methods:
            moves = method.is_move_constructor() or method.is_move_assignment_operator_method()
            # A move that the class declares, even as the default, deletes its copy.
            if method.is_virtual_method() or (moves and method.location != part.declaration.location):
                return False
            is_special = method.is_copy_constructor() or method.kind == Kind.DESTRUCTOR
            if is_special and not method.is_default_method():
                return False
    return True


def is_container(part: CppType) -> bool:
    if part.library_name in EIGEN_DENSE:
        return any(inner.is_pointer for inner in part.parts())
    return part.library_name in OWNERS


def _find(
    whole: CppType,
    test: Callable[[CppType], bool],
    stop: Callable[[CppType], bool] = lambda part: False,
    path: str = "",
) -> Culprit | None:
    whole = whole.innermost
    # A Ref to const has room for a temporary, which it seldom uses.
    if not whole.is_record or whole.library_name == "Eigen::Ref" or stop(whole):
        return None
    if test(whole):
        return Culprit(whole, path)
    for name, member in whole.members:
        # The members of a library's class mean nothing to its user.
        inner = ".".join(filter(None, (path, "" if whole.library_name else name)))
        if found := _find(member, test, stop, inner):
            return found
    return None


def _freed_by(record: CppType, tree: Tree) -> set[str]:
    if record.library_name:
        return set()
    destructors = [tree.declaration(m) for m in record.methods if m.kind == Kind.DESTRUCTOR]
    return {name for destructor in destructors if destructor.body for name in _frees(destructor.body, 0)}


def _frees(node: Node, depth: int) -> Iterator[str]:
    """The frees that always run. One behind a flag or a count belongs to a class that tracks its owner."""
    if node.kind == Kind.IF_STMT and _reads_flag(node.children[0]):
        return
    if node.kind == Kind.CXX_DELETE_EXPR:
        yield "delete"
    elif node.kind == Kind.CALL_EXPR and (callee := node.target) and callee.kind in FUNCTIONS:
        if callee.name in _FREES and not callee.takes_this:
            yield callee.name
        elif depth < _HELPER_DEPTH and not callee.is_library and callee.body:
            yield from _frees(callee.body, depth + 1)
    for child in node.children:
        yield from _frees(child, depth)
        if _leaves_on_flag(child):
            return


def _leaves_on_flag(node: Node) -> bool:
    if node.kind != Kind.IF_STMT or not _reads_flag(node.children[0]):
        return False
    return any(inner.kind == Kind.RETURN_STMT for inner in node.walk())


def _reads_flag(condition: Node) -> bool:
    nodes = list(condition.walk())
    if any(node.kind == Kind.CALL_EXPR and node.name in _FREES for node in nodes):
        return False
    counts = any(node.kind == Kind.UNARY_OPERATOR and node.operator in ("*", "--") for node in nodes)
    return counts or any(node.kind == Kind.MEMBER_REF_EXPR and not node.type.is_pointer for node in nodes)


def _does_more_than_copy(constructor: Node) -> bool:
    if constructor.cursor.is_default_method() or constructor.cursor.is_deleted_method():
        return False
    deep = (Kind.CALL_EXPR, Kind.CXX_NEW_EXPR, Kind.CXX_NULL_PTR_LITERAL_EXPR, Kind.GNU_NULL_EXPR)
    return constructor.body is None or any(node.kind in deep for node in constructor.walk())
