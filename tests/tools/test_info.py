import re
from pathlib import Path

import cuferry as cf


def rows(run):
    assert run.status == 0
    return dict(re.split(r"\s{2,}", line, maxsplit=1) for line in run.out.splitlines())


def test_it_shows_what_was_found_and_why(cuferry):
    found = rows(cuferry("info"))
    assert found["back end"].startswith(f"{cf.backend()} (")
    assert found["driver"]
    for compiler in ("host compiler", "nvcc", "NVRTC"):
        assert re.fullmatch(r"\d+\.\d+[\d.]*, /.+ \(.+\)", found[compiler])


def test_a_missing_tool_is_a_row_with_its_remedy(cuferry, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    found = rows(cuferry("info"))
    assert re.match(r"unavailable: .*no-such-compiler.*install", found["host compiler"])
    assert not found["nvcc"].startswith("unavailable")


def test_a_folder_is_printed_alone_for_scripts(cuferry):
    include, cmake = cuferry("info", "--include-dir").out, cuferry("info", "--cmake-dir").out
    assert Path(include.removesuffix("\n"), "cuferry/views.h").is_file()
    assert Path(cmake.removesuffix("\n"), "cuferry-config.cmake").is_file()
    assert cuferry("info", "--cmake-dir", "--include-dir").out == include + cmake
