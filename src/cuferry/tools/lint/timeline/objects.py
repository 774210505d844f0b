"""Constructors, copies and destructors: scopes, by-value parameters and temporaries."""

import re

from cuferry.reflect.libraries import SEQUENCES
from cuferry.tools.lint.flow.events import Trace
from cuferry.tools.lint.flow.machine import Frame, Result
from cuferry.tools.lint.flow.memory import Block, Place, Pointer, Space
from cuferry.tools.lint.flow.polynomials import ZERO
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.ownership import frees_cuda_memory, shallow_owner_in
from cuferry.tools.lint.source.tree import FUNCTIONS, Kind, Node
from cuferry.tools.lint.timeline.allocations import ALLOCATORS, DEALLOCATORS, Allocations
from cuferry.tools.lint.timeline.control import NULLS, tests_pointer
from cuferry.tools.lint.timeline.state import Mistake

_PASSIVE = re.compile(
    r"Eigen::|std::(vector|array|pair|complex|allocator|char_traits|basic_|duration|time_point|ratio|\w*_clock"
    r"|\w+_(distribution|engine)|random_device|_Set)|__gnu_cxx::__normal_iterator"
)
_Object = tuple[Place, Node]
_JUMPS = (Kind.BREAK_STMT, Kind.CONTINUE_STMT, Kind.GOTO_STMT)


