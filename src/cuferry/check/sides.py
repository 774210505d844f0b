"""Which compilers to ask about a file, and with which flags."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..errors import ToolchainError
from ..toolchain import discovery
from ..toolchain.compile_commands import Command, Database
from ..toolchain.compiler import Job
from ..toolchain.discovery import Tool
from ..toolchain.flags import Option, host_options, read_options, spell

WRAPPER = "cuferry-check.cu"

Party = Literal["host", "device"]

_ABOUT_OUTPUT = re.compile(
    r"-[coxSE]|-M.*|-ptx|-cubin|-fatbin|-cuda|--?(compile|run|keep|save-temps.*|shared|dw|device-w)|-fsyntax-only"
)
_ARCHITECTURE = ("-arch", "-gencode", "-code")
_PREPROCESSOR = ("-I", "-isystem", "-include", "-D", "-U", "-std")


@dataclass(frozen=True)
class Settings:
    """What the user chose. With a `database`, the flags here come after the build's."""

    host_flags: Sequence[str] = ()
    device_flags: Sequence[str] = ()
    database: Database | None = None
    host_compiler: str | None = None
    nvcc: str | None = None
    with_nvcc: bool = True
    with_nvrtc: bool = False


@dataclass(frozen=True)
class Side:
    """One compiler pass. `options` are those of the user's `party` of flags, and `added` are cuferry's."""

    label: str
    tool: Tool
    party: Party
    options: tuple[Option, ...]
    folder: str
    added: tuple[Option, ...] = ()
    on_gpu: bool = False

    @property
    def flags(self) -> tuple[str, ...]:
        return self._spelled(self.options)

    @property
    def preprocessor_options(self) -> list[Option]:
        """The options as the preprocessor sees them, those inside -Xcompiler too."""
        if self.tool.kind == "nvcc":
            return host_options(self.options, Path(self.folder))
        return list(self.options)

    def job(self, file: str) -> Job:
        flags = self._spelled((*self.options, *self.added))
        target: Literal["cubin", "object"] = "cubin" if self.on_gpu else "object"
        source = f'#include "{file}"\n'
        if self.tool.kind == "nvcc" and not self.on_gpu:
            source = f"#ifndef __CUDA_ARCH__\n{source}#endif\n"  # nvcc runs its device pass regardless.
        return Job(self.tool, source, target, flags, WRAPPER, self.folder)

    def changed(self, add: Iterable[Option], remove: Sequence[Option]) -> Side:
        """This side with other options, given as its host compiler would take them."""
        options = [option for option in self.options if option not in remove]
        if self.tool.kind == "nvcc":
            options = [kept for option in options for kept in _without(option, remove, Path(self.folder))]
            add = _for_nvcc(add)
        elif self.tool.kind == "nvrtc":
            add = [option for option in add if option[0] in _PREPROCESSOR]
        return replace(self, options=(*options, *add))

    def _spelled(self, options: Iterable[Option]) -> tuple[str, ...]:
        return tuple(spell(options, nvcc=self.tool.kind == "nvcc"))


@dataclass(frozen=True)
class Plan:
    """`host` is None if no plain C++ compiler builds the file. `stand_in` takes its place for CUDA source."""

    host: Side | None
    stand_in: Side | None
    others: tuple[Side, ...]


