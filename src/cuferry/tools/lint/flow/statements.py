"""Statements. Both arms of a branch run and are then joined; a loop's body runs once, for any iteration."""

import re
from dataclasses import dataclass, field, replace

from cuferry.tools.lint.flow import containers
from cuferry.tools.lint.flow.events import Trace
from cuferry.tools.lint.flow.expressions import Expressions
from cuferry.tools.lint.flow.machine import Result
from cuferry.tools.lint.flow.memory import Block, Place, Pointer, Store, whole_array
from cuferry.tools.lint.flow.polynomials import ZERO, Number, size_of, unknown
from cuferry.tools.lint.source.tree import Kind, Node

_LOOPS = {Kind.FOR_STMT, Kind.WHILE_STMT, Kind.DO_STMT, Kind.CXX_FOR_RANGE_STMT}
_CASES = {Kind.CASE_STMT, Kind.DEFAULT_STMT}
_STATUS_TYPE = re.compile(r"error|status|result", re.IGNORECASE)


@dataclass
class _Exits:
    """The paths that left a loop or a switch early."""

    is_loop: bool
    breaks: list[Store | None] = field(default_factory=list)
    continues: list[Store | None] = field(default_factory=list)


class Statements(Expressions):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._exits: list[_Exits] = []

    def execute(self, node: Node) -> None:
        kind = node.kind
        if kind == Kind.LABEL_STMT:
            # A goto may arrive from anywhere, but most lead forward to clean up.
            self.resume(self.fork() or Store())
            self._widen(self.frame.function)
        if not self.reachable and kind != Kind.COMPOUND_STMT:
            return
        if node.is_expression:
            self._discard(self.evaluate(node), node)
        elif kind == Kind.VAR_DECL:
            self.declare(node)
        elif kind == Kind.UNEXPOSED_DECL and node.type.is_reference and node.operands:
            # The names of a structured binding are not followed.
            self.lend(node.type, node.operands[-1])
        elif kind == Kind.IF_STMT:
            self._if(node)
        elif kind in _LOOPS:
            self._loop(node)
        elif kind == Kind.SWITCH_STMT:
            self._switch(node)
        elif kind == Kind.RETURN_STMT:
            self._return(node)
        elif kind in (Kind.BREAK_STMT, Kind.CONTINUE_STMT, Kind.GOTO_STMT):
            if kind == Kind.BREAK_STMT and self._exits:
                self._exits[-1].breaks.append(self.fork())
            elif kind == Kind.CONTINUE_STMT and (loops := [e for e in self._exits if e.is_loop]):
                loops[-1].continues.append(self.fork())
            self.reachable = False
        elif kind == Kind.CXX_TRY_STMT:
            self._try(*node.children)
        elif kind.is_statement():
            for child in node.children:
                self.execute(child)

    def declare(self, node: Node) -> None:
        variable, kind, initializer = node.target, node.type, node.initializer
        if variable is None or variable.is_static:
            return
        if kind.is_reference:
            self.frame.variables[variable] = self.place(initializer) if initializer else Place(Block())
            return
        room = size_of(kind)
        if kind.is_array and kind.target and not kind.target.is_array:
            lengths = [operand for operand in node.operands if operand.type.is_integer]
            if lengths and (size := size_of(kind.target)):
                length = self.number(lengths[-1])
                room = room or length * size
                if kind.target.size > 1:
                    self.trace.note_count(length)
        place = self.frame.variables[variable] = self.temporary(variable, room)
        if initializer:
            self._discard(self.initialize(place, kind, initializer), initializer)
        elif kind.is_pointer:
            self.store.remember(place, ZERO)

    def _discard(self, result: Result | None, node: Node) -> None:
        """An allocation's status that ends a statement is unchecked until it is read again."""
        status = result.lone_factor if isinstance(result, Number) else None
        calls = (inner for inner in node.walk() if inner.kind == Kind.CALL_EXPR)
        if status and status in self.statuses and (call := next(calls, None)):
            self.unchecked[self.statuses[status]] = call

    def _try(self, body: Node, *handlers: Node) -> None:
        start = self.fork()
        self.execute(body)
        ends = [self.fork()]
        for handler in handlers:
            self.resume(start, ends[0])
            self.execute(handler.children[-1])
            ends.append(self.fork())
        self.resume(*ends)

    def _if(self, node: Node) -> None:
        children = node.children
        at = next((index for index, child in enumerate(children) if child.is_expression), None)
        if at is None:
            return
        for declaration in children[:at]:
            self.execute(declaration)
        # In `if (status = f(); status)`, the first expression is not the condition.
        if len(children) - at == 4 or (children[at].bare.name == "=" and not children[at].type.is_bool):
            self.execute(children[at])
            at += 1
        condition, branches = children[at], children[at + 1 :]
        truth = self.truth(condition)
        if truth is not None:
            for branch in branches[:1] if truth else branches[1:]:
                self.execute(branch)
            return
        frame, start, ends = self.frame, self.fork(), []
        was_in_doubt, returns = frame.in_doubt, len(frame.returns)
        selects = len(self.frames) > 1 and _selects_mode(condition, len(branches) > 1 and not self.launch)
        frame.in_doubt |= selects
        for branch in branches:
            self.resume(start)
            self.execute(branch)
            ends.append(self.fork())
        self.resume(*ends, start if len(branches) < 2 else None)
        if len(ends) == 1 and ends[0] and self._exits and not self.launch:
            # In a loop, such a branch picks the elements that get a pointer.
            self.store.adopt_pointers(ends[0])
        if len(frame.returns) == returns:
            frame.in_doubt = was_in_doubt

    def _loop(self, node: Node) -> None:
        exits = _Exits(is_loop=True)
        self._exits.append(exits)
        if node.kind == Kind.DO_STMT:
            body, condition = node.children[0], node.children[-1]
            if condition.constant != 0:
                self._widen(node)
            self.execute(body)
            self.resume(self.fork(), *exits.continues)
            self.truth(condition)
            self._follow_links(node, [body, condition])
            self.resume(self.fork(), *exits.breaks)
        else:
            *header, body = node.children
            steps = self._enter(node, header)
            skipped = self.fork()
            self.execute(body)
            self.resume(self.fork(), *exits.continues)
            for step in steps:
                self.execute(step)
            self._follow_links(
                node, [*(p for p in header if p.is_expression and p.type.is_bool), body, *steps]
            )
            after = self.fork()
            self.resume(skipped, after, *exits.breaks)
            if after:
                self.store.adopt_pointers(after)
        self._exits.pop()

    def _follow_links(self, loop: Node, parts: list[Node]) -> None:
        """Only a second turn shows a list's next node, to a kernel that walks it or a host that builds it."""
        if not any(map(_is_link, loop.changed)):
            return
        if self.launch or any(
            n.kind == Kind.CXX_NEW_EXPR or n.name in ("malloc", "calloc") for n in loop.walk()
        ):
            seen = len(self.trace.events)
            for part in parts:
                self.execute(part)
            if not self.launch:
                del self.trace.events[seen:]

    def _enter(self, loop: Node, header: list[Node]) -> list[Node]:
        """Run a loop's header up to its body, and return the rest. libclang leaves out the empty parts."""
        if loop.kind == Kind.CXX_FOR_RANGE_STMT:
            for part in header:
                if part.is_expression and isinstance(items := self.evaluate(part), Place):
                    each = header[0]
                    name = each.target if each.kind == Kind.VAR_DECL and each.type.is_reference else None
                    if name and (element := containers.any_element(self, part, items)):
                        self.frame.variables[name] = element
                    else:
                        self.forget_contents(items)
                        if each.type.is_reference and each.type.target and not each.type.target.is_const:
                            self.lend_elements(items, part.type)
            self._widen(loop)
            return []
        tests = [index for index, part in enumerate(header) if part.is_expression and part.type.is_bool]
        at = tests[0] if tests else min(len(header), 1)
        for part in header[:at]:
            self.execute(part)
        self._widen(loop)
        if not tests:
            return header[at:]
        self.truth(header[at])
        return header[at + 1 :]

    def _widen(self, region: Node) -> None:
        """Forget the numbers that `region` changes. A pointer keeps the value of the first iteration."""
        for changed in region.changed:
            known = changed.kind != Kind.DECL_REF_EXPR or (
                changed.target and self._is_declared(changed.target)
            )
            if known and not changed.type.is_pointer:
                place = self._quietly(changed)
                old = self.store.read(place)
                self.store.forget(place)
                if isinstance(old, Number):
                    self.store.remember(place, unknown(old))
            elif known and not self.launch:
                self._widen_pointer(changed, region)

    def _widen_pointer(self, name: Node, region: Node) -> None:
        """One that steps through an array which holds pointers may replace those of any element."""
        place = self._quietly(name)
        old = self.store.read(place)
        if not isinstance(old, Pointer):
            return
        cells = self.store.inside(whole_array(old.place))
        if any(isinstance(value, Pointer) for _, value in cells) and _steps(name, region):
            self.store.remember(place, replace(old, place=old.place.moved(unknown())))

    def _is_declared(self, variable: Node) -> bool:
        return variable.is_static or any(variable in frame.variables for frame in self.frames)

    def _quietly(self, node: Node) -> Place:
        reachable, self.reachable = self.reachable, False
        place = self.place(node)
        self.reachable = reachable
        return place

    def _switch(self, node: Node) -> list[Store | None]:
        """Return the paths that leave it."""
        *header, selector, body = node.children
        for declaration in header:
            self.execute(declaration)
        chosen = self.number(selector).constant
        labels = {
            label.children[0].constant
            for s in body.children
            for label in _labels(s)[0]
            if label.kind == Kind.CASE_STMT
        }
        frame, start, exits = self.frame, self.fork(), _Exits(is_loop=False)
        was_in_doubt, has_default = frame.in_doubt, False
        frame.in_doubt |= chosen is None
        self._exits.append(exits)
        self.reachable = False
        for statement in body.children:
            cases, statement = _labels(statement)
            for case in cases:
                is_default = case.kind == Kind.DEFAULT_STMT
                has_default |= is_default
                if chosen is None or (
                    chosen not in labels if is_default else case.children[0].constant == chosen
                ):
                    self.resume(self.fork(), start)
            self.execute(statement)
        self._exits.pop()
        ends = [self.fork(), *exits.breaks]
        self.resume(*ends, None if has_default or chosen in labels else start)
        frame.in_doubt = was_in_doubt
        return ends

    def _return(self, node: Node) -> None:
        result: Result | None = None
        if node.operands:
            operand = node.operands[0]
            result = self.evaluate(operand)
            if not self.frame.function.result.is_reference and not operand.type.is_record:
                result = self.load(result, operand)
        if self.reachable:
            self.frame.returns.append((self.store.copy(), result))
        self.reachable = False