class Objects(Allocations):
    def __init__(self, first_run: Trace) -> None:
        super().__init__(first_run)
        self._locals: list[_Object] = []
        self._temporaries: list[_Object] = []

    def execute(self, node: Node) -> None:
        if self.launch:
            return super().execute(node)
        if node.kind in _JUMPS and any(end_may_wait(owner.type) for _, owner in self._locals):
            # A destructor that the jump runs may wait.
            self.store.in_flight = ()
        outer, self._temporaries, count = self._temporaries, [], len(self._locals)
        super().execute(node)
        # A reference keeps its temporary alive.
        if node.is_expression or (node.kind == Kind.VAR_DECL and not node.type.is_reference):
            self._destroy_all(self._temporaries)
        # An object that is made and not kept ends at once.
        if (
            node.is_expression
            and self.store.in_flight
            and _is_made(node.uncast)
            and end_may_wait(node.uncast.type)
        ):
            self.store.in_flight = ()
        if node.kind == Kind.COMPOUND_STMT:
            self._destroy_all(self._locals[count:])
        if node.kind not in (Kind.VAR_DECL, Kind.DECL_STMT, Kind.LABEL_STMT):
            del self._locals[count:]
        self._temporaries = outer
        return None

    def declare(self, node: Node) -> None:
        super().declare(node)
        if (
            (node.type.is_record or node.type.is_array)
            and node.target in self.frame.variables
            and not self.launch
        ):
            self._locals.append((self.variable(node.target), node.target))

    def owner(self, member: Node) -> Place:
        place = super().owner(member)
        if member.operands:
            self._note_temporary(place, member.operands[0])
        return place

    def _note_temporary(self, place: Place, node: Node) -> None:
        made = node.uncast
        if made.kind == Kind.CALL_EXPR and _is_made(made) and not self.launch:
            self._temporaries.append((place, made))

    def _body(self, function: Node) -> None:
        outer = self._locals
        given = (p for p in function.parameters if p.type.is_record and self.frame.call and not self.launch)
        self._locals = [(self.variable(parameter), parameter) for parameter in given]
        if function.kind == Kind.CONSTRUCTOR and self.frame.this and self.frame.call:
            self._null_members(self.frame.this.place, function.owner, function)
        super()._body(function)
        self._destroy_all(self._locals)
        self._locals, self.at_end = outer, self.fork()

    def _return(self, node: Node) -> None:
        returns = self.frame.returns
        count = len(returns)
        super()._return(node)
        if len(returns) == count or self.launch:
            return
        store, result = returns.pop()
        self.resume(store)
        ending = self._locals + self._temporaries
        if self.frame.function.result.is_record:
            # An object that is returned is built in place or moved from.
            named = {inner.target for inner in node.walk() if inner.kind == Kind.DECL_REF_EXPR}
            ending = [(place, owner) for place, owner in self._locals if owner not in named]
        self._destroy_all(ending)
        if self.reachable:
            returns.append((self.store.copy(), result))
        self.reachable = False

    def _destroy_all(self, objects: list[_Object]) -> None:
        for place, node in reversed(objects):
            if self.reachable and node.type.is_array and not node.type.innermost.is_record:
                self.store.freed[place.block] = node
            elif self.reachable:
                self._destroy(place, node.type, node)

    def _destroy(self, place: Place, kind: CppType, node: Node) -> None:
        if kind.library_name == "std::array" and not place.path:
            self.store.freed[place.block] = node
        if kind.library_name:
            deleter = kind.type_argument(1) if kind.library_name == "std::unique_ptr" else None
            owns = kind.library_name in SEQUENCES or (
                deleter and deleter.library_name == "std::default_delete"
            )
            if owns and isinstance(data := self.store.read(place.member("data")), Pointer):
                if deleter and data.block.space in (Space.DEVICE, Space.SHARED) and data.block.origin:
                    self._deleted_by_default(data.block, node)
                self.store.freed.setdefault(data.block, node)
            elif deleter and isinstance(data := self.store.read(place.member("data")), Pointer):
                self._run_deleter(data, deleter, node)
            if end_may_wait(kind):
                self.store.in_flight = ()
            return
        for cursor in kind.methods:
            if cursor.kind == Kind.DESTRUCTOR and not cursor.is_default_method():
                destructor = node.tree.declaration(cursor)
                if self._can_enter(destructor) and not destructor.is_library:
                    self.destructors += 1
                    self._enter_function(Frame(destructor, None, Pointer(place, kind)), destructor.result)
                    self.destructors -= 1
                else:
                    self.escape(place)
                    self.lose_sight()
        if kind.is_record and kind.declaration.kind != Kind.UNION_DECL:
            for field in map(node.tree.declaration, reversed(kind.fields)):
                if field.type.is_record:
                    self._destroy(place.member(field), field.type, node)
            for base in kind.bases:
                self._destroy(place, base, node)
        elif kind.is_array and end_may_wait(kind):
            self.store.in_flight = ()

    def _run_deleter(self, data: Pointer, deleter: CppType, node: Node) -> None:
        """A deleter is taken at its word if all that it can call is one of CUDA's frees."""
        calls = [node.tree.declaration(m) for m in deleter.methods if m.spelling == "operator()"]
        nodes = [inner for code in calls or [node] for inner in code.walk()]
        frees = {
            DEALLOCATORS[n.name] for n in nodes if n.kind == Kind.DECL_REF_EXPR and n.name in DEALLOCATORS
        }
        if len(frees) == 1 and not any(
            n.kind == Kind.IF_STMT and not tests_pointer(n.children[0]) for n in nodes
        ):
            self.release(node, data, node.name, frees.pop())

    def _construct(self, node: Node, constructor: Node, arguments: list[Node]) -> Result:
        made = super()._construct(node, constructor, arguments)
        if node.type.library_name == "std::shared_ptr" and [a.type.is_pointer for a in arguments] == [True]:
            data = self.store.read(self.materialize(made).member("data"))
            if isinstance(data, Pointer):
                self._deleted_by_default(data.block, arguments[0].uncast)
        return made

    def _deleted_by_default(self, block: Block, node: Node) -> None:
        if block.origin and block.origin.name in ALLOCATORS:
            advice = f"Give the smart pointer a deleter that calls `{ALLOCATORS[block.origin.name][1]}`."
            self.report(Mistake(node, self.calls, "mismatched-free", node.name, block.origin, node, advice))

    def _other(self, node: Node) -> Result:
        kind = node.operands[0].type.target if node.kind == Kind.CXX_DELETE_EXPR and node.operands else None
        if kind and kind.is_record and not self.launch:
            held = self.peek_pointer(node.operands[0])
            made = held.block.origin
            # Only `new` shows that no derived class has a destructor of its own.
            if made and made.kind == Kind.CXX_NEW_EXPR and str(made.type.target) == str(kind):
                self._destroy(held.place, kind, node)
            result = super()._other(node)
            self.lose_sight()
            return result
        return super()._other(node)

    def _braces(self, node: Node) -> Result:
        result = super()._braces(node)
        if isinstance(result, Place) and not node.operands:
            self._null_members(result, node.type, node)
        return result

    def _set_defaults(self, place: Place, constructor: Node) -> None:
        if constructor.cursor.is_default_method():
            self._null_members(place, constructor.owner, constructor)
        super()._set_defaults(place, constructor)

    def _null_members(self, place: Place, kind: CppType, node: Node) -> None:
        """A pointer that no constructor sets has no memory, whether it is null or uninitialised."""
        for field in map(node.tree.declaration, kind.fields):
            if field.type.is_pointer and all(value.uncast.kind in NULLS for value in field.operands):
                self.store.remember(place.member(field), ZERO)

    def _copy(self, target: Place, node: Node, operation: Node) -> None:
        source = self.place(node)
        self.touch(source, node.bare)
        self._note_temporary(source, node)
        if operation.is_library and operation.owner.library_name != "thrust::device_ptr":
            self.store.forget(target)
        else:
            self.store.assign(target, source)
        if operation.owner.library_name == "thrust::device_ptr":
            return
        self.store.forget_library_parts(target)
        if operation.cursor.is_move_constructor() or operation.cursor.is_move_assignment_operator_method():
            self.store.forget_library_parts(source)
        if _has_own_copy_inside(operation.owner, node):
            self.escape(target)
            self.escape(source)
        else:
            self._share(source, node, operation.owner)

    def _share(self, source: Place, node: Node, kind: CppType) -> list[Block]:
        blocks = [value.block for _, value in self.store.inside(source) if isinstance(value, Pointer)]
        if not blocks or kind.library_name or not shallow_owner_in(kind, node.tree):
            return []
        for block in blocks:
            self.copies[block] = Mistake(
                node, self.calls, "shallow-copy-of-owner", node.text, node, node, str(kind)
            )
        return blocks

    def _method(self, node: Node, callee: Node, arguments: list[Node]) -> Result:
        """A vector's last pointer is followed, as that is how a pool lends out buffers."""
        member = node.operands[0].bare if node.operands else node
        if callee.owner.library_name != "std::vector" or member.kind != Kind.MEMBER_REF_EXPR:
            return super()._method(node, callee, arguments)
        element = callee.owner.type_argument(0)
        if element and callee.name == "emplace_back" and element.is_record and arguments:
            return self._emplace(node, callee, self.owner(member), element)
        if element and callee.name == "back" and element.is_pointer:
            return self.owner(member).member("last")
        if (
            element
            and callee.name == "push_back"
            and not element.library_name
            and not _has_own_copy_inside(element, node)
        ):
            place, item = self.owner(member), self.place(arguments[0])
            self.touch(item, arguments[0].bare)
            self._note_temporary(item, arguments[0])
            self.store.forget_library_parts(item)
            self.store.forget(place)
            if element.is_pointer:
                self.store.assign(place.member("last"), item)
            elif element.is_record:
                self.stored_in_container.update(self._share(item, arguments[0], element))
            return ZERO
        if element and element.is_pointer and not callee.cursor.is_const_method() and member.operands:
            self.store.forget(self._quietly(member.operands[0]).member("last"))
        return super()._method(node, callee, arguments)

    def _loop(self, node: Node) -> None:
        each = node.children[0]
        # The body may take the pointer out of its copy.
        if node.kind == Kind.CXX_FOR_RANGE_STMT and not any(
            n.type.is_pointer for n in node.children[-1].changed
        ):
            self._copied_and_destroyed(each, each.name)
        super()._loop(node)

    def _library(self, node: Node, callee: Node, arguments: list[Node]) -> Result:
        if callee.name == "swap" and callee.is_library and len(arguments) == 2:
            self._copied_and_destroyed(arguments[0].bare, arguments[0].text)
        return super()._library(node, callee, arguments)

    def _copied_and_destroyed(self, node: Node, what: str) -> None:
        """A copy that ends at once frees the memory of an original that lives on."""
        kind, tree = node.type, node.tree
        is_owner = (
            kind.is_record and not kind.library_name and not self.launch and shallow_owner_in(kind, tree)
        )
        if is_owner and frees_cuda_memory(kind, tree) and not _has_own_copy_inside(kind, node):
            self.report(Mistake(node, self.calls, "shallow-copy-of-owner", what, node, node, str(kind)))

    def _widen(self, region: Node) -> None:
        vectors = (n for n in region.changed if n.type.library_name == "std::vector")
        marks = [self._quietly(vector).member("full") for vector in vectors]
        kept = [(mark, value) for mark in marks if (value := self.store.read(mark))]
        super()._widen(region)
        for mark, value in kept:
            self.store.remember(mark, value)

    def _emplace(self, node: Node, callee: Node, vector: Place, element: CppType) -> Result:
        """A vector that has reserved nothing must move its first element to make room for a second."""
        was_empty, was_full = (self.store.read(vector.member(state)) for state in ("empty", "full"))
        if was_full and shallow_owner_in(element, node.tree) and not _has_own_copy_inside(element, node):
            what = node.operands[0].bare.operands[0].text + "[0]"
            self.report(Mistake(node, self.calls, "shallow-copy-of-owner", what, node, vector, str(element)))
        result = self._unseen(node, callee, node.arguments)
        self.lose_sight()
        self.store.forget(vector)
        if was_empty:
            self.store.remember(vector.member("full"), Pointer.into(Block()))
        return result


