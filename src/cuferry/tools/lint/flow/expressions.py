"""Expressions, apart from calls."""

import re
from abc import abstractmethod

from cuferry.tools.lint.flow.allocators import space_given_by
from cuferry.tools.lint.flow.machine import Machine, Result
from cuferry.tools.lint.flow.memory import (
    VTABLE,
    Block,
    Place,
    Pointer,
    Space,
    Store,
    Value,
    either,
    join,
    whole_array,
)
from cuferry.tools.lint.flow.polynomials import ONE, ZERO, Factor, Number, size_of, unknown
from cuferry.tools.lint.flow.sizeof import read_sizeof
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.ownership import vtable_in
from cuferry.tools.lint.source.tree import CASTS, Kind, Node

_LITERALS = {Kind.INTEGER_LITERAL, Kind.CXX_BOOL_LITERAL_EXPR, Kind.CHARACTER_LITERAL}
_NULLS = {Kind.CXX_NULL_PTR_LITERAL_EXPR, Kind.GNU_NULL_EXPR}
_ORDERINGS = ("<", "<=", ">", ">=")
_NEW_ARRAY = re.compile(r"(::)?new\s*(\(\s*(std::)?nothrow\s*\))?[^;(){}\[]*\[")
_PLACEMENT_NEW = re.compile(r"(::)?new\s*\((?!\s*(std::)?nothrow)")
_COPIES_THIS = re.compile(r"\[[^\]]*\*\s*this\b")
_THREAD_INDEX = re.compile(r"(threadIdx|blockIdx|blockDim|gridDim)\.[xyz]")
_PAGEABLE_ACCESS = {"pageableMemoryAccess", "cudaDevAttrPageableMemoryAccess"}
_MOST_ELEMENTS = 32
_SOME_BYTES = Number.of(Factor(in_bytes=True))