def _is_link(name: Node) -> bool:
    record = name.type.target if name.type.is_pointer else None
    return record is not None and any(part.is_pointer for _, part in record.members)


def _steps(name: Node, region: Node) -> bool:
    operators = (
        n for n in region.walk() if n.kind in (Kind.UNARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR)
    )
    steps = (n for n in operators if n.operator in ("++", "--", "+=", "-=") and n.operands)
    return any(step.operands[0].bare.target is name.target for step in steps)


def _labels(statement: Node) -> tuple[list[Node], Node]:
    """The `case` labels before a statement, and the statement itself."""
    labels = []
    while statement.kind in _CASES and statement.children:
        labels.append(statement)
        statement = statement.children[-1]
    return labels, statement


def _selects_mode(condition: Node, has_else: bool) -> bool:
    """Whether a condition reads a flag or an enum, such as `on_device`, rather than a bound or a status."""
    node = condition.bare
    if node.kind in (Kind.UNARY_OPERATOR, Kind.BINARY_OPERATOR) and node.operator in ("!", "&&", "||"):
        return any(_selects_mode(operand, has_else) for operand in node.operands)
    if node.kind == Kind.BINARY_OPERATOR and node.operator in ("==", "!="):
        kind = node.operands[0].bare.type
        if kind.is_enum:
            return not _STATUS_TYPE.search(kind.spelling)
        return kind.is_bool or has_else
    return has_else if node.kind == Kind.BINARY_OPERATOR else node.type.is_integer and not node.type.is_enum
