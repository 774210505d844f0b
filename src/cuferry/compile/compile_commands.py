"""The flags that a build gives each file, from its compile_commands.json."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cuferry.compile import includes
from cuferry.compile.flags import Option, header_search, host_options, read_options, spell, split_command
from cuferry.compile.launchers import unwrap
from cuferry.errors import ToolchainError

_CXX = (".cpp", ".cc", ".cxx", ".c++", ".cp", ".C", ".CPP")
_ABOUT_OUTPUT = re.compile(
    r"-c|--compile|-o|-x(c|c\+\+|cuda)?|-M(M?D|P|[FTQ].*)|-Wp,-MM?D,.*|-Winvalid-pch|-o.*\.o"
    r"|--generate-dependencies-with-compile"
)


@dataclass(frozen=True)
class Command:
    """How one file is compiled. Response files are read on first use, so a stale entry harms only itself."""

    file: Path
    directory: Path
    words: tuple[str, ...]

    @property
    def compiler(self) -> str:
        """The program, as a path or as a name to look for on the PATH."""
        return os.path.abspath(self.directory / self.words[0]) if os.sep in self.words[0] else self.words[0]

    @property
    def is_nvcc(self) -> bool:
        return "nvcc" in Path(self.words[0]).name

    @cached_property
    def is_cuda(self) -> bool:
        with suppress(ToolchainError):
            if {("-x", "cu"), ("-x", "cuda"), ("-xcuda", None)}.intersection(self._written):
                return True
        return self.file.suffix == ".cu"

    @property
    def flags(self) -> list[str]:
        """The flags for `compiler`, with absolute paths, less the input, language and output."""
        return spell(self._options, nvcc=self.is_nvcc)

    @property
    def host_flags(self) -> list[str]:
        """The flags as g++ or clang++ takes them. For nvcc, those that reach its host compiler."""
        return spell(host_options(self._options, self.directory) if self.is_nvcc else self._options)

    @property
    def host_compiler(self) -> str | None:
        """The host compiler, or None where nvcc picks its default."""
        if not self.is_nvcc:
            return self.compiler
        chosen = dict(self._options).get("-ccbin")
        return chosen and (shutil.which("g++", path=self.directory / chosen) or chosen)

    @cached_property
    def _written(self) -> list[Option]:
        return read_options(self.words[1:], self.directory, nvcc=self.is_nvcc)

    @cached_property
    def _options(self) -> list[Option]:
        return [
            (name, value)
            for name, value in self._written
            if not _ABOUT_OUTPUT.fullmatch(name)
            and (name.startswith("-") or (self.directory / name).resolve() != self.file)
            # A header is always read as C++, which a standard of C would contradict.
            and not (name == "-std" and "++" not in (value or ""))
        ]


class Database:
    """A build's commands. `location` is the build folder or the JSON file itself."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        path = Path(location)
        self.path = path if path.is_file() else path / "compile_commands.json"
        try:
            entries = json.loads(self.path.read_text(encoding="utf-8-sig", errors="surrogateescape"))
        except OSError as error:
            raise ToolchainError(
                f"Cannot read {self.path}: {error.strerror}. "
                "Configure the build with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON."
            ) from None
        except ValueError as error:
            raise ToolchainError(
                f"{self.path} is not valid JSON: {error}. Configure the build again."
            ) from None
        if not isinstance(entries, list):
            raise ToolchainError(f"{self.path} must hold a list of compile commands.")
        self.commands = [self._command(number, entry) for number, entry in enumerate(entries, 1)]

    def own(self, file: str | os.PathLike[str]) -> list[Command]:
        """The commands that compile this very file."""
        path = Path(file).resolve()
        return [command for command in self.commands if command.file == path]

    def reading(self, file: str | os.PathLike[str]) -> list[Command]:
        """A command for each set of flags with which the build may read `file`, the nearest first."""
        path = Path(file).resolve()
        own = {_flag_set(command): command for command in reversed(self.own(path))}
        found = [*reversed(own.values())]
        for key, (commands, reached) in self._flag_sets.items():
            # A source file is seldom included, so only a sure sign counts. A header may be anywhere.
            if key not in own and (str(path) in reached if reached is not None else not own):
                found += _nearest_first(commands, path)[:1]
        return _nearest_first(found, path)

    def nearest(self, file: str | os.PathLike[str], *, cuda: bool) -> list[Command]:
        """The CUDA or C++ command, if there is one, that best stands for a file that none of them reads."""
        alike = [c for c in self.commands if c.is_cuda == cuda and (cuda or c.file.suffix in _CXX)]
        return _nearest_first(alike, Path(file).resolve())[:1]

    @cached_property
    def _flag_sets(self) -> dict[object, tuple[list[Command], set[str] | None]]:
        """The commands that share each set of flags, and what they may include. None stands for anything."""
        groups: dict[object, list[Command]] = {}
        for command in self.commands:
            if command.is_cuda or command.file.suffix in (*_CXX, ".c"):
                groups.setdefault(_flag_set(command), []).append(command)
        return {key: (commands, _reached(commands)) for key, commands in groups.items()}

    def _command(self, number: int, entry: object) -> Command:
        where = f"{self.path}, entry {number}"
        match entry:
            case {"directory": str(folder), "file": str(file), "arguments": list(arguments)}:
                words = [str(word) for word in arguments]
            case {"directory": str(folder), "file": str(file), "command": str(line)}:
                words = split_command(line, where)
            case _:
                raise ToolchainError(f"{where}: expected `directory`, `file`, and `command` or `arguments`.")
        directory = (self.path.parent / folder).resolve()
        words, working = unwrap(words, directory)
        if not words:
            raise ToolchainError(f"{where}: the command is empty.")
        return Command((directory / file).resolve(), working, tuple(words))


def _flag_set(command: Command) -> object:
    try:
        return command.is_cuda, command.compiler, *command.flags, *command.host_flags
    except ToolchainError:
        return command


def _reached(commands: list[Command]) -> set[str] | None:
    first = commands[0]
    try:
        search, forced = header_search(first.host_flags, first.directory)
    except ToolchainError:
        return None
    starts = [([str(command.file), *forced], str(command.directory)) for command in commands]
    found = includes.reach(starts, search, lambda file: not includes.is_installed(file))
    own = (includes.read(file) for file in found.files if not includes.is_installed(file))
    if not found.complete and includes.defines_a_header(list(own), first.host_flags):
        return None
    return set(map(os.path.realpath, found.files)) if all(c.file.is_file() for c in commands) else None


def _nearest_first(commands: Iterable[Command], file: Path) -> list[Command]:
    def closeness(command: Command) -> tuple[bool, bool, int]:
        shared = len(Path(os.path.commonpath([command.file, file])).parts)
        return command.file == file, command.file.stem == file.stem, shared

    return sorted(commands, key=closeness, reverse=True)
