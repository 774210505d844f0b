"""Calls and launches. The user's own functions are run in place; any other may change what it is given."""

import itertools
from collections.abc import Sequence

from cuferry.tools.lint.flow import algorithms, containers, launches, runtime, volumes
from cuferry.tools.lint.flow.events import EarlyRead, Launch, Trace, VirtualCall
from cuferry.tools.lint.flow.machine import Frame, Result
from cuferry.tools.lint.flow.memory import VTABLE, Block, Place, Pointer, Space, either
from cuferry.tools.lint.flow.polynomials import ZERO, Number, size_of
from cuferry.tools.lint.flow.statements import Statements
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.device_pass import device_pass
from cuferry.tools.lint.source.initializers import constructor_for, defaults, early_reads
from cuferry.tools.lint.source.ownership import vtable_in
from cuferry.tools.lint.source.tree import FUNCTIONS, Kind, Node

# Past these, a helper is treated as unseen code. It is still checked on its own.
_DEEPEST_CALL = 6
_MOST_STEPS = 40_000

_POINTER_SIZE = 8
_MOST_ARGUMENTS = 64
_DEREFERENCES = {
    *("memcpy", "memmove", "memset", "memcmp", "strcpy", "strncpy", "strlen", "fread", "fwrite", "qsort"),
    *("free", "copy", "copy_n", "fill", "fill_n", "iota", "sort", "accumulate", "max_element", "min_element"),
    *("equal", "transform", "generate", "reverse", "vector", "assign", "insert", "read", "write"),
}


