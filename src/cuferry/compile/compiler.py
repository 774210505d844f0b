"""One compile by any of the compilers: source text in, the bytes of the output out."""

from __future__ import annotations

import codecs
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..errors import ToolchainError
from . import discovery, includes, nvrtc, process
from .cache import Built, cached
from .discovery import Tool
from .flags import SEARCH_OPTIONS, header_search, keep_from_shell

Target = Literal["object", "library", "cubin", "ptx", "preprocessed"]

_TARGET_FLAGS = {
    "object": ["-c"],
    "library": ["-shared", "-fPIC"],
    "cubin": ["-cubin"],
    "ptx": ["-ptx"],
    "preprocessed": ["-E"],
}
_SYSTEM_FOLDERS = ("/usr/local/include", "/usr/include")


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
                raise process.failure(self.tool.name, self.name, log.strip())
            read = _prerequisites(rule.read_bytes()) if rule.exists() else None
            output = Output(out.read_bytes(), log)
        # nvcc also lists the names in #line directives, which need not be files.
        paths = (os.path.join(self.folder, file) for file in read or () if not file.startswith(scratch))
        files = [path for path in paths if not nvcc or os.path.isfile(path)]
        return self._with_lookups(output, files, certain=read is not None)

    def _run_nvrtc(self) -> Built[Output]:
        toolkit = [str(folder) for folder in discovery.cuda_includes(self.tool)]
        # NVRTC has no working folder of its own, so it is given absolute paths.
        own, forced = header_search(self.flags, Path(self.folder))
        search = [self.folder, *own, *toolkit]
        source = self._bytes()
        here = os.path.join(self.folder, os.path.dirname(self.name))
        leaves = tuple(f"{folder}/" for folder in toolkit)
        found = includes.reach(
            [([*forced, *includes.included(source)], here)], search, lambda file: not file.startswith(leaves)
        )
        marked = _without_marks(file for file in found.files if not file.startswith(leaves))
        search += map(os.path.dirname, marked)
        options = [*_without_search(self.flags), *(f"-I{folder}" for folder in search)]
        # All names of such a file lead to one text, so that `#pragma once` holds.
        headers = {
            os.fsencode(name): b'#include "%s"\n' % os.fsencode(place)
            for name, file in found.first.items()
            if marked and (place := includes.placed(file)) in marked
        } | {os.fsencode(file): text for file, text in marked.items()}

        def compile() -> Output:
            ptx = self.target == "ptx"
            return Output(
                *nvrtc.compile_program(source, self.name, options, self.expressions, headers, ptx=ptx)
            )

        output = process.call("NVRTC", compile, timeout=self.timeout)
        return self._with_lookups(output, found.files, certain=found.complete)

    def _bytes(self) -> bytes:
        return self.source.removeprefix("\ufeff").encode(errors="surrogateescape")

    def _with_lookups(self, output: Output, files: list[str], *, certain: bool) -> Built[Output]:
        """Adds where the compiler may have looked for a header, and the names that it may have looked for."""
        folders, sought = header_search(self.flags, Path(self.folder))
        texts = [(os.fsencode("\n".join(self.flags)) + b"\n" + self._bytes(), False)]
        texts += [(includes.read(file), includes.is_installed(file)) for file in files]
        for text, installed in texts:
            tested = includes.tested(text)
            sought += tested if installed else tested + includes.included(text)
            certain &= installed or all(tested)
        beside = [os.path.dirname(file) for file in files if not includes.is_installed(file)]
        search = [self.folder, *folders, *beside, *_SYSTEM_FOLDERS]
        return Built(
            output, files, list(dict.fromkeys(search)), list(filter(None, dict.fromkeys(sought))), certain
        )


def c_string(text: str) -> str:
    """`text` as a C string literal."""
    plain = re.compile(rb'[^ -~]|["\\?]').sub(lambda match: b"\\%03o" % match[0][0], os.fsencode(text))
    return f'"{plain.decode()}"'


def _without_marks(files: Iterable[str]) -> dict[str, bytes]:
    """The text, less its byte order mark, of each file that has one. NVRTC rejects the mark."""
    texts = ((file, includes.read(file)) for file in files)
    mark = codecs.BOM_UTF8
    return {includes.placed(file): text.removeprefix(mark) for file, text in texts if text.startswith(mark)}


def _without_search(flags: Sequence[str]) -> Iterator[str]:
    words = iter(flags)
    for flag in words:
        if flag in SEARCH_OPTIONS:
            next(words, "")
        elif not flag.startswith(SEARCH_OPTIONS):
            yield flag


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
