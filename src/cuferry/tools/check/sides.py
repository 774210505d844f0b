"""Which compilers to ask about a file, and with which flags."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cuferry.compile import discovery, process
from cuferry.compile.compile_commands import Command, Database
from cuferry.compile.compiler import Job
from cuferry.compile.discovery import Tool
from cuferry.compile.flags import Option, host_options, read_options, spell, through_nvcc, without
from cuferry.errors import ToolchainError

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
    found_flags: Sequence[str] = ()
    """For the include folders that no flag of the user's names."""
    headers: Sequence[str] = ()
    """Those whose structs are asked of a source. The host sources that include them take part."""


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
    build: str = ""
    """The source file whose flags these are, where the party has several sets."""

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
        options = without(self.options, remove.__contains__, Path(self.folder))
        if self.tool.kind == "nvcc":
            add = _for_nvcc(add)
        elif self.tool.kind == "nvrtc":
            add = [option for option in add if option[0] in _PREPROCESSOR]
        return replace(self, options=(*options, *add))

    def _spelled(self, options: Iterable[Option]) -> tuple[str, ...]:
        return tuple(spell(options, nvcc=self.tool.kind == "nvcc"))


@dataclass(frozen=True)
class Plan:
    """`hosts` is empty if no plain C++ compiler builds the file.

    Each has a stand-in, which takes its place for CUDA source, unless nvcc's own host pass will do.
    """

    hosts: tuple[tuple[Side, Side | None], ...]
    others: tuple[Side, ...]
    is_from_build: bool = False

    @property
    def sides(self) -> list[Side]:
        return [*(side for both in self.hosts for side in both if side), *self.others]


def plan(file: str, settings: Settings) -> Plan:
    database = settings.database
    reading = database.reading(file) if database else []
    hosts_too = (c for header in settings.headers if database for c in database.reading(header))
    reading += [c for c in dict.fromkeys(hosts_too) if not c.is_cuda and c not in reading]

    def commands(cuda: bool) -> dict[str, Command | None]:
        """The build's commands for one party, under names that tell them apart."""
        found = [command for command in reading if command.is_cuda == cuda]
        found = found or (database.nearest(file, cuda=cuda) if database else [])
        if len(found) < 2:
            return {"": found[0] if found else None}
        names = [command.file.name for command in found]
        return {
            name + (f" #{names[: at + 1].count(name)}" if names.count(name) > 1 else ""): command
            for at, (name, command) in enumerate(zip(names, found, strict=True))
        }

    others = [side for name, each in commands(True).items() for side in _device_sides(name, each, settings)]
    hosts = commands(False)
    is_from_build = bool(reading) and any(commands(True).values())
    # A build compiles a .cu file with nvcc alone, so only flags given for it make a second host side.
    nvcc_alone = file.endswith(".cu") or (database is not None and not any(hosts.values()))
    asked_for = settings.host_flags or settings.host_compiler or any(c in reading for c in hosts.values())
    if nvcc_alone and not asked_for and settings.with_nvcc:
        return Plan((), tuple(others), is_from_build)
    pairs = []
    for name, command in hosts.items():
        host = _host_side(name, command, settings, others[0].tool)
        has_own_flags = settings.host_flags or (command in reading and host.options)
        pairs.append((host, _stand_in(host, others[0]) if has_own_flags and settings.with_nvcc else None))
    return Plan(tuple(pairs), tuple(others), is_from_build)


def _device_sides(build: str, command: Command | None, settings: Settings) -> Iterator[Side]:
    """nvcc's host pass, and then each device compiler for each architecture."""
    if settings.database and command is None and not settings.device_flags:
        raise ToolchainError(
            f"{settings.database.path} has no command that compiles CUDA. Add --device-flags."
        )
    if command and not command.is_nvcc and not settings.nvcc:
        raise ToolchainError(f"The build compiles CUDA with {command.compiler}, and only nvcc can be asked.")
    given = _options(command.flags if command else (), settings.device_flags, nvcc=True)
    options = [option for option in given if option[0] not in _ARCHITECTURE]
    folder = _folder(command)

    def passes(name: str, side: Side, architectures: Sequence[str]) -> Iterator[Side]:
        for each in architectures or [""]:
            label = _label(name, build, each if len(architectures) > 1 else "")
            yield replace(side, label=label, options=(*side.options, *[("-arch", each)] * bool(each)))

    if settings.with_nvcc:
        nvcc = _tool("nvcc", settings.nvcc, command.compiler if command else None)
        side = Side("", nvcc, "device", tuple(options), folder, _library_folders(settings), build=build)
        architectures = _architectures(given, nvcc)
        yield from passes("nvcc host pass", side, architectures[:1])
        yield from passes("nvcc device pass", replace(side, on_gpu=True), architectures)
    if settings.with_nvrtc:
        nvrtc, headers = discovery.nvrtc(), discovery.include_dir()
        kept = [option for option in host_options(options, Path(folder)) if option[0] in _PREPROCESSOR]
        added = ("-default-device", None), ("-I", str(headers)), ("-I", str(headers / "cuferry" / "nvrtc"))
        found = [("-I", each) for _, each in _found_folders(settings)]
        side = Side("", nvrtc, "device", tuple(kept), folder, (*found, *added), True, build)
        wanted = _architectures(given, nvrtc) or ["sm_75"]
        known = [each for each in wanted if int(each[3:].rstrip("af")) in nvrtc.architectures]
        yield from passes("NVRTC", side, known or wanted[-1:])


