"""The programs behind a module: built for each kind of device, loaded on each device, grown on demand."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _native
from ..backends.interface import Backend, Library
from ..errors import ArgumentError, Error, StateError
from ..reflect.mangling import Name
from ..reflect.program import Global, Program
from ..reflect.symbols import COUNTER
from ..types.compare import difference
from ..types.tree import Struct, Type, reachable

Builder = Callable[[str | None, tuple[str, ...]], Program]
"""Gives the program for an architecture, with these expressions instantiated."""

_LABEL = "cuferry_launch_label"


def arch_of(backend: Backend) -> str | None:
    return None if backend.name == "cpu" else backend.arch


class _Unit:
    """One translation unit. `program` is the first build of it, and the one that Python's types come from."""

    def __init__(self, builder: Builder, arch: str | None, expressions: tuple[str, ...]) -> None:
        self._builder, self._expressions = builder, expressions
        self.program = builder(arch, expressions)
        self.state = {**self.program.variables, **self.program.statics}
        self._programs = {arch: self.program}
        self.libraries: dict[Backend, Library] = {}

    def on(self, backend: Backend) -> tuple[Library, Program]:
        arch = arch_of(backend)
        if arch not in self._programs:
            program = self._builder(arch, self._expressions)
            if problem := _first_difference(self.program, program):
                raise ArgumentError(
                    f"The module differs when built for {arch}. Make one for each kind of device.\n{problem}"
                )
            self._programs[arch] = program
        if backend not in self.libraries:
            self.libraries[backend] = backend.load(self._programs[arch].image)
        return self.libraries[backend], self._programs[arch]

    def address(self, backend: Backend, name: str) -> int:
        library, program = self.on(backend)
        variable = program.variables.get(name) or program.statics[name]
        return library.variable(variable.symbol, variable.type.size)


class Programs:
    """Each build has its own copy of the source's variables, so only one that has a variable is in use."""

    def __init__(self, builder: Builder, arch: str | None) -> None:
        self._builder, self._arch = builder, arch
        self._lock = threading.RLock()
        self._expressions: tuple[str, ...] = ()
        self._first = _Unit(builder, arch, ())
        self.first = self._first.program
        self._kernels = dict.fromkeys(self.first.kernels, self._first)
        self._state = dict.fromkeys(self._first.state, self._first)

    def kernels(self) -> dict[Name, Program]:
        with self._lock:
            return {name: unit.program for name, unit in self._kernels.items()}

    def variables(self) -> dict[str, Global]:
        with self._lock:
            held = {name: unit.program.variables.get(name) for name, unit in self._state.items()}
        return {name: variable for name, variable in held.items() if variable}

    def library_for(self, backend: Backend) -> ByName:
        return ByName(self, backend)

    def locate(self, backend: Backend, kernel: str) -> tuple[Library, Program, str]:
        """The library that holds a kernel on this device, its program, and the kernel's symbol there."""
        with self._lock:
            name = next(name for name in self._kernels if str(name) == kernel)
            library, program = self._kernels[name].on(backend)
            return library, program, program.kernels[name].symbol

    def address(self, backend: Backend, name: str) -> int:
        with self._lock:
            return self._state[name].address(backend, name)

    def state_on(self, backend: Backend) -> list[tuple[int, int]]:
        """The address and size of each variable, those inside functions too."""
        with self._lock:
            found = [(unit.on(backend), name) for name, unit in self._state.items()]
        state = [
            (library, program.variables.get(name) or program.statics[name])
            for (library, program), name in found
        ]
        places = [(library.writable(each.symbol, each.type.size), each.type.size) for library, each in state]
        return [(address, size) for address, size in places if address is not None]

    def instantiate(self, expression: str, before_moving: Callable[[], None]) -> Name | None:
        """The kernel whose address is `expression`, or None if that is not a kernel's."""
        with self._lock:
            together = (*self._expressions, expression)
            unit = _Unit(self._builder, self._arch, together if self._first.state else (expression,))
            name = unit.program.instances.get(expression)
            if name is None or name in self._kernels:
                return name
            if unit.state.keys() & self._state.keys():
                if not self._first.state:
                    unit = _Unit(self._builder, self._arch, together)
                for old in set(self._kernels.values()):
                    if problem := _first_difference(old.program, unit.program):
                        raise StateError(
                            f"{name.qualified} needs a new build of the module, which differs from the one "
                            f"in use. If an included file has changed, make a new Module.\n{problem}"
                        )
                before_moving()
                self._move_state(unit, name)
                self._kernels, self._state = {}, {}
            self._kernels = dict.fromkeys(unit.program.kernels, unit) | self._kernels
            self._state = dict.fromkeys(unit.state, unit) | self._state
            self._expressions = together
            return name

    def _move_state(self, new: _Unit, kernel: Name) -> None:
        """Gives the new build's variables the values that they have now, on every device in use."""
        for backend in {backend for unit in self._state.values() for backend in unit.libraries}:
            backend.synchronize()
            moves = []
            for name, old in self._state.items():
                if backend in old.libraries and name in new.state:
                    try:
                        places = old.address(backend, name), new.address(backend, name)
                    except Error:
                        raise _cannot_move(name, kernel) from None
                    moves.append(_Move(name, old.state[name].type, *places))
            for move in moves:
                if _points_inside(move, moves, backend):
                    raise _cannot_move(move.name, kernel)
                backend.copy(move.new, move.old, move.type.size)
            backend.synchronize()


