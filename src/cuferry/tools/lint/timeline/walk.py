"""What each library call does in time, and the run itself."""

import re
from dataclasses import replace

from cuferry.tools.lint.flow.containers import MAKERS
from cuferry.tools.lint.flow.machine import Result
from cuferry.tools.lint.flow.memory import Block, Pointer, Space, whole_array
from cuferry.tools.lint.flow.polynomials import ZERO, Number
from cuferry.tools.lint.flow.runtime import new_stream
from cuferry.tools.lint.source.cpp_type import library_of
from cuferry.tools.lint.source.tree import Kind, Node
from cuferry.tools.lint.timeline.allocations import ALLOCATORS, DEALLOCATORS
from cuferry.tools.lint.timeline.holes import NEVER_WAITS, Holes
from cuferry.tools.lint.timeline.objects import end_may_wait
from cuferry.tools.lint.timeline.state import DEFAULT_STREAM, Mistake, Work

_TRANSFER = re.compile(r"cudaMem(cpy|set)(2D|Peer|ToSymbol|FromSymbol)?(Async)?")
# A C library's name is all that tells whether it drives the GPU or waits for another thread.
_MAY_WAIT = re.compile(
    r"^_*(cu|nccl|npp|nv(?!tx)|MPI|omp(?!_get)|pthread|sem_)|sleep|wait|join|(?<!c)lock$|acquire"
    r"|^(get|load|destroy(_at|_n)?)$",
    re.I,
)
_USES_POINTERS = re.compile(r"cuMem(cpy|set)|cudaMem(cpy|Prefetch)|cublas[SDCZH]|cufftExec|curandGenerate")
# The position of the argument that each function of C or C++ writes through.
_WRITES = {
    **dict.fromkeys(("memcpy", "memmove", "memset", "strcpy", "strncpy", "fread", "read"), 0),
    **dict.fromkeys(("fill", "fill_n", "iota", "generate", "generate_n", "sort"), 0),
    **dict.fromkeys(("copy", "copy_n"), 2),
    "transform": -2,
}
_PITCHES = {"dst": "dpitch", "src": "spitch", "devPtr": "pitch"}
_NUMERIC = re.compile(r"Eigen::|std::\w+_(distribution|engine)$")
_DESTROYS = re.compile(r"reset|clear|erase|pop|remove|resize|assign|emplace|insert|swap|operator=$|~")
_HOLDS_FUNCTION = re.compile(r"std::(\w*function|_Bind\w*|_Mem_fn|_Not_fn|reference_wrapper|packaged_task)$")