def _host_side(build: str, command: Command | None, settings: Settings, device: Tool) -> Side:
    options = _options(command.host_flags if command else (), settings.host_flags, nvcc=False)
    compiler = _tool("host", settings.host_compiler, command.host_compiler if command else None)
    toolkit = [("-idirafter", str(path)) for path in discovery.cuda_includes(device)]
    added = tuple(
        option for option in (*_library_folders(settings), *toolkit) if ("-I", option[1]) not in options
    )
    label = _label(compiler.name, build)
    return Side(label, compiler, "host", tuple(options), _folder(command), added, build=build)


def _stand_in(host: Side, host_pass: Side) -> Side:
    needed = [option for option in host_pass.options if option[0] not in ("-D", "-U", "-Xcompiler")]
    label = _label("nvcc host pass with the host flags", host.build)
    options = (*needed, *_for_nvcc(host.options))
    return replace(host_pass, label=label, party="host", options=options, build=host.build)


def _label(name: str, *details: str) -> str:
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name


def _folder(command: Command | None) -> str:
    return str(command.directory if command and command.directory.is_dir() else Path.cwd())


def _tool(kind: Literal["host", "nvcc"], chosen: str | None, built_with: str | None) -> Tool:
    if chosen:
        return discovery.named_compiler(kind, chosen, "from the command line")
    if built_with:
        return discovery.named_compiler(kind, built_with, "from compile_commands.json")
    return discovery.host_compiler() if kind == "host" else discovery.nvcc()


def _options(built: Sequence[str], given: Sequence[str], *, nvcc: bool) -> list[Option]:
    options = read_options([*built, *given], Path.cwd(), nvcc=nvcc)
    options = [
        ("-rdc", "true") if name in ("-dc", "--device-c") else (name, value) for name, value in options
    ]
    return [option for option in options if not _ABOUT_OUTPUT.fullmatch(option[0])]


def _architectures(options: Iterable[Option], tool: Tool) -> list[str]:
    """All that are built for, oldest first, since `__CUDA_ARCH__` could change a struct for any one."""
    values = [value or "" for name, value in options if name in _ARCHITECTURE[:2]]
    matches = (re.search(r"(?:^|arch=)\W*(?:sm|compute|lto)_(\d+)([af]?)", value) for value in values)
    named = [match.groups() for match in matches if match]
    numbers = _native(tool) if "native" in values else []
    if "all" in values or ("native" in values and not numbers):
        numbers = tool.architectures
    elif "all-major" in values:
        numbers += [each for at, each in enumerate(tool.architectures) if at == 0 or each % 10 == 0]
    found = {(int(number), tail) for number, tail in named} | {(number, "") for number in numbers}
    return [f"sm_{number}{tail}" for number, tail in sorted(found)]


def _native(tool: Tool) -> list[int]:
    """The architectures of this machine's GPUs. Where nvcc sees none, the build may be for any."""
    if tool.kind != "nvcc":
        return []
    plan = process.run([*tool.command, "--dryrun", "-arch=native", "-c", "-x", "cu", os.devnull]).stderr
    guessed = "Cannot find valid GPU" in plan
    return [] if guessed else [int(number) for number in re.findall(r"-arch compute_(\d+)", plan)]


def _library_folders(settings: Settings) -> tuple[Option, ...]:
    """Searched after the user's own folders."""
    folders = [discovery.include_dir()]
    if eigen := discovery.eigen_include():
        folders.append(eigen.path)
    return *_found_folders(settings), *(("-isystem", str(folder)) for folder in folders)


def _found_folders(settings: Settings) -> list[Option]:
    # Only the host's compiler has -idirafter.
    options = read_options(settings.found_flags, Path.cwd(), nvcc=False)
    return [("-I" if name == "-I" else "-isystem", folder) for name, folder in options]


def _for_nvcc(options: Iterable[Option]) -> list[Option]:
    # nvcc has no name for the GNU dialects, which are what it gives its host compiler.
    plain = (
        ("-std", value.replace("gnu", "c")) if name == "-std" and value else (name, value)
        for name, value in options
    )
    return [option if option[0] in _PREPROCESSOR else through_nvcc(option) for option in plain]
