"""Compiler command lines, in the spellings of g++, clang++ and nvcc."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from cuferry.errors import ToolchainError

_LONG_NAMES = {
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--pre-include": "-include",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--std": "-std",
    "--compiler-options": "-Xcompiler",
    "--compiler-bindir": "-ccbin",
    "--options-file": "-optf",
    "--output-file": "-o",
    "--x": "-x",
    "--generate-code": "-gencode",
    "--gpu-architecture": "-arch",
    "--gpu-code": "-code",
    "--relocatable-device-code": "-rdc",
    "--dependency-output": "-MF",
    "--dependency-target-name": "-MT",
}
SEARCH_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
FORCING_OPTIONS = ("-include", "-imacros")
PATH_OPTIONS = (*SEARCH_OPTIONS, *FORCING_OPTIONS, "--sysroot")
_GLUED = ("-D", "-U", *SEARCH_OPTIONS)
_WITH_VALUE = {
    *PATH_OPTIONS,
    *_LONG_NAMES.values(),
    *(
        "-MQ",
        "-Xclang",
        "-Xptxas",
        "-Xcudafe",
        "-Xlinker",
        "-Xnvlink",
        "-Xfatbin",
        "-Xpreprocessor",
        "-target",
    ),
    *("--ptxas-options", "--linker-options", "-diag-suppress", "--diag-suppress", "--default-stream"),
}
_NVCC_LISTS = ("-I", "-isystem", "-include", "-D", "-U", "-optf")
_MAX_NESTING = 16
_SHELL_SYNTAX = re.compile(r"""[$`"'\\;&|<>()*?#~{}\n]""")
_QUOTED = ("-include", "-ccbin")  # nvcc puts their values in double quotes.
_QUOTED_SYNTAX = re.compile(r'[$`"\\\n]')

Option = tuple[str, str | None]
"""A flag under its short name, and its value if it takes one."""


def read_options(
    words: Sequence[str], directory: Path, *, nvcc: bool, opened: list[Path] | None = None, _depth: int = 0
) -> list[Option]:
    """Pair flags with their values, read response files, and make paths absolute against `directory`.

    Each response file is added to `opened`.
    """

    def inside(file: str, *, nvcc: bool) -> list[Option]:
        if opened is not None:
            opened.append(directory / file)
        listed = _response_file(directory / file, _depth)
        return read_options(listed, directory, nvcc=nvcc, opened=opened, _depth=_depth + 1)

    options: list[Option] = []
    for name, value in _pairs(words):
        if value is None:
            if name.startswith("@"):
                options += inside(name[1:], nvcc=nvcc)
            else:
                options.append((name, None))
            continue
        for item in _split_list(value) if nvcc and name in _NVCC_LISTS else [value]:
            if name == "-optf":
                options += inside(item, nvcc=nvcc)
            elif name == "-Xcompiler" and "@" in item:
                host = read_options(_host_words(item), directory, nvcc=False, opened=opened, _depth=_depth)
                options += map(through_nvcc, host)
            elif name in FORCING_OPTIONS and not (directory / item).exists():
                options.append((name, item))  # The compiler will look along the include path.
            elif name in PATH_OPTIONS:
                options.append((name, os.path.abspath(directory / item)))
            else:
                options.append((name, item))
    return options


def host_options(options: Iterable[Option], directory: Path) -> list[Option]:
    """What nvcc hands to its host compiler out of these options."""
    passed: list[Option] = []
    for name, value in options:
        if name == "-Xcompiler":
            passed += read_options(_host_words(value or ""), directory, nvcc=False)
        elif name in (*PATH_OPTIONS, "-D", "-U", "-std") or re.fullmatch(
            r"-O\d|-m(?!axr|in).*|-f(?!tz|mad|atbin|orward).*", name
        ):
            passed.append((name, value))
    return passed


def through_nvcc(option: Option) -> Option:
    """The option by which nvcc hands this one to its host compiler."""
    return "-Xcompiler", ",".join(shlex.quote(word).replace(",", "\\,") for word in spell([option]))


def without(options: Iterable[Option], unwanted: Callable[[Option], object], directory: Path) -> list[Option]:
    """`options` less the unwanted ones, wherever they are: by themselves, or among those of -Xcompiler."""
    kept: list[Option] = []
    for option in options:
        inside = host_options([option], directory) if option[0] == "-Xcompiler" else []
        if any(map(unwanted, inside)):
            kept += [through_nvcc(each) for each in inside if not unwanted(each)]
        elif not unwanted(option):
            kept.append(option)
    return kept


def header_search(words: Sequence[str], directory: Path) -> tuple[list[str], list[str]]:
    """The folders in which these flags make a compiler look for headers, and the headers that they force."""
    options = host_options(read_options(words, directory, nvcc=True), directory)
    folders = [value for name, value in options if value and name in SEARCH_OPTIONS]
    for name in ("CPATH", "CPLUS_INCLUDE_PATH"):
        folders += [os.path.join(directory, each) for each in os.environ.get(name, "").split(":") if each]
    return folders, [value for name, value in options if value and name in FORCING_OPTIONS]


def spell(options: Iterable[Option], *, nvcc: bool = False) -> list[str]:
    """Options as the words of a command line."""
    words: list[str] = []
    for name, value in options:
        if value is None:
            words.append(name)
            continue
        if nvcc and name == "-D":
            value = _escape_commas(value)
        if name in ("-I", "-D", "-U"):
            words.append(name + value)
        elif name in ("-std", "--sysroot", "-arch", "-code", "-gencode", "-rdc", "-Xcompiler"):
            words.append(f"{name}={value}")
        else:
            words += [name, value]
    return words


def keep_from_shell(words: Sequence[str], directory: Path) -> tuple[list[str], str]:
    """nvcc's flags, and the text of a response file for its host compiler.

    nvcc pastes flags into commands that it gives to a shell. If one holds anything that a shell would act on,
    macros, include folders and host flags go by the file instead, all of them so that their order holds.
    """
    if not any(_SHELL_SYNTAX.search(word) or word.startswith(("-optf", "--options-file")) for word in words):
        return list(words), ""
    kept: list[Option] = []
    moved: list[Option] = []
    for option in read_options(words, directory, nvcc=True):
        name, value = option
        if name in ("-D", "-U", "-I", "-isystem", "-Xcompiler"):
            moved += host_options([option], directory)
        elif (
            _QUOTED_SYNTAX.search(value or "")
            if name in _QUOTED
            else _SHELL_SYNTAX.search(name + (value or ""))
        ):
            raise ToolchainError(
                f"nvcc would hand {' '.join(spell([option]))!r} to a shell. Write it in plain characters."
            )
        else:
            kept.append(option)
    response = "".join(re.sub(r"[\s\\'\"]", r"\\\g<0>", word) + "\n" for word in spell(moved))
    return spell(kept, nvcc=True), response


def split_command(text: str, source: object) -> list[str]:
    """Split as a shell would, without running one."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise ToolchainError(f"{source}: cannot split {text[:80]!r} into flags: {error}.") from None


def _pairs(words: Sequence[str]) -> Iterator[Option]:
    rest = iter(words)
    for word in rest:
        head, equals, tail = word.partition("=")
        name = _LONG_NAMES.get(head, head)
        if re.match(r"-Wp,-[DUI]", word):
            yield from _pairs(word.split(",")[1:])
        elif name in _WITH_VALUE:
            yield name, tail if equals else next(rest, "")
        elif glued := next((prefix for prefix in _GLUED if word.startswith(prefix)), None):
            yield glued, word.removeprefix(glued)
        else:
            yield word, None


def _split_list(value: str) -> list[str]:
    """nvcc splits a value at each comma that is neither escaped nor inside double quotes."""
    return [item.replace("\\,", ",") for item in re.findall(r'(?:\\,|"[^"]*"|[^,])+', value)]


def _host_words(value: str) -> list[str]:
    return [word for item in _split_list(value) for word in split_command(item, "-Xcompiler")]


def _escape_commas(value: str) -> str:
    return re.sub(r'"[^"]*"|,', lambda match: "\\," if match[0] == "," else match[0], value)


def _response_file(path: Path, depth: int) -> list[str]:
    if depth == _MAX_NESTING:
        raise ToolchainError(f"The response file {path} includes itself.")
    try:
        text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise ToolchainError(
            f"Cannot read the response file {path}: {error.strerror}. Configure the build again."
        ) from None
    return split_command(text, path)
