"""The flags that a build gives each file, from its compile_commands.json."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cuferry.errors import ToolchainError
from cuferry.toolchain.flags import Option, host_options, read_options, spell, split_command

_LAUNCHERS = {"ccache", "sccache", "distcc", "icecc"}
_ABOUT_OUTPUT = {
    *("-c", "--compile", "-o", "-x", "-MD", "-MMD", "-MP", "-MF", "-MT", "-MQ", "-Winvalid-pch"),
    "--generate-dependencies-with-compile",
}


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

    @property
    def is_cuda(self) -> bool:
        pairs = zip(self.words, self.words[1:], strict=False)
        return self.file.suffix == ".cu" or any(pair in (("-x", "cu"), ("-x", "cuda")) for pair in pairs)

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
        return dict(self._options).get("-ccbin") if self.is_nvcc else self.compiler

    @cached_property
    def _options(self) -> list[Option]:
        return [
            (name, value)
            for name, value in read_options(self.words[1:], self.directory, nvcc=self.is_nvcc)
            if name not in _ABOUT_OUTPUT and (self.directory / name).resolve() != self.file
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

    def exact(self, file: str | os.PathLike[str]) -> Command | None:
        """The first command that compiles this very file."""
        path = Path(file).resolve()
        return next((command for command in self.commands if command.file == path), None)

    def host(self, file: str | os.PathLike[str]) -> Command | None:
        """The C++ command that best stands for `file`, which may be a header."""
        return _closest([c for c in self.commands if not c.is_cuda and c.file.suffix in _CXX], Path(file))

    def device(self, file: str | os.PathLike[str]) -> Command | None:
        """The CUDA command that best stands for `file`, which may be a header."""
        return _closest([command for command in self.commands if command.is_cuda], Path(file))

    def _command(self, number: int, entry: object) -> Command:
        where = f"{self.path}, entry {number}"
        match entry:
            case {"directory": str(folder), "file": str(file), "arguments": list(arguments)}:
                words = [str(word) for word in arguments]
            case {"directory": str(folder), "file": str(file), "command": str(line)}:
                words = split_command(line, where)
            case _:
                raise ToolchainError(f"{where}: expected `directory`, `file`, and `command` or `arguments`.")
        while words and Path(words[0]).name in _LAUNCHERS:
            del words[0]
        if not words:
            raise ToolchainError(f"{where}: the command is empty.")
        directory = (self.path.parent / folder).resolve()
        return Command((directory / file).resolve(), directory, tuple(words))


_CXX = (".cpp", ".cc", ".cxx", ".c++", ".C")


def _closest(commands: list[Command], file: Path) -> Command | None:
    """The file's own command, else one whose source names the file, else the nearest in the tree."""
    path = file.resolve()

    def closeness(command: Command) -> tuple[bool, bool, bool, int]:
        shared = len(Path(os.path.commonpath([command.file, path])).parts)
        return command.file == path, _names(command.file, path), command.file.stem == path.stem, shared

    return max(commands, key=closeness, default=None)


def _names(source: Path, header: Path) -> bool:
    try:
        text = source.read_bytes()
    except OSError:
        return False
    name = os.fsencode(header.name)
    return any(
        before + name + after in text
        for before, after in ((b'"', b'"'), (b"/", b'"'), (b"<", b">"), (b"/", b">"))
    )