def plan(file: str, settings: Settings) -> Plan:
    database, here = settings.database, Path.cwd()
    host_command = database.host(file) if database else None
    device_command = database.device(file) if database else None
    if database and device_command is None and not settings.device_flags:
        raise ToolchainError(f"{database.path} has no command that compiles CUDA. Add --device-flags.")
    if device_command and not device_command.is_nvcc and not settings.nvcc:
        raise ToolchainError(
            f"The build compiles CUDA with {device_command.compiler}, and only nvcc can be asked."
        )

    host_flags = _options(host_command.flags if host_command else (), settings.host_flags, nvcc=False)
    device_flags = _options(device_command.flags if device_command else (), settings.device_flags, nvcc=True)
    folder = str(device_command.directory if device_command and device_command.directory.is_dir() else here)
    architectures = _architectures(device_flags)
    device_flags = [option for option in device_flags if option[0] not in _ARCHITECTURE]
    libraries = _library_folders()

    others: list[Side] = []
    stand_in = None
    if settings.with_nvcc:
        nvcc = _tool("nvcc", settings.nvcc, device_command)
        first = _with_architecture(device_flags, architectures[0])
        others.append(Side("nvcc host pass", nvcc, "device", first, folder, libraries))
        for each in architectures:
            label = "nvcc device pass" + (f" ({each})" if len(architectures) > 1 else "")
            others.append(
                Side(label, nvcc, "device", _with_architecture(device_flags, each), folder, libraries, True)
            )
        needed = [option for option in first if option[0] not in ("-D", "-U", "-Xcompiler")]
        options = (*needed, *_for_nvcc(host_flags))
        stand_in = Side("nvcc host pass with the host flags", nvcc, "host", options, folder, libraries)
    if settings.with_nvrtc:
        others.append(_nvrtc_side(device_flags, architectures[-1], folder))

    # A build compiles a .cu file with nvcc alone, so only flags given for it make a second host side.
    chosen = bool(settings.host_flags or settings.host_compiler)
    nvcc_alone = file.endswith(".cu") or (database is not None and host_command is None)
    if nvcc_alone and not chosen and settings.with_nvcc:
        return Plan(None, None, tuple(others))
    compiler = _tool("host", settings.host_compiler, host_command)
    toolkit = [("-idirafter", str(path)) for path in discovery.cuda_includes(others[0].tool)]
    added = tuple(option for option in (*libraries, *toolkit) if ("-I", option[1]) not in host_flags)
    folder = str(host_command.directory if host_command and host_command.directory.is_dir() else here)
    host = Side(compiler.name, compiler, "host", tuple(host_flags), folder, added)
    return Plan(host, stand_in if settings.host_flags else None, tuple(others))


def _tool(kind: Literal["host", "nvcc"], chosen: str | None, built_with: Command | None) -> Tool:
    if chosen:
        return discovery.named_compiler(kind, chosen, "from the command line")
    if built_with:
        return discovery.named_compiler(kind, built_with.compiler, "from compile_commands.json")
    return discovery.host_compiler() if kind == "host" else discovery.nvcc()


def _options(built: Sequence[str], given: Sequence[str], *, nvcc: bool) -> list[Option]:
    options = read_options([*built, *given], Path.cwd(), nvcc=nvcc)
    options = [
        ("-rdc", "true") if name in ("-dc", "--device-c") else (name, value) for name, value in options
    ]
    return [option for option in options if not _ABOUT_OUTPUT.fullmatch(option[0])]


def _architectures(options: Iterable[Option]) -> list[str | None]:
    """The oldest and the newest that are built for, between which `__CUDA_ARCH__` could change a struct."""
    values = " ".join(value or "" for name, value in options if name in _ARCHITECTURE[:2])
    found = sorted(
        {(int(n), tail) for n, tail in re.findall(r"(?<![\w,\[=]code=)(?:sm|compute)_(\d+)([af]?)", values)}
    )
    return list(dict.fromkeys(f"sm_{n}{tail}" for n, tail in (found[0], found[-1]))) if found else [None]


def _with_architecture(options: Iterable[Option], architecture: str | None) -> tuple[Option, ...]:
    return (*options, ("-arch", architecture)) if architecture else tuple(options)


def _library_folders() -> tuple[Option, ...]:
    """Searched after the user's own folders."""
    folders = [discovery.include_dir()]
    if eigen := discovery.eigen_include():
        folders.append(eigen.path)
    return tuple(("-isystem", str(folder)) for folder in folders)


def _nvrtc_side(device_flags: Sequence[Option], architecture: str | None, folder: str) -> Side:
    options = [option for option in host_options(device_flags, Path(folder)) if option[0] in _PREPROCESSOR]
    headers = discovery.include_dir()
    added = (
        ("-default-device", None),
        ("-I", str(headers)),
        ("-I", os.path.join(headers, "cuferry", "nvrtc")),
    )
    chosen = _with_architecture(options, architecture or "sm_75")
    return Side("NVRTC", discovery.nvrtc(), "device", chosen, folder, added, True)


def _for_nvcc(options: Iterable[Option]) -> list[Option]:
    return [
        option if option[0] in _PREPROCESSOR else ("-Xcompiler", ",".join(spell([option])))
        for option in options
    ]


def _without(option: Option, remove: Sequence[Option], folder: Path) -> list[Option]:
    inside = host_options([option], folder)
    if option[0] != "-Xcompiler" or not set(inside) & set(remove):
        return [option]
    return _for_nvcc(each for each in inside if each not in remove)
