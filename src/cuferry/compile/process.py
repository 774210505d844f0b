"""Run a compiler: no shell, no input, and a time limit that also ends its children."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..errors import CompileError, ToolchainError

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_TIME_LIMIT = 300.0

_running: set[int] = set()  # Process groups.


class CompilerError(CompileError):
    """`diagnostics` are the compiler's own words."""

    diagnostics = ""


def failure(compiler: str, name: str, log: str) -> CompilerError:
    error = CompilerError(f"{compiler} could not compile {name}:\n{log}")
    error.diagnostics = log
    return error


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str


def time_limit() -> float:
    """Seconds that one compile may take: $CUFERRY_COMPILE_TIMEOUT, or five minutes."""
    text = os.environ.get("CUFERRY_COMPILE_TIMEOUT")
    if not text:
        return DEFAULT_TIME_LIMIT
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1e6:
            return float(text)
    raise ToolchainError(f"CUFERRY_COMPILE_TIMEOUT is {text!r}. Set it to a positive number of seconds.")


def run(
    command: Sequence[str | os.PathLike[str]],
    *,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Finished:
    """Run `command` to its end. `env` is added to this process's environment."""
    limit = time_limit() if timeout is None else timeout
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise ToolchainError(f"Could not start {os.fspath(command[0])}: {error}") from None
    _running.add(process.pid)
    with process:
        try:
            stdout, stderr = process.communicate(timeout=limit)
        except BaseException as error:
            _end_group(process.pid)
            if isinstance(error, subprocess.TimeoutExpired):
                raise _too_long(f"{Path(command[0]).name} was stopped", limit) from None
            raise
        finally:
            _running.discard(process.pid)
    return Finished(process.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def call(name: str, compile: Callable[[], R], *, timeout: float | None = None) -> R:
    """Run a compiler that is a library. It cannot be ended, so past the limit it is left to its thread."""
    limit = time_limit() if timeout is None else timeout
    result: Future[R] = Future()

    def work() -> None:
        try:
            result.set_result(compile())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=work, name=f"cuferry {name}", daemon=True).start()
    if not wait([result], limit).done:
        raise _too_long(f"{name} had not finished", limit)
    return result.result()


def side_by_side(work: Callable[[T], R], items: Sequence[T], workers: int | None = None) -> list[R]:
    """`work` on each item, in threads. On Ctrl-C every compiler that this process runs is ended."""
    with ThreadPoolExecutor(workers or max(len(items), 1)) as pool:
        futures = [pool.submit(work, item) for item in items]
        try:
            wait(futures)
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            while not all(future.done() for future in futures):
                for group in list(_running):  # They have their own sessions, which Ctrl-C does not reach.
                    _end_group(group)
                time.sleep(0.01)
            raise
    return [future.result() for future in futures]


def _too_long(what: str, limit: float) -> ToolchainError:
    advice = "If it needs longer, raise CUFERRY_COMPILE_TIMEOUT (seconds)."
    return ToolchainError(f"{what} after {limit:g} s. {advice}")


def _end_group(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
