"""One compile by any of the compilers: source text in, the bytes of the output out."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..errors import CompileError, ToolchainError
from . import discovery, process
from .cache import Built, cached
from .discovery import Tool
from .flags import keep_from_shell

Target = Literal["object", "library", "cubin", "ptx", "preprocessed"]

_TARGET_FLAGS = {
    "object": ["-c"],
    "library": ["-shared", "-fPIC"],
    "cubin": ["-cubin"],
    "ptx": ["-ptx"],
    "preprocessed": ["-E"],
}
_SEARCH_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter", "--include-path", "--system-include")
_FORCED_FLAGS = ("-include", "--pre-include")


@dataclass(frozen=True)
class Output:
    """`lowered` maps NVRTC's name expressions to linkage names."""

    data: bytes
    log: str = ""
    lowered: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """A compile. Text that is not UTF-8 travels in `source` as surrogate escapes.

    Relative paths in `flags`, and `#include "..."` in the source, start from `folder`: by default the
    current one. NVRTC and nvcc are given CUDA's include folders; nothing else is added.
    """

    tool: Tool
    source: str
    target: Target
    flags: tuple[str, ...] = ()
    name: str = "source.cu"
    folder: str = field(default_factory=os.getcwd)
    expressions: tuple[str, ...] = ()
    timeout: float | None = None

    @property
    def key(self) -> tuple[object, ...]:
        """Everything but the included files that decides the output."""
        host = _nvcc_host_identity() if self.tool.kind == "nvcc" else None
        what = self.source, self.target, self.flags, self.name, self.folder, self.expressions
        return self.tool.identity, host, what

    def output(self) -> Output:
        """The output, from the cache if it is there. Raises CompileError with the diagnostics."""
        return cached(("compile", self.key), self.run)

    def run(self) -> Built[Output]:
        """Compile without the cache, for callers that store what they derive from the output."""
        return self._run_nvrtc() if self.tool.kind == "nvrtc" else self._run_process()

    def _run_process(self) -> Built[Output]:
        nvcc = self.tool.kind == "nvcc"
        with tempfile.TemporaryDirectory(prefix="cuferry-") as scratch:
            source, out, rule = (Path(scratch, name) for name in ("source.cu", "output", "includes.d"))
            source.write_bytes(f"#line 1 {c_string(self.name)}\n".encode() + self._bytes())
            command = [*self.tool.command, *_TARGET_FLAGS[self.target]]
            # The process starts in `folder`, so "." keeps that name out of the commands that nvcc builds.
            command += ["-Xcompiler=-iquote,.", "-x", "cu"] if nvcc else ["-iquote", ".", "-x", "c++"]
            flags, response = keep_from_shell(self.flags, Path(self.folder)) if nvcc else (self.flags, "")
            if response:
                Path(scratch, "flags").write_bytes(os.fsencode(response))
                command.append(f"-Xcompiler=@{scratch}/flags")
            command += [str(source), *flags, "-MD", "-MF", str(rule), "-o", str(out)]
            finished = process.run(command, cwd=self.folder, env={"TMPDIR": scratch}, timeout=self.timeout)
            log = (finished.stderr + finished.stdout).replace(str(source), self.name)
            if finished.status < 0:
                raise ToolchainError(
                    f"{self.tool.name} was ended by signal {-finished.status}.\n{log}".strip()
                )
            if finished.status or not out.exists():
                raise CompileError(f"{self.tool.name} could not compile {self.name}:\n{log.strip()}")
            read = _prerequisites(rule.read_bytes()) if rule.exists() else None
            output = Output(out.read_bytes(), log)
        if read is None:
            return Built(output, None)
        # nvcc also lists the names in #line directives, which need not be files.
        paths = (os.path.join(self.folder, file) for file in read if not file.startswith(scratch))
        files = [path for path in paths if not nvcc or os.path.isfile(path)]
        return Built(output, files, self._search(files))

    def _run_nvrtc(self) -> Built[Output]:
        from . import nvrtc

        toolkit = [str(folder) for folder in discovery.cuda_includes(self.tool)]
        # NVRTC has no working folder of its own, so it is given absolute paths.
        own = [os.path.join(self.folder, path) for path in flag_values(self.flags, _SEARCH_FLAGS)]
        search = [self.folder, *own, *toolkit]
        source = self._bytes()
        forced = "".join(f'#include "{path}"\n' for path in flag_values(self.flags, _FORCED_FLAGS))
        here = os.path.join(self.folder, os.path.dirname(self.name))
        includes = nvrtc.Includes(os.fsencode(forced) + source, here, search, toolkit)
        search += map(os.path.dirname, includes.marked)
        options = [*without_flags(self.flags, _SEARCH_FLAGS), *(f"-I{folder}" for folder in search)]

        def compile() -> Output:
            headers, ptx = includes.headers(), self.target == "ptx"
            return Output(
                *nvrtc.compile_program(source, self.name, options, self.expressions, headers, ptx=ptx)
            )

        output = process.call("NVRTC", compile, timeout=self.timeout)
        return Built(output, includes.files, self._search(includes.files or ()))

    def _bytes(self) -> bytes:
        return self.source.removeprefix("\ufeff").encode(errors="surrogateescape")

    def _search(self, files: Sequence[str]) -> list[str]:
        named = [os.path.join(self.folder, path) for path in flag_values(self.flags, _SEARCH_FLAGS)]
        beside = [os.path.dirname(file) for file in files if not is_installed(file)]
        return list(dict.fromkeys([self.folder, *named, *beside]))


def is_installed(file: str) -> bool:
    """Whether `file` belongs to the system or to a wheel, and so not to the user's project."""
    return file.startswith(("/usr/include/", "/usr/lib", "/usr/local/", "/opt/cuda")) or "-packages/" in file


def c_string(text: str) -> str:
    """`text` as a C string literal."""
    plain = re.compile(rb'[^ -~]|["\\?]').sub(lambda match: b"\\%03o" % match[0][0], os.fsencode(text))
    return f'"{plain.decode()}"'


def flag_values(flags: Sequence[str], names: Sequence[str]) -> list[str]:
    """The values of the flags `names`, whether written `-Ivalue`, `-I value` or `-I=value`."""
    return [value for _, value in _scan(flags, names) if value is not None]


def without_flags(flags: Sequence[str], names: Sequence[str]) -> list[str]:
    """`flags` without those in `names` and their values."""
    return [flag for flag, value in _scan(flags, names) if value is None]


def _scan(flags: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    words = iter(flags)
    for flag in words:
        name = next((name for name in names if flag.startswith(name)), None)
        if name is None:
            yield flag, None
        else:
            yield flag, next(words, "") if flag == name else flag[len(name) :].removeprefix("=")


def _prerequisites(rule: bytes) -> list[str]:
    """The files that a Make rule, as compilers write it, depends on."""
    text = os.fsdecode(rule).replace("\\\n", " ").partition(": ")[2]
    words = re.findall(r"(?:\\[ #]|[^ \t\n])+", text)
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words if not word.endswith(":")]


def _nvcc_host_identity() -> object:
    """nvcc preprocesses with the gcc on the PATH."""
    try:
        return discovery.named_compiler("host", "gcc", "for nvcc").identity
    except ToolchainError:
        return None
