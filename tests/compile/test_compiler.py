"""Finding compilers, running them, and the cache of their output."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cuferry.compile import cache, discovery, process
from cuferry.compile.compiler import Job
from cuferry.errors import CompileError, ToolchainError


@pytest.fixture(autouse=True)
def _empty_folder_and_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUFERRY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    time.sleep(0.02)  # A file that seems to change while it is compiled is not cached.


def test_the_nvcc_on_the_path_comes_before_a_wheels(tmp_path, monkeypatch):
    write("bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 12.4, V12.4.131'\n")
    os.chmod("bin/nvcc", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    found = discovery.nvcc()
    assert (found.path, found.why, found.version) == (tmp_path / "bin/nvcc", "on the PATH", "12.4.131")


def test_no_host_compiler(tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolchainError, match="apt-get install g"):
        discovery.host_compiler()


def test_an_eigen_folder_with_no_eigen(tmp_path, monkeypatch):
    monkeypatch.setenv("EIGEN3_INCLUDE_DIR", str(tmp_path))
    with pytest.raises(ToolchainError, match="does not hold Eigen/Core"):
        discovery.eigen_include()


@pytest.mark.parametrize("compiler", ["host", "nvrtc"])
def test_the_cache_follows_included_files(compiler, monkeypatch):
    source = '#include <value.h>\nextern "C" QUALIFIER int get() { return VALUE; }'
    if compiler == "host":
        job = Job(discovery.host_compiler(), source, "preprocessed", ("-Ifirst", "-Isecond"))
    else:
        source = source.replace("QUALIFIER int get() { return", "__global__ void get(int* p) { *p =")
        job = Job(discovery.nvrtc(), source, "ptx", ("-Ifirst", "-Isecond"))
    runs, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job: runs.append(job) or run(job))

    write("second/value.h", "#define VALUE 1111\n")
    assert b"1111" in job.output().data and b"1111" in job.output().data
    assert len(runs) == 1
    write("second/value.h", "#define VALUE 2222\n")
    assert b"2222" in job.output().data
    write("first/value.h", "#define VALUE 3333\n")
    assert b"3333" in job.output().data


def test_a_damaged_or_unwritable_cache_costs_only_time(monkeypatch):
    assert cache.cached(["key"], lambda: cache.Built(1)) == 1
    assert cache.cached(["key"], lambda: cache.Built(2)) == 1
    (entry,) = cache.directory().glob("*/*")
    entry.write_bytes(entry.read_bytes()[:-3])
    assert cache.cached(["key"], lambda: cache.Built(3)) == 3
    monkeypatch.setenv("CUFERRY_CACHE_DIR", str(entry))
    assert cache.cached(["key"], lambda: cache.Built(4)) == 4


def test_nvrtc_reads_headers_with_a_byte_order_mark():
    write("lib/outer.h", '\ufeff#pragma once\n#include "inner.h"\nstruct Outer { Inner inner; };')
    write("lib/inner.h", "\ufeff#pragma once\nstruct Inner { int a; };")
    source = (
        '#include "lib/outer.h"\n#include "lib/inner.h"\n__global__ void k(Outer* p) { p->inner.a = 4242; }'
    )
    assert b"4242" in Job(discovery.nvrtc(), source, "ptx").output().data


def test_diagnostics_name_the_source():
    with pytest.raises(CompileError, match=r"my kernel\.cu:2:"):
        Job(discovery.host_compiler(), "\nint x = ;", "object", name="my kernel.cu").run()


def ends(pid):
    """Whether a process is gone, or waits to be reaped, within a few seconds."""
    for _ in range(500):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z":
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.01)
    return False


SLEEPER = ["sh", "-c", "sleep 600 & echo $! > draft; mv draft pid; wait"]


def test_the_time_limit_ends_a_compilers_children():
    with pytest.raises(ToolchainError, match="sh was stopped after 2 s"):
        process.run(SLEEPER, timeout=2)
    assert ends(int(Path("pid").read_text()))


def test_ctrl_c_ends_compilers_in_other_threads():
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from cuferry.compile import process; process.side_by_side(process.run, [{SLEEPER}])"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as python:
        while not Path("pid").exists() and python.poll() is None:
            time.sleep(0.01)
        python.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in python.communicate()[1]
    assert ends(int(Path("pid").read_text()))


def test_a_library_compiler_has_a_time_limit_too():
    with pytest.raises(ToolchainError, match=r"NVRTC had not finished after 0\.01 s"):
        process.call("NVRTC", lambda: time.sleep(1), timeout=0.01)


def test_a_time_limit_that_is_no_number(monkeypatch):
    monkeypatch.setenv("CUFERRY_COMPILE_TIMEOUT", "soon")
    with pytest.raises(ToolchainError, match="positive number of seconds"):
        process.run(["true"])


OR_ONE = '\n#include "tune.h"\n#else\n#define VALUE 1111\n#endif'
# The source, the header that gives VALUE at first, and the one that is then written.
STALE = {
    "looked for": ('#if __has_include("tune.h")' + OR_ONE, None, "tune.h"),
    "looked for by a macro": ('#define TUNE "tune.h"\n#if __has_include(TUNE)' + OR_ONE, None, "tune.h"),
    "after a comment": ('/* a\n b */ # /* c */ include /* d */ "tune.h"', "tune.h", "tune.h"),
    "over two lines": ('#inc\\\nlude "tune.h"', "tune.h", "tune.h"),
    "named by a macro": ('#define TUNE "tune.h"\n#include TUNE', "tune.h", "tune.h"),
    "above a link": ('#include "link/top.h"', "real/tune.h", "real/tune.h"),
    "shadowed": ('#include "tune.h"', "second/tune.h", "tune.h"),
    "shadowed from above": ("#include <../tune.h>", "tune.h", "real/tune.h"),
    "shadowed by a macro": ("#define TUNE <tune.h>\n#include TUNE", "second/tune.h", "real/inner/tune.h"),
}


def compiled(compiler, preamble, *flags):
    source = preamble + "\n__global__ void k(int* out) { *out = VALUE; }"
    flags = ("-Ireal/inner", "-Isecond", *flags)
    if compiler == "host":
        return Job(discovery.host_compiler(), source, "preprocessed", flags).output().data
    return Job(getattr(discovery, compiler)(), source, "ptx", flags).output().data


COMPILERS = ["host", "nvrtc", pytest.param("nvcc", marks=pytest.mark.thorough)]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("case", STALE)
def test_no_stale_output(compiler, case):
    preamble, old, new = STALE[case]
    os.makedirs("real/inner"), os.mkdir("second"), os.symlink("real/inner", "link")
    write("real/inner/top.h", '#include "../tune.h"\n')
    if old:
        write(old, "#define VALUE 1111\n")
    assert b"1111" in compiled(compiler, preamble)
    write(new, "#define VALUE 2222\n")
    assert b"2222" in compiled(compiler, preamble)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_link_that_moves(compiler, tmp_path):
    for folder, value in (("a", b"1111"), ("b", b"2222")):
        write(f"{folder}/tune.h", f"#define VALUE {value.decode()}\n")
    for folder, value in (("a", b"1111"), ("b", b"2222")):
        Path("current").unlink(missing_ok=True)
        Path("current").symlink_to(folder)
        flag = "-I" if compiler == "nvrtc" else "-isystem"
        assert value in compiled(compiler, "#include <tune.h>", flag, f"{tmp_path}/current")


def test_the_cache_drops_what_was_used_longest_ago(monkeypatch):
    def is_kept(key, size=10_000):
        made = []
        cache.cached([key], lambda: made.append(key) or cache.Built(bytes(size)))
        return not made

    monkeypatch.setenv("CUFERRY_CACHE_SIZE", "25K")
    os.makedirs("cache/00")
    write("cache/00/notes.txt", "x" * 50_000)
    assert [is_kept(key) for key in "abac"] == [False, False, True, False]
    assert not is_kept("too large", 30_000) and not is_kept("too large", 30_000)
    assert [is_kept(key) for key in "acb"] == [True, True, False]
    assert Path("cache/00/notes.txt").exists()
    monkeypatch.setenv("CUFERRY_CACHE_SIZE", "plenty")
    with pytest.raises(ToolchainError, match="200M or 2G"):
        is_kept("new")


def test_processes_that_fill_one_small_cache_get_their_own_values(monkeypatch):
    monkeypatch.setenv("CUFERRY_CACHE_SIZE", "8K")
    script = """if True:
        from cuferry.compile.cache import Built, cached
        for n in [*range(20)] * 5:
            assert cached([n], lambda: Built(bytes([n]) * 1000)) == bytes([n]) * 1000"""
    racing = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [each.wait() for each in racing] == [0, 0, 0]
    assert 0 < sum(entry.stat().st_size for entry in cache.directory().glob("*/*")) <= 8192