class _Move(NamedTuple):
    name: str
    type: Type
    old: int
    new: int


def _points_inside(move: _Move, moves: list[_Move], backend: Backend) -> bool:
    """Whether a variable holds the address of something in its build, which means nothing to another."""
    if move.type.flat:
        return False
    words = np.empty(move.type.size // 8, np.uint64)
    backend.block_at(move.old, words.nbytes).read(move.old, words.view(np.uint8), 0)
    if words.any() and any(map(_is_code, reachable(move.type))):
        return True
    return any(((other.old <= words) & (words < other.old + other.type.size)).any() for other in moves)


def _is_code(type: Type) -> bool:
    return str(type) == "function" or (isinstance(type, Struct) and type.polymorphic)


def _cannot_move(variable: str, kernel: Name) -> StateError:
    return StateError(
        f"{kernel.qualified} needs a new build of the module, and the variable `{variable}` cannot be "
        "carried over to it. Look the kernel up before the module's first launch and first use of `globals`, "
        "or instantiate it in the source."
    )


class ByName:
    """A library whose symbols are source names, which stay the same when a build is replaced."""

    def __init__(self, programs: Programs, backend: Backend) -> None:
        self._programs, self._backend = programs, backend

    def function(self, symbol: str) -> int:
        library, _, linked = self._programs.locate(self._backend, symbol)
        return library.function(linked)

    def label(self, symbol: str) -> int:
        """The extension's handle to the `launch_label` of a kernel's build, or 0 if that is not checked."""
        library, program, _ = self._programs.locate(self._backend, symbol)
        if _LABEL.encode() not in program.image:
            return 0
        self._backend.may_report = True
        counter = library.function(COUNTER) if COUNTER.encode() in program.image else 0
        return _native.label_at(
            self._backend.device, library.variable(_LABEL, 16), counter, self._backend.name == "cpu"
        )

    def variable(self, symbol: str, size: int) -> int:
        return self._programs.address(self._backend, symbol)

    writable = variable


def _first_difference(first: Program, other: Program) -> str | None:
    """Arguments are checked against a kernel's first build, so any that stands in for it must agree."""
    theirs = _interface(other)
    for name, types in _interface(first).items():
        if name not in theirs or len(theirs[name]) != len(types):
            return f"`{name}` is missing, or has other parameters."
        if problem := next(filter(None, map(difference, theirs[name], types)), None):
            return f"In `{name}`: {problem}"
    return None


def _interface(program: Program) -> dict[str, list[Type]]:
    kernels = {str(name): [p.type for p in kernel.parameters] for name, kernel in program.kernels.items()}
    return {**kernels, **{name: [variable.type] for name, variable in program.variables.items()}}