class Expressions(Machine):
    steps = 0

    @abstractmethod
    def call(self, node: Node) -> Result: ...

    @abstractmethod
    def execute(self, node: Node) -> None: ...

    def evaluate(self, node: Node) -> Result:
        self.steps += 1
        node = node.bare
        kind = node.kind
        if kind == Kind.DECL_REF_EXPR:
            return self._name(node)
        if kind in _LITERALS:
            return unknown() if node.constant is None else Number.of(node.constant, node.spelled_at)
        if kind in (Kind.BINARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR) and len(node.operands) == 2:
            return self._binary(node, *node.operands)
        if kind == Kind.CALL_EXPR:
            return self.call(node)
        if kind == Kind.MEMBER_REF_EXPR:
            return self._member(node)
        if kind == Kind.ARRAY_SUBSCRIPT_EXPR and len(node.operands) == 2:
            base, index = sorted(node.operands, key=lambda operand: operand.type.is_integer)
            return self.element(self.pointer(base), self.number(index), node.type)
        if kind == Kind.UNARY_OPERATOR and node.operands:
            return self._unary(node, node.operands[0])
        if kind in CASTS and node.operands:
            return self._cast(node, node.operands[-1])
        if kind == Kind.CXX_UNARY_EXPR:
            return Number.of(read_sizeof(node, self._peek))
        if kind == Kind.CONDITIONAL_OPERATOR and len(node.operands) == 3:
            return self._choice(node, *node.operands)
        if kind == Kind.CXX_THIS_EXPR and self.frame.this:
            return self.frame.this
        if kind == Kind.CXX_NEW_EXPR:
            return self._new(node)
        if kind == Kind.LAMBDA_EXPR:
            return self._closure(node)
        if kind == Kind.INIT_LIST_EXPR:
            return self._braces(node)
        return ZERO if kind in _NULLS else self._other(node)

    def truth(self, node: Node) -> bool | None:
        value = self.value(node)
        if isinstance(value, Pointer):
            self.unchecked.pop(value.block, None)
            return None
        return None if value.constant is None else bool(value.constant)

    def fork(self) -> Store | None:
        return self.store.copy() if self.reachable else None

    def resume(self, *stores: Store | None) -> None:
        """Carry on from where these paths meet."""
        store = join(stores)
        self.reachable = store is not None
        self.store = store.copy() if store else Store()

    def element(self, pointer: Pointer, index: Number, kind: CppType | None) -> Place:
        stride = (size_of(kind) if kind else None) or ONE
        if stride != ONE and (limit := self.limits.get(index)):
            self.trace.note_count(limit)
        return pointer.place.moved(index * stride)

    def owner(self, member: Node) -> Place:
        """The object of `object.member`, `pointer->member` or a bare `member`."""
        if not member.operands:
            return self.frame.this.place if self.frame.this else Place(Block())
        base = member.operands[0]
        return self.pointer(base).place if base.type.is_pointer or base.type.is_array else self.place(base)

    def _peek(self, node: Node) -> Number:
        kept = self.store, self.reachable, self.unchecked
        self.store, self.reachable, self.unchecked = self.store.copy(), False, {}
        number = self.number(node)
        self.store, self.reachable, self.unchecked = kept
        return number

    def _name(self, node: Node) -> Result:
        target = node.target
        if target and target.kind in (Kind.VAR_DECL, Kind.PARM_DECL):
            return self.variable(target)
        if target and target.kind == Kind.ENUM_CONSTANT_DECL and node.constant is not None:
            self.trace.asks_about_pageable_access |= target.name in _PAGEABLE_ACCESS
            return Number.of(node.constant, target)
        if target and target.kind == Kind.FUNCTION_DECL and "global" in target.qualifiers:
            return self.handle(target)
        if node.type.is_integer and node.constant is not None:
            # This is a template's parameter.
            return Number.of(node.constant, target)
        return self.anything(node.type)

    def _member(self, node: Node) -> Result:
        target = node.target
        if target and target.kind == Kind.VAR_DECL:
            return self.variable(target)
        if self.launch and (index := _THREAD_INDEX.fullmatch(node.text)):
            return self.indices.setdefault(index[0], unknown())
        owner = self.owner(node)
        if not target or target.kind != Kind.FIELD_DECL:
            return self.anything(node.type)
        self.trace.asks_about_pageable_access |= target.name in _PAGEABLE_ACCESS
        kind = target.type
        if kind.is_reference or target.cursor.semantic_parent.kind == Kind.UNION_DECL:
            return Place(Block())
        # An array of one element at the end of a struct stands for any length.
        is_bounded = kind.is_array and kind.target and kind.size > kind.target.size
        return owner.member(target, size_of(kind) if is_bounded else None)

    def _unary(self, node: Node, operand: Node) -> Result:
        symbol = node.operator
        if symbol == "*":
            return self.pointer(operand).place
        if symbol == "&":
            return Pointer(self.place(operand), None if operand.is_array_parameter else operand.type)
        if symbol in ("++", "--"):
            place = self.place(operand)
            old = self.load(place, operand)
            self.write(place, self._combine(symbol[0], old, ONE, operand.type))
            # Prefix and postfix are not told apart, so the result is only near the old value.
            return old if isinstance(old, Pointer) else unknown(old)
        if symbol == "!":
            truth = self.truth(operand)
            return unknown() if truth is None else Number.of(int(not truth))
        value = self.value(operand)
        if isinstance(value, Pointer) or symbol == "+":
            return value
        return value * -1 if symbol == "-" else unknown(value)

    def _binary(self, node: Node, left: Node, right: Node) -> Result:
        symbol = node.operator
        if symbol == ",":
            self.evaluate(left)
            return self.evaluate(right)
        if symbol in (".*", "->*"):
            return self._some_member(left, right)
        if symbol in ("&&", "||"):
            return self._logical(symbol == "||", left, right)
        if symbol == "=" or node.kind == Kind.COMPOUND_ASSIGNMENT_OPERATOR:
            value, place = self.value(right), self.place(left)
            if symbol == "=":
                self.touch(place, left.bare)
            else:
                value = self._combine(symbol[:-1], self.load(place, left), value, left.type)
            self.write(place, value)
            return value
        a, b = self.value(left), self.value(right)
        if symbol in ("==", "!=", *_ORDERINGS):
            self._learn(symbol, a, b)
            if left.type.is_pointer or left.type.is_float:
                return unknown() if (a, b) != (ZERO, ZERO) else self.arithmetic.apply(symbol, ZERO, ZERO)
        return self._combine(symbol, a, b, node.type)

    def _some_member(self, owner: Node, member: Node) -> Place:
        """A pointer to a member is not followed, so any member may be written through it."""
        kind = owner.type.target or owner.type
        self.escape(self.pointer(owner).place if owner.type.target else self.place(owner))
        self.evaluate(member)
        for field in (field for part in kind.parts() for field in part.fields):
            self.trace.stored[owner.tree.declaration(field)].append(None)
        return Place(Block())

    def _learn(self, comparison: str, a: Value, b: Value) -> None:
        if not (isinstance(a, Number) and isinstance(b, Number)):
            for value in (a, b):
                if isinstance(value, Pointer):
                    self.unchecked.pop(value.block, None)
        elif comparison not in _ORDERINGS:
            self.trace.compared.update((a, b))
        elif comparison in ("<", ">=") and a.constant is None:
            self.limits[a] = b
            if self.launch:
                self.launch.comparisons.add((a, b))

    def _combine(self, symbol: str, a: Value, b: Value, kind: CppType) -> Value:
        if symbol == "+" and isinstance(b, Pointer):
            a, b = b, a
        if isinstance(a, Pointer) and isinstance(b, Number) and symbol in ("+", "-"):
            place = self.element(a, b if symbol == "+" else b * -1, kind.target)
            in_bytes = a.as_bytes or not kind.target or kind.target.is_void
            return Pointer(place, None if in_bytes else a.element)
        if isinstance(a, Pointer) or isinstance(b, Pointer) or kind.is_pointer:
            return self.anything(kind)
        if kind.is_float:
            return unknown(a, b)
        result = self.arithmetic.apply(symbol, a, b)
        if symbol == "*" and (unit := result.unit):
            self.trace.note_count(result.without(unit))
        return result

    def _logical(self, decisive: bool, left: Node, right: Node) -> Number:
        first = self.truth(left)
        if first is decisive:
            return Number.of(int(decisive))
        skipped = self.fork() if first is None else None
        second = self.truth(right)
        if skipped:
            self.resume(skipped, self.fork())
        return (
            Number.of(int(second))
            if second is not None and (first is not None or second is decisive)
            else unknown()
        )

    def _choice(self, node: Node, condition: Node, *branches: Node) -> Result:
        truth = self.truth(condition)
        if truth is not None:
            chosen = branches[0 if truth else 1]
            return self.evaluate(chosen) if node.type.is_record else self.value(chosen)
        start, ends, values = self.fork(), [], []
        for branch in branches:
            self.resume(start)
            values.append(self.value(branch))
            ends.append(self.fork())
        self.resume(*ends)
        return Place(Block()) if node.type.is_record else either(*values) or self.anything(node.type)

    def _cast(self, node: Node, operand: Node) -> Result:
        kind = node.type
        result = self.evaluate(operand)
        if kind.is_record or kind.is_array:
            return result
        if kind.is_void:
            return unknown()
        value = self.load(result, operand)
        if isinstance(value, Pointer) and kind.is_integer and not kind.is_bool:
            # The number may become a pointer again.
            self.store.obscure(whole_array(value.place))
        self.trace.tests_addresses |= isinstance(value, Pointer) and kind.is_integer
        if isinstance(value, Pointer) and kind.is_pointer:
            # A cast to a reference, as in `(void*&)p`, still names the variable.
            is_reference = isinstance(result, Place) and re.match(r"[^;)]*&\s*[>)]", node.spelled())
            return result if is_reference else value.cast(kind.target)
        if isinstance(value, Number) and (kind.is_integer or value == ZERO) and not kind.is_bool:
            return result if kind.is_pointer else value
        is_small = operand.uncast.type.is_integer and operand.uncast.type.size < kind.size
        if kind.is_pointer and (is_small or operand.bare.cursor.type.spelling == "CUdeviceptr"):
            return Pointer.into(Block(origin=node), kind.target)
        return self.anything(kind)

    def _closure(self, node: Node) -> Place:
        """Captured variables are found in the frames further out, so only `this` is kept."""
        place, this = self.temporary(), self.frame.this
        if this and any(map(_names_this, node.walk())) and not _COPIES_THIS.match(node.spelled()):
            self.store.remember(place.member("this"), this)
        return place

    def _new(self, node: Node) -> Pointer:
        element, text = node.type.target, node.spelled()
        results = [self.evaluate(operand) for operand in node.operands]
        if _PLACEMENT_NEW.match(text) and results and node.operands[0].type.is_pointer:
            at = self.load(results[0], node.operands[0])
            pointer = (
                Pointer(at.place, element) if isinstance(at, Pointer) else Pointer.into(Block(), element)
            )
            self.store.forget(pointer.place)
        elif self.launch or not element or _PLACEMENT_NEW.match(text):
            pointer = Pointer.into(Block(), element)
        else:
            pointer = self._allocated(node, element, results)
        if element and not self.launch and vtable_in(element):
            self.store.remember(
                pointer.place.member(VTABLE), Pointer.into(Block(origin=node, is_vtable=True))
            )
        return pointer

    def _allocated(self, node: Node, element: CppType, results: list[Result]) -> Pointer:
        count: Number | None = ONE
        if _NEW_ARRAY.match(node.spelled()):
            lengths = [
                self.load(r, o) for r, o in zip(results, node.operands, strict=True) if o.type.is_integer
            ]
            count = lengths[-1] if lengths and isinstance(lengths[-1], Number) else None
        size = size_of(element)
        if count and element.size > 1:
            self.trace.note_count(count)
        block = Block(_space_of_new(node, element), node)
        pointer = Pointer.into(block, element, count * size if count and size else None)
        if count is ONE and element.is_record and results and isinstance(results[-1], Place):
            self.store.assign(pointer.place, results[-1])
        return pointer

    def _braces(self, node: Node) -> Result:
        kind, items = node.type, node.operands
        if not (kind.is_record or kind.is_array):
            return self.value(items[0]) if items else ZERO
        place = self.temporary()
        members = [] if kind.bases else [node.tree.declaration(member) for member in kind.fields]
        for index, item in enumerate(items[:_MOST_ELEMENTS]):
            designator = (
                item.children[0] if item.kind == Kind.UNEXPOSED_EXPR and len(item.children) > 1 else None
            )
            member = designator.target if designator else members[index] if index < len(members) else None
            item = item.children[-1] if designator else item
            if kind.is_array and kind.target and not kind.target.is_array and not designator:
                self.initialize(
                    place.first_element().moved(Number.of(index * kind.target.size)), kind.target, item
                )
            elif member and member.kind == Kind.FIELD_DECL and member.type.is_reference:
                self.lend(member.type, item)
            elif member and member.kind == Kind.FIELD_DECL and member.type.is_record == item.type.is_record:
                self.initialize(place.member(member), member.type, item)
                # Without inner braces, the items that follow belong to this array.
                members = [] if member.type.is_array and item.kind != Kind.INIT_LIST_EXPR else members
            else:
                members = []
                self.evaluate(item)
        return place

    def _other(self, node: Node) -> Result:
        if node.kind == Kind.STRING_LITERAL:
            return Pointer.into(Block() if self.launch else Block(Space.HOST, node), node.type.target)
        if node.kind == Kind.CXX_DELETE_EXPR and node.operands:
            self.touch(self.pointer(node.operands[0]).place, node)
        elif node.kind == Kind.StmtExpr:
            self.execute(node.children[0])
        elif node.kind != Kind.CXX_TYPEID_EXPR:
            if node.type.is_integer and node.constant is not None:
                # An offsetof has children; a default argument has none.
                return (
                    unknown(_SOME_BYTES, value=node.constant) if node.children else Number.of(node.constant)
                )
            # This includes a call that did not compile, which may have changed its arguments.
            for operand in node.operands:
                result = self.evaluate(operand)
                if not isinstance(result, Number):
                    self.escape(result if isinstance(result, Place) else result.place)
        if node.kind == Kind.CXX_THROW_EXPR:
            self.reachable = False
        return self.temporary() if node.type.is_record else self.anything(node.type)


def _space_of_new(node: Node, element: CppType) -> Space:
    if not element.has_method("operator new") and not element.has_method("operator new[]"):
        return Space.HOST
    name = "operator new[]" if _NEW_ARRAY.match(node.spelled()) else "operator new"
    return Space.UNKNOWN if node.spelled().startswith("::") else space_given_by(element, name, node.tree)


def _names_this(node: Node) -> bool:
    return node.kind == Kind.CXX_THIS_EXPR or (node.kind == Kind.MEMBER_REF_EXPR and not node.operands)
