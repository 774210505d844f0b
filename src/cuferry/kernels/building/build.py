"""From a module's source to a program for one back end, through the cache.

`arch` is a GPU's, such as "sm_90", or None for the CPU back end. Building needs no GPU.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from cuferry.compile import discovery
from cuferry.compile.cache import Built, cached, cached_with_files, merged
from cuferry.compile.compiler import Job
from cuferry.compile.discovery import Tool
from cuferry.errors import CompileError, ToolchainError
from cuferry.reflect.program import MAX_PARAMETER_BYTES, Program
from cuferry.types import column_rows
from cuferry.types.tree import Struct, Type

from . import build_cpu, build_cuda, generated_counts
from .source import Source

T = TypeVar("T")

_NEEDS_NVCC = re.compile(
    r"(?:cannot|could not) open source file|host functions? (?:are|is) not allowed|"
    r"host variables are not allowed|unrecognized option|invalid value for --"
)
_MISSING_EIGEN = re.compile(r"Eigen/\w+(?:: No such file|. file not found|\" \(no directories)")
_REDEFINED = re.compile(r"redefinition of|has already been (?:defined|declared)|invalid redeclaration")


def build(source: Source, arch: str | None, expressions: tuple[str, ...] = ()) -> Program:
    """`expressions` are the addresses of kernels, as in `&k<float>`, which may have to be instantiated."""
    try:
        if arch is None or source.compiler != "auto":
            return _cached(source, _tool(source, arch), arch, expressions).value
        return _with_either(source, arch, expressions)
    except CompileError as error:
        raise CompileError(_explained(str(error), source, arch)) from None


def describe_type(source: Source, arch: str | None, name: str) -> Type | str:
    """The type that the source calls `name`, or the compiler's reason why there is none."""

    def ask(source: Source) -> Built[Type | str]:
        from .signatures import describe_name

        return describe_name(_job(source, tool, arch), name)

    tool = _tool(source, arch)
    return cached(("type", _key(source, tool, arch), name), lambda: _with_rows(source, tool, arch, (), ask))


def _tool(source: Source, arch: str | None) -> Tool:
    if arch is None:
        return discovery.host_compiler()
    return discovery.nvcc() if source.compiler == "nvcc" else _nvrtc()


def _nvrtc() -> Tool:
    """Before 12.8, its debug information loses some members, and fails on functions that macros define."""
    tool = discovery.nvrtc()
    if tuple(map(int, tool.version.split("."))) < (12, 8):
        raise ToolchainError(
            f"A Module needs nvcc, or NVRTC 12.8 or later, and {tool.path} is {tool.version}. "
            'Run `pip install "nvidia-cuda-nvrtc-cu12>=12.8"`, which suits any driver for CUDA 12.'
        )
    return tool


def _job(source: Source, tool: Tool, arch: str | None) -> Job:
    return build_cpu.job_for(source, tool) if arch is None else build_cuda.job_for(source, tool, arch)


def _key(source: Source, tool: Tool, arch: str | None) -> tuple[object, ...]:
    eigen = discovery.eigen_include() if tool.kind != "nvrtc" else None
    return source, tool.identity, arch, str(discovery.include_dir()), eigen and eigen.path


def _with_either(source: Source, arch: str, expressions: tuple[str, ...]) -> Program:
    """NVRTC's program, else nvcc's. The cache remembers which it was, so that neither starts again."""
    fallen_back: list[Program] = []

    def by_nvcc() -> Built[Program]:
        return _cached(source, discovery.nvcc(), arch, expressions)

    def attempt() -> Built[Program | None]:
        try:
            built = _compile(source, nvrtc, arch, expressions)
        except CompileError as error:
            built = _instead(error, by_nvcc)
            fallen_back.append(built.value)
            return merged(None, built)
        return merged(built.value, built)

    try:
        nvrtc = _nvrtc()
    except ToolchainError as missing:
        try:
            discovery.nvcc()
        except ToolchainError:
            raise missing from None
        return by_nvcc().value
    program = cached(("either", _key(source, nvrtc, arch), expressions), attempt)
    return program or (fallen_back[0] if fallen_back else by_nvcc().value)