def _is_made(node: Node) -> bool:
    """Whether an expression gives a new object of a class."""
    callee = node.target if node.kind == Kind.CALL_EXPR else None
    is_returned = callee is not None and callee.kind in FUNCTIONS and not callee.result.is_reference
    return node.type.is_record and (is_returned or node.kind == Kind.INIT_LIST_EXPR)


def end_may_wait(kind: CppType) -> bool:
    """Whether a destructor may wait for the GPU: the user's own, Thrust's, a thread's or a handle's."""
    kind = kind.innermost
    name = kind.library_name
    if not name:
        own = any(m.kind == Kind.DESTRUCTOR and not m.is_default_method() for m in kind.methods)
        return own or any(end_may_wait(member) for _, member in kind.members)
    arguments = filter(None, map(kind.type_argument, range(3)))
    return not _PASSIVE.match(name) or any(map(end_may_wait, arguments))


def _has_own_copy_inside(kind: CppType, node: Node) -> bool:
    """Whether a default copy runs code that the user wrote, for a member or a base."""
    return any(
        (m.is_copy_constructor() or m.is_move_constructor() or m.spelling == "operator=")
        and not (m.is_default_method() or m.is_deleted_method())
        for part in kind.parts()
        if not part.library_name
        for m in part.methods
    )