class Walk(Holes):
    def find_mistakes(self, function: Node) -> None:
        """Run a function, and add its mistakes to the first run's events."""
        self.run(function)
        first: dict[object, Mistake] = {}
        for mistake, _ in self.mistakes:
            first.setdefault((mistake.rule, mistake.subject), mistake)
        self._first_run.events += first.values()

    def call(self, node: Node) -> Result:
        callee = node.target
        if (
            callee is None
            or callee.kind != Kind.FUNCTION_DECL
            or self.launch
            or (callee.body and not callee.is_library)
        ):
            return super().call(node)
        name = re.sub(r"_pt(ds|sz)$", "", callee.name)
        named = {p.name: a for p, a in zip(callee.parameters, node.arguments, strict=False)}
        if name in ALLOCATORS and node.arguments:
            self.allocate(node, name, self.number(named["size"]) if "size" in named else None)
            # An allocation may make the device finish its work.
            self.store.in_flight = tuple(replace(work, may_be_done=True) for work in self.store.in_flight)
        elif name in DEALLOCATORS and node.arguments and not self.is_capturing:
            self.release(
                node, self.pointer(node.arguments[0]), node.arguments[0].uncast.text, DEALLOCATORS[name]
            )
            if name != "free":
                self.store.in_flight = ()
        elif _TRANSFER.fullmatch(name):
            self._transfer(node, name, named)
        elif not self._order(node, name, node.arguments):
            return self._other_function(node, name)
        return ZERO

    def _other_function(self, node: Node, name: str) -> Result:
        if (
            node.target
            and not node.target.is_library
            and [a.type.spelling for a in node.arguments[:1]] == ["cudaError"]
        ):
            # A function that is handed a status only checks it.
            self.evaluate(node.arguments[0])
            return self.anything(node.type)
        for argument in node.arguments if _USES_POINTERS.match(name) else ():
            if (block := self.peek_pointer(argument).block) in self.store.freed:
                self.need(block, node, argument.uncast.text)
        if name == "cudaGraphLaunch":
            # A graph's allocations come back at the same addresses.
            self.store.freed.clear()
        elif name == "cudaSetDevice":
            self.on_this_device.clear()
        elif name == "cudaDeviceReset":
            self.store.freed = dict.fromkeys(self.on_this_device, node) | self.store.freed
        if node.type.spelling != "cudaError" or name in (
            "cudaLaunchKernel",
            "cudaLaunchKernelEx",
            "cudaLaunchCooperativeKernel",
        ):
            return super().call(node)
        in_flight = self.store.in_flight
        result = self._unseen(node, node.target, node.arguments)
        if NEVER_WAITS.fullmatch(name):
            self.store.in_flight = in_flight
        return ZERO if name.startswith("cuda") and not name.endswith("Query") else result

    def _order(self, node: Node, name: str, arguments: list[Node]) -> bool:
        """Follow a call that makes, marks or waits for a stream, and say whether this is one."""
        if name.startswith("cudaStreamCreate") and arguments:
            made = new_stream(self, node)
            self.store.write(self.address(arguments[0]).place, made)
        elif name == "cudaHostGetDevicePointer" and len(arguments) > 1:
            self.store.write(self.address(arguments[0]).place, self.pointer(arguments[1]))
        elif name.startswith("cudaEventCreate") and arguments:
            self.store.write(self.address(arguments[0]).place, Pointer.into(Block(origin=node)))
        elif name in ("cudaStreamSynchronize", "cudaStreamDestroy") and arguments:
            stream = self.stream(arguments[0])
            if name == "cudaStreamSynchronize":
                self.wait(stream)
        elif name == "cudaEventRecord" and arguments:
            event = self.pointer(arguments[0])
            if not event.block.origin:
                # This may be any of the events that were recorded before.
                self.store.drop_where(
                    lambda b: b.origin is not None and b.origin.name.startswith("cudaEvent")
                )
            self.store.write(event.place, Number.of(next(self.clock)))
            self.enqueue(node, self.stream(arguments[1] if arguments[1:] else None), [])
        elif name == "cudaEventSynchronize" and arguments:
            event = self.pointer(arguments[0])
            mark = self.store.read(event.place) if event.block.origin else None
            time = mark.constant if isinstance(mark, Number) else None
            self.store.in_flight = tuple(w for w in self.store.in_flight if time and w.time > time)
        elif name == "cudaStreamWaitEvent":
            self.store.in_flight = tuple(replace(work, stream=None) for work in self.store.in_flight)
        elif name == "cudaHostRegister" and arguments:
            self.pointer(arguments[0]).block.space = Space.SHARED
        else:
            self.is_capturing = name.startswith("cudaStreamBeginCapture") or (
                self.is_capturing and name != "cudaStreamEndCapture"
            )
            return False
        return True

    def _transfer(self, node: Node, name: str, named: dict[str, Node]) -> None:
        written = {key: named[key] for key in ("dst", "devPtr", "src") if key in named}
        sides = {key: self.pointer(argument) for key, argument in written.items()}
        if (
            name.startswith("cudaMemcpyToSymbol")
            and "symbol" in named
            and named["symbol"].bare.kind == Kind.DECL_REF_EXPR
        ):
            symbol = self.place(named["symbol"]).first_element().moved(self.number(named["offset"]))
            if symbol.block.space is Space.SYMBOL:
                written, sides = {"dst": named["symbol"], **written}, {"dst": Pointer(symbol), **sides}
        sizes: dict[str, Number] = {}
        size = self.number(named["count"]) if "count" in named else None
        if "width" in named and "height" in named:
            size, rows = self.number(named["width"]), self.number(named["height"])
            pitches = {key: self.number(named[at]) for key, at in _PITCHES.items() if at in named}
            sizes = {key: size * rows for key, pitch in pitches.items() if pitch == size}
        is_async = name.endswith("Async")
        stream = self.stream(named.get("stream"))
        source = self.source(sides["src"].block).space if "src" in sides else Space.DEVICE
        kind = self.number(named["kind"]).constant if "kind" in named else None
        works = []
        for key, pointer in sides.items() if size != ZERO else ():
            what = written[key].uncast.text
            self.need(pointer.block, node, what)
            may_be_done = not is_async and source is Space.UNKNOWN
            works.append(
                (Work(pointer.place, sizes.get(key, size), key != "src", may_be_done=may_be_done), what)
            )
            if key != "src":
                self.store.forget(whole_array(pointer.place))
        if name.startswith("cudaMemset"):
            # Setting pinned or managed memory may wait.
            self.enqueue(node, stream, works)
            if not is_async and any(self.source(w.place.block).space is not Space.DEVICE for w, _ in works):
                self.wait(stream)
            return
        self.enqueue(node, stream, works)
        spaces = [self.source(pointer.block).space for pointer in sides.values()]
        if not is_async:
            # An upload from pageable memory returns once the data is staged, before it has arrived.
            is_staged = kind == 1 and source in (Space.HOST, Space.UNKNOWN)
            self.wait(DEFAULT_STREAM)
            self.enqueue(
                node,
                stream,
                [pair for pair in works if is_staged and pair[0].writes and spaces[0] is not Space.SHARED],
            )
        elif kind != 1 and spaces and spaces[0] in (Space.HOST, Space.UNKNOWN) and kind != 3:
            # A download into pageable memory returns only when it is done.
            self.wait(stream)

    def _unseen(self, node: Node, callee: Node | None, arguments: list[Node]) -> Result:
        if callee and callee.is_library and callee.is_standard and callee.name in _WRITES and not self.launch:
            for written in arguments[_WRITES[callee.name] :][:1]:
                if written.type.is_pointer:
                    self.access(self.peek_pointer(written).place, node, writes=True)
        result = super()._unseen(node, callee, arguments)
        if self.launch:
            return result
        self.may_not_return += callee is None or not callee.name.endswith(("printf", "puts", "operator<<"))
        if (
            callee is None
            or not callee.is_library
            or callee.name in MAKERS
            or any(map(_is_callable, arguments))
        ):
            self.lose_sight()
        elif callee.takes_this and _NUMERIC.match(callee.owner.library_name):
            pass
        elif library_of(callee.cursor) not in ("", "std", "Eigen") or _MAY_WAIT.search(callee.name):
            self.store.in_flight = ()
        elif callee.name == "operator()":
            self.lose_sight()
        return result

    def _method(self, node: Node, callee: Node, arguments: list[Node]) -> Result:
        """A library's owner that is reset, assigned or emptied runs a deleter or destructors."""
        result = super()._method(node, callee, arguments)
        changes = callee.is_library and not callee.cursor.is_const_method() and not self.launch
        if changes and _DESTROYS.match(callee.name) and end_may_wait(callee.owner):
            self.store.in_flight = ()
        return result


def _is_callable(argument: Node) -> bool:
    """Whether a library that is given this may run code which waits. `std::endl` and `std::plus` do not."""
    kind = argument.type.target or argument.type
    if kind.is_function:
        named = argument.uncast.target
        if named is None or named.kind != Kind.FUNCTION_DECL:
            return True
        is_standard = named.is_library and named.is_standard
        return bool(_MAY_WAIT.search(named.name)) if is_standard else "global" not in named.qualifiers
    if kind.library_name:
        return bool(_HOLDS_FUNCTION.match(kind.library_name))
    return kind.is_member_pointer or (not argument.type.is_pointer and kind.has_method("operator()"))