def _instead(rejection: CompileError, by_nvcc: Callable[[], Built[Program]]) -> Built[Program]:
    """Where both compilers fail, the message is NVRTC's, unless it only says what NVRTC lacks."""
    try:
        return by_nvcc()
    except (CompileError, ToolchainError) as error:
        if not _NEEDS_NVCC.search(str(rejection)):
            raise rejection from None
        if isinstance(error, ToolchainError):
            raise ToolchainError(f"This source needs nvcc. {error}\n{rejection}") from None
        raise


def _cached(source: Source, tool: Tool, arch: str | None, expressions: tuple[str, ...]) -> Built[Program]:
    key = "program", _key(source, tool, arch), expressions
    return cached_with_files(key, lambda: _compile(source, tool, arch, expressions))


def _compile(source: Source, tool: Tool, arch: str | None, expressions: tuple[str, ...]) -> Built[Program]:
    built = _with_rows(source, tool, arch, expressions, lambda source: _run(source, tool, arch, expressions))
    # Only a module's first build is asked for counts, and NVRTC cannot read a generated header.
    if expressions or tool.kind == "nvrtc" or not generated_counts.may_have_counts(set(built.files)):
        return built
    probed = replace(source, macros=generated_counts.MACROS + source.macros)
    counts = _with_rows(probed, tool, arch, (), lambda each: generated_counts.counts(_job(each, tool, arch)))
    return merged(replace(built.value, counts=counts.value), built, counts)


def _with_rows(
    source: Source, tool: Tool, arch: str | None, expressions: tuple[str, ...], action: Callable[[Source], T]
) -> T:
    """Does `action`, after writing the rows of `cuferry::columns` for the source's own structs if it must."""
    try:
        return action(source)
    except CompileError as error:
        if not re.search(
            r"incomplete.*column_row|column_row.*incomplete|undefined template .*column_row", str(error)
        ):
            raise
        draft = _run(
            replace(source, prelude=source.prelude + column_rows.DRAFT), tool, arch, expressions
        ).value
    views = [type for type in draft.types() if str(type).startswith(f"cuferry::{column_rows.DRAFT_NAME}<")]
    rows = [row for view in views for row in view.children()[0].children() if isinstance(row, Struct)]
    return action(replace(source, prelude=source.prelude + column_rows.rows_ahead_of(rows)))


def _run(source: Source, tool: Tool, arch: str | None, expressions: tuple[str, ...]) -> Built[Program]:
    from concurrent.futures import ThreadPoolExecutor

    from .signatures import describe_code, program_of

    if arch is not None:
        code = build_cuda.compile_code(source, tool, arch, expressions)
        described = describe_code(code.value)
        return merged(program_of(code.value, described.value), code, described)
    code = build_cpu.list_code(source, tool, expressions)
    with ThreadPoolExecutor(1) as pool:
        linking = pool.submit(build_cpu.link, code.value, {})
        described = describe_code(code.value)
        scoped = build_cpu.scoped_in_c(described.value.qualified)
        library = build_cpu.link(code.value, scoped) if scoped else linking.result()
    program = program_of(replace(code.value, image=library.value), described.value)
    return merged(program, code, described, library)


def _explained(log: str, source: Source, arch: str | None) -> str:
    """The diagnostics, and the fix where it lies outside the source."""
    if "parameter space overflowed" in log:
        fix = (
            f"A kernel's parameters take at most {MAX_PARAMETER_BYTES:,} bytes. "
            "Pass the large one by pointer, from cf.to_device."
        )
    elif arch and source.compiler == "nvrtc" and _NEEDS_NVCC.search(log):
        fix = 'NVRTC has no Eigen, host code or host standard library. For those, use compiler="nvcc".'
    elif _MISSING_EIGEN.search(log):
        fix = discovery.INSTALL_EIGEN
    elif _REDEFINED.search(log) and "<types>" in log:
        fix = "What `types=` names is declared for the source. Remove it from one of the two."
    else:
        return build_cpu.explain(log, source) if arch is None else log
    return f"{log}\n{fix}"