class Interpreter(Statements):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self.helpers: dict[Node, Node] = {}
        """Each host function that was called, and its first call."""

    def run(self, function: Node, variables: Sequence[Node] = ()) -> None:
        """Run a function on unknown arguments, with the global `variables` at their initial values."""
        this = Pointer.into(Block(method=function), function.owner) if function.takes_this else None
        self.frames.append(Frame(function, this=this))
        for variable in variables:
            if variable.initializer and variable.type.is_number and not variable.qualifiers:
                self.store.remember(self.variable(variable), self.number(variable.initializer))
        self.frame.variables = self._bind(function, [])
        self._body(function)

    def call(self, node: Node) -> Result:
        callee, arguments = node.target, node.arguments
        if callee is None or callee.kind not in FUNCTIONS:
            if node.operands and node.operands[0].bare.name in (".*", "->*"):
                self.evaluate(node.operands[0])
            is_launch = any(child.name == "__cudaPushCallConfiguration" for child in node.operands[1:2])
            return self._launch(node, None, arguments) if is_launch else self._unseen(node, None, arguments)
        if callee.kind == Kind.CONSTRUCTOR:
            return self._construct(node, callee, arguments)
        if callee.takes_this:
            return self._method(node, callee, arguments)
        if "global" in callee.qualifiers:
            return self._launch(node, callee, arguments)
        # A C library's function may be declared anywhere, so only a body shows that it is the user's own.
        if callee.is_library or not callee.body:
            modelled = runtime.call(self, node, callee) or containers.function(self, node, callee)
            modelled = modelled or volumes.call(self, node) or launches.look_up(self, node)
            return modelled or self._library(node, callee, arguments)
        return self._helper(node, callee, arguments, None)

    def _library(self, node: Node, callee: Node, arguments: list[Node]) -> Result:
        name = callee.name
        if name in ("move", "forward") and len(arguments) == 1:
            return self.evaluate(arguments[0])
        if not arguments and node.type.is_integer and node.constant is not None:
            return Number.of(node.constant)
        if name in containers.MAKERS and not self.launch and (made := self._make(node, callee, arguments)):
            return made
        if name == "cudaLaunchKernelEx" and len(arguments) > 1 and not self.launch:
            return self._launch(node, launches.kernel_of(self, arguments[1]), arguments[2:])
        if name in ("min", "max") and len(arguments) == 2 and node.type.is_integer:
            return self.arithmetic.apply(name, *map(self.number, arguments))
        if name == "swap" and len(arguments) == 2 and arguments[0].type.is_pointer:
            places = [self.place(argument) for argument in arguments]
            values = [self.load(*pair) for pair in zip(places, arguments, strict=True)]
            for place, value in zip(places, reversed(values), strict=True):
                self.write(place, value)
            return self.anything(node.type)
        if (at := launches.LAUNCHERS.get(name)) and len(arguments) > at and not self.launch:
            return self._launch_by_address(node, arguments[0], self.pointer(arguments[at]))
        if not self.launch and algorithms.side(callee) is Space.DEVICE:
            self._run_algorithm(node, callee, arguments)
        if (
            name == "memcpy"
            and not self.launch
            and len(arguments) == 3
            and vtable_in(arguments[1].uncast.type.target or node.type)
        ):
            target = self.pointer(arguments[0])
            self._unseen(node, callee, arguments)
            self.store.remember(target.place.member(VTABLE), Pointer.into(Block(origin=node, is_vtable=True)))
            return target
        volumes.observe(self, node)
        return self._unseen(node, callee, arguments)

    def _construct(self, node: Node, constructor: Node, arguments: list[Node]) -> Result:
        if made := containers.construct(self, node):
            return made
        place = self.temporary()
        if constructor.copies and len(arguments) == 1:
            self._copy(place, arguments[0], constructor)
        elif node.type.spelling.removeprefix("const ") == "dim3" and len(arguments) == 3:
            return launches.record(self, node.type, arguments)
        elif not arguments and _only_sets_defaults(constructor):
            self._construct_by_default(node, place, constructor)
        elif constructor.is_library:
            self._unseen(node, constructor, arguments)
        else:
            self._helper(node, constructor, arguments, Pointer(place, node.type))
        return place

    def _make(self, node: Node, callee: Node, arguments: list[Node]) -> Place | None:
        """What `make_unique` or `make_shared` gives for a class."""
        held = node.type.type_argument(0)
        if not held or not held.is_record or held.has_method("operator new"):
            return None
        pointer, made = Pointer.into(Block(Space.HOST, node), held, size_of(held)), self.temporary()
        if constructor := constructor_for(held, arguments, node.tree):
            self._helper(node, constructor, arguments, pointer)
        else:
            self._unseen(node, callee, arguments)
        self.store.remember(made.member("data"), pointer)
        return made

    def _copy(self, target: Place, node: Node, operation: Node) -> None:
        source = self.place(node)
        self.touch(source, node.bare)
        if str(node.type) == "dim3":
            launches.axes(self, source, node)
        is_plain = not operation.owner.library_name and operation.cursor.is_default_method()
        if operation.is_library and not is_plain and operation.owner.library_name != "thrust::device_ptr":
            self.store.forget(target)
        else:
            self.store.assign(target, source)
            # A kernel's copy of `all[i]` has pointers like those of the elements that are known.
            for field in map(node.tree.declaration, operation.owner.fields if self.launch else ()):
                if not self.store.read(target.member(field)) and (
                    like := self.store.read_like(source.member(field))
                ):
                    self.store.remember(target.member(field), like)

    def _method(self, node: Node, callee: Node, arguments: list[Node]) -> Result:
        member = node.operands[0].bare if node.operands else node
        is_operator = callee.name.startswith("operator") and len(arguments) > len(callee.parameters)
        if is_operator:
            written, place, arguments = arguments[0], self.place(arguments[0]), arguments[1:]
        elif member.kind == Kind.MEMBER_REF_EXPR:
            written, place = member.operands[0] if member.operands else member, self.owner(member)
        else:
            return self._unseen(node, callee, arguments)
        if callee.copies and len(arguments) == 1:
            self._copy(place, arguments[0], callee)
            self.touch(place, written.bare)
            return place
        if not callee.is_library:
            this = (
                self._captured_this(place, callee) if callee.owner.is_lambda else Pointer(place, callee.owner)
            )
            if self.launch and launches.is_virtual_call(node, callee):
                vtable = self.store.read(place.member(VTABLE)) or self.store.read_like(place.member(VTABLE))
                if isinstance(vtable, Pointer) and vtable.block.origin:
                    self.emit(VirtualCall(node, self.calls, self.launch, vtable.block.origin))
            return self._helper(node, callee, arguments, this)
        kind = written.bare.type
        kind = kind.target if kind.is_pointer and kind.target else kind
        element = kind.type_argument(0) if kind.library_name == "std::vector" else None
        is_built = callee.name == "emplace_back" and element and containers.holds_pointers(element)
        if is_built and element and (constructor := constructor_for(element, arguments, node.tree)):
            item = self.temporary()
            self._helper(node, constructor, arguments, Pointer(item, element))
            containers.append(self, node, place, kind, item)
            return Place(Block())
        if result := containers.method(self, node, callee.name, place, kind, arguments):
            return result
        if not callee.cursor.is_const_method() and containers.keeps_shape(callee.name, arguments):
            self.lend_elements(place, kind)
        elif not callee.cursor.is_const_method():
            self.escape(place)
        return self._unseen(node, callee, arguments)

    def _captured_this(self, closure: Place, function: Node) -> Pointer | None:
        this = self.store.read(closure.member("this"))
        # A lambda that is written inside a kernel has no qualifier.
        if self.launch and isinstance(this, Pointer) and this.element and "device" in function.qualifiers:
            self.launch.captured[this.block] = this.element
        return this if isinstance(this, Pointer) else None if self.launch else self.frame.this

    def _helper(self, node: Node, callee: Node, arguments: list[Node], this: Pointer | None) -> Result:
        self.trace.called.add(callee)
        if callee.body and callee.runs_on_host and not self.launch and not callee.is_closure:
            self.helpers.setdefault(callee, node)
        if not self._can_enter(callee) or (callee.takes_this and callee.cursor.is_virtual_method()):
            if this and not callee.cursor.is_const_method():
                self.escape(this.place)
            return self._unseen(node, callee, arguments)
        return self._enter_function(Frame(callee, node, this, self._bind(callee, arguments)), node.type)

    def _can_enter(self, function: Node) -> bool:
        if not function.body or len(self.frames) >= _DEEPEST_CALL or self.steps > _MOST_STEPS:
            return False
        return all(frame.function is not function for frame in self.frames)

    def _bind(self, function: Node, arguments: Sequence[Node]) -> dict[Node, Place]:
        variables = {}
        for parameter, argument in itertools.zip_longest(function.parameters, arguments):
            if parameter is None:
                self.evaluate(argument)
            elif parameter.type.is_reference:
                is_default = argument and argument.kind == Kind.UNEXPOSED_EXPR and not argument.children
                argument = parameter.initializer if is_default else argument
                variables[parameter] = self.place(argument) if argument else Place(Block())
            else:
                room = None if parameter.type.is_array else size_of(parameter.type)
                place = variables[parameter] = self.temporary(parameter, room)
                if argument:
                    self.initialize(place, parameter.type, argument)
                elif not parameter.type.is_record:
                    self.store.remember(place, self.anything(parameter.type, parameter.name))
        return variables

    def _enter_function(self, frame: Frame, kind: CppType) -> Result:
        self.frames.append(frame)
        self._body(frame.function)
        self.frames.pop()
        self.resume(self.fork(), *(store for store, _ in frame.returns))
        results = [result for _, result in frame.returns if result is not None]
        if results and all(result == results[0] for result in results):
            return results[0]
        if kind.is_record or frame.function.result.is_reference:
            return Place(Block())
        values = [result for result in results if not isinstance(result, Place)]
        merged = values[0] if values else None
        for value in values[1:]:
            merged = merged and either(merged, value)
        return merged or self.anything(kind)

    def _body(self, function: Node) -> None:
        this = self.frame.this
        if self.launch and device_pass(function.tree).changes(function):
            self._run_common_start(function)
            return
        if function.kind == Kind.CONSTRUCTOR and this:
            for early, read in early_reads(function) if len(self.frames) == 1 else ():
                self.emit(EarlyRead(read, (), early))
            for before, value in itertools.pairwise(function.children):
                if before.kind == Kind.MEMBER_REF and value.is_expression and (member := before.target):
                    if member.type.is_reference:
                        self.lend(member.type, value)
                    else:
                        self.initialize(this.place.member(member), member.type, value)
                elif before.kind in (Kind.TYPE_REF, Kind.TEMPLATE_REF) and value.is_expression:
                    self.store.assign(this.place, self.place(value))
            self._set_defaults(this.place, function)
        if function.body:
            self.execute(function.body)

    def _run_common_start(self, function: Node) -> None:
        """The GPU runs other code than the host from some point on, which may change all that it can name."""
        for statement in device_pass(function.tree).common_start(function):
            self.execute(statement)
        for frame in self.frames if function.is_closure else self.frames[-1:]:
            for place in frame.variables.values():
                self.escape(place)
        if this := self.frame.this:
            (self.forget_contents if function.cursor.is_const_method() else self.escape)(this.place)
        if self.reachable:
            kind = function.result
            result = Place(Block()) if kind.is_record or kind.is_reference else self.anything(kind)
            self.frame.returns.append((self.store.copy(), result))
        self.reachable = False

    def _set_defaults(self, place: Place, constructor: Node) -> None:
        for member, value in defaults(constructor):
            if value:
                self.initialize(place.member(member), member.type, value)
            elif inner := constructor_for(member.type, [], member.tree):
                self._construct_by_default(self.frame.call or member, place.member(member), inner)

    def _construct_by_default(self, node: Node, place: Place, constructor: Node) -> None:
        frame = Frame(constructor, node, Pointer(place, constructor.owner))
        if _only_sets_defaults(constructor):
            self.frames.append(frame)
            self._set_defaults(place, constructor)
            self.frames.pop()
        else:
            self._helper(node, constructor, [], frame.this)

    def _unseen(self, node: Node, callee: Node | None, arguments: list[Node]) -> Result:
        is_library = callee is not None and callee.is_library
        parameters = [parameter.type for parameter in callee.parameters] if callee else []
        if self.launch:
            dereferences = callee is not None and "printf" not in callee.name
        else:
            dereferences = (
                callee is not None and is_library and callee.name in _DEREFERENCES and callee.is_standard
            ) or (callee is not None and is_library and algorithms.side(callee) is Space.HOST)
        for argument, parameter in itertools.zip_longest(arguments, parameters[: len(arguments)]):
            result = self.evaluate(argument)
            if argument.type.is_lambda:
                self._maybe_call(argument)
            is_reference = parameter is not None and parameter.is_reference
            target = parameter.target if parameter else None
            is_writable = target is None or not target.is_const
            if isinstance(result, Place) and is_reference and is_writable and not argument.type.is_array:
                self.touch(result, argument.bare)
                self.escape(result)
            elif not argument.type.is_record and isinstance(value := self.load(result, argument), Pointer):
                if dereferences and (self.launch or not is_reference):
                    self.touch(value.place, node)
                if is_writable or is_reference:
                    self.escape(value.place)
                if not is_library and value.block.space is Space.HOST and "egister" in node.name:
                    value.block.space = Space.UNKNOWN
            elif isinstance(result, Place) and containers.is_view(argument.type):
                self.forget_contents(result)
        if not is_library and not self.launch:
            self.store.drop_where(lambda block: block.is_static)
            self.unchecked.clear()
        if node.type.is_record or (callee and callee.result.is_reference):
            return Place(Block())
        return self.anything(node.type, node.name)

    def _maybe_call(self, closure: Node) -> None:
        """Unseen code may call a host lambda that it is given."""
        for cursor in closure.type.methods:
            function = closure.tree.declaration(cursor)
            if function.name == "operator()" and not function.qualifiers and self._can_enter(function):
                skipped = self.fork()
                frame = Frame(function, None, self.frame.this, self._bind(function, []))
                self._enter_function(frame, function.result)
                self.resume(skipped, self.fork())

    def _launch(self, node: Node, kernel: Node | None, arguments: list[Node]) -> Result:
        if self.launch or kernel is None:
            places = [
                self.place(a) if a.type.is_record else self.materialize(self.value(a)) for a in arguments
            ]
            kinds = [argument.type for argument in arguments]
        else:
            places = list(self._bind(kernel, arguments).values())
            kinds = [parameter.type for parameter in kernel.parameters]
        if not self.launch:
            launch = Launch(node, self.calls, list(zip(arguments, kinds, strict=False)))
            self._run_kernel(launch, kernel, places)
        return self.anything(node.type)

    def _launch_by_address(self, node: Node, name: Node, addresses: Pointer) -> Result:
        kernel = launches.kernel_of(self, name)
        first = addresses.place
        room = (first.room - first.offset).constant if first.room else None
        count = len(kernel.parameters) if kernel else min((room or 0) // _POINTER_SIZE, _MOST_ARGUMENTS)
        entries = [self.store.read(first.moved(Number.of(index * _POINTER_SIZE))) for index in range(count)]
        places = [self.temporary() for _ in entries if kernel]
        for place, address in zip(places, entries, strict=False):
            if isinstance(address, Pointer):
                self.store.assign(place, address.place)
        given = entries[: room // _POINTER_SIZE] if room else entries
        self._run_kernel(Launch(node, self.calls, [], addresses=given), kernel, places)
        return self.anything(node.type)

    def _run_algorithm(self, node: Node, callee: Node, arguments: list[Node]) -> None:
        """What Thrust's kernels reach: the ranges, and whatever the user's function objects do."""
        before, launch = self.fork(), Launch(node, self.calls, [])
        for argument, parameter in zip(arguments, callee.parameters, strict=False):
            kind = parameter.type
            calls = [] if kind.library_name else [m for m in kind.methods if m.spelling == "operator()"]
            if not kind.is_pointer and len(calls) != 1:
                continue
            # The arguments are evaluated again afterwards, as those of unseen code.
            seen = len(self.trace.events)
            place = self.pointer(argument).place if kind.is_pointer else self.place(argument)
            del self.trace.events[seen:]
            self.launch = launch
            if not calls:
                self.touch(place, node)
            elif self._can_enter(function := node.tree.declaration(calls[0])):
                copy = self.temporary()
                self.store.assign(copy, place)
                this = self._captured_this(copy, function) if kind.is_lambda else Pointer(copy, kind)
                self._enter_function(Frame(function, node, this, self._bind(function, [])), function.result)
            self.launch = None
        self.resume(before)

    def _run_kernel(self, launch: Launch, kernel: Node | None, places: list[Place]) -> None:
        shape = launch.configuration = launches.configuration(self, launch.node)
        launch.kernel, self.indices = kernel, shape.indices() if shape else {}
        self.emit(launch)
        references = [kind.is_reference for _, kind in launch.arguments]
        blocks = self.store.reachable([*places, *self.constants()])
        for block in blocks:
            self.use(block, launch.node)
        for place, is_reference in itertools.zip_longest(places, references):
            if not is_reference:
                place.block.space = Space.UNKNOWN
        suspect = any(
            b.space in (Space.HOST, Space.SYMBOL) or b.rows or b.home or b.has_bare_size for b in blocks
        )
        suspect |= any(references) or any(kind.is_lambda for _, kind in launch.arguments)
        divides = (shape and shape.shared.number != ZERO) or any(
            launches.may_misalign(self, p) for p in places
        )
        is_built = any(block.is_vtable for block in blocks)
        before, self.launch = self.fork(), launch
        if (suspect or divides or is_built) and kernel and self._can_enter(kernel) and not kernel.is_huge:
            variables = dict(zip(kernel.parameters, places, strict=False))
            self._enter_function(Frame(kernel, launch.node, None, variables), kernel.result)
        elif suspect:
            # A kernel that cannot be read is taken to use its pointers.
            for place in places:
                if isinstance(pointer := self.store.read(place), Pointer) and not pointer.block.rows:
                    self.touch(pointer.place, launch.node)
        self.launch = None
        self.resume(before)
        self.store.drop(block for block in blocks if block.space is not Space.HOST)


def _only_sets_defaults(constructor: Node) -> bool:
    """Whether the compiler wrote this constructor, and no base has one that could do more."""
    return (
        constructor.cursor.is_default_method() and not constructor.is_library and not constructor.owner.bases
    )
