"""Find the compiler in a command that starts it through `env`, `ccache` or their like."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from cuferry.compile.flags import split_command

_LAUNCHER = re.compile(r"s?ccache|buildcache|distcc|icecc|env|time|timeout|nice|cmake")
_COMPILER = re.compile(r"([\w.]+-)*(nvcc|g?cc|[gc]\+\+|clang(\+\+)?)(-[\d.]+)?")
_WITH_VALUE = ("-u", "--unset", "-f", "-o", "-E")


def unwrap(words: Sequence[str], directory: Path) -> tuple[list[str], Path]:
    """The compiler's own command, with flags for the variables that were set for it, and where it runs."""
    rest = list(words)
    variables: dict[str, str] = {}
    launched = False
    while len(rest) > 1:
        word, following = rest[:2]
        name, equals, value = word.partition("=")
        if word == "cd" or (launched and name in ("-C", "--chdir")):
            directory, launched = (directory / (value or rest.pop(1))).resolve(), True
        elif launched and name in ("-S", "--split-string"):
            rest[1:1] = split_command(value or rest.pop(1), "env")
        elif launched and word in _WITH_VALUE:
            del rest[1]
        elif equals and name.isidentifier():
            variables[name] = value
        elif _LAUNCHER.fullmatch(Path(word).name) or _starts_compiler(word, following):
            launched = True
        elif not (launched and re.fullmatch(r"-.*|&&|;|[\d.]+[smh]?", word)):
            break
        del rest[0]
    return (_with_variables(rest, variables) if rest else rest), directory


def _starts_compiler(word: str, following: str) -> bool:
    """A launcher of any other name shows itself by the compiler that follows it."""
    return not _COMPILER.fullmatch(Path(word).name) and bool(_COMPILER.fullmatch(Path(following).name))


def _with_variables(words: list[str], variables: dict[str, str]) -> list[str]:
    compiler, *flags = words
    if "PATH" in variables:
        compiler = shutil.which(compiler, path=os.path.expandvars(variables["PATH"])) or compiler
    if "nvcc" in Path(compiler).name:
        before, after = (
            split_command(variables.get(name, ""), name)
            for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
        )
        host = ["-ccbin", variables["NVCC_CCBIN"]] if "NVCC_CCBIN" in variables else []
        flags = [*host, *before, *flags, *after]
    for name, flag in (("CPATH", "-I"), ("CPLUS_INCLUDE_PATH", "-isystem")):
        for folder in variables[name].split(os.pathsep) if variables.get(name) else ():
            flags += [flag, folder or "."]
    return [compiler, *flags]
