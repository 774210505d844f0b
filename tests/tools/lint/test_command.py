"""`cuferry lint` as its users run it. The rules themselves are tested in test_rules.py."""

import contextlib
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from cuferry.tools.lint.rules import RULES

WRONG = """\
#include <cuda_runtime_api.h>
void f(int* d, int* h) {
    cudaMemcpy(d, h, sizeof(h), cudaMemcpyHostToDevice);
}
"""
NOTED = """\
#include <cuda_runtime_api.h>
void f(void* d) {
    cudaMalloc(&d, 8);
    cudaMemset(d, 0, 8);
}
"""
RIGHT = WRONG.replace("sizeof(h)", "sizeof(*h)")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


@pytest.fixture
def lint(cuferry):
    def run(*words):
        result = cuferry("lint", "--format", "json", *words)
        report = json.loads(result.out)
        result.findings, result.unchecked = report["findings"], report["unchecked"]
        result.places = [(finding["file"], finding["line"]) for finding in result.findings]
        return result

    return run


def test_a_finding_in_every_format(cuferry, lint):
    text, report = cuferry("lint", write("a.cu", WRONG)), lint("a.cu")
    log = cuferry("lint", "a.cu", "--format", "sarif")
    assert text.status == report.status == log.status == 1
    (finding,), (result,) = report.findings, json.loads(log.out)["runs"][0]["results"]
    assert text.out.splitlines() == [
        f"a.cu:3:5: error: {finding['message']} [sizeof-pointer]",
        "     3 | cudaMemcpy(d, h, sizeof(h), cudaMemcpyHostToDevice);",
        "  fix: Use `sizeof(int)` times the number of elements.",
        "",
        "1 error and 0 notes in 1 file.",
    ]
    assert (finding["file"], finding["line"], finding["rule"]) == ("a.cu", 3, result["ruleId"])
    assert text.err == ""


def test_a_note_fails_only_when_asked_to(lint):
    run = lint(write("a.cpp", NOTED))
    assert (run.status, [finding["level"] for finding in run.findings]) == (0, ["note"])
    assert lint("a.cpp", "--strict").status == 1


def test_rules_can_be_chosen(cuferry, lint):
    write("a.cpp", WRONG + NOTED.replace("f(", "g("))
    assert lint("a.cpp", "--select", "unchecked-allocation,pitch-ignored").places == [("a.cpp", 7)]
    assert lint("a.cpp", "--ignore", "unchecked-allocation").places == [("a.cpp", 3)]
    assert [line.split()[0] for line in cuferry("lint", "--list-rules").out.splitlines()] == list(RULES)


@pytest.mark.parametrize(
    ("before", "after", "is_silenced"),
    [
        ("", "// cuferry: ignore", True),
        ("", "/* cuferry: ignore[pitch-ignored, sizeof-pointer] as it is a handle */", True),
        ("// cuferry: ignore[sizeof-pointer]\n", "", True),
        ("", "// cuferry: ignore[pitch-ignored]", False),
        ("h[0] = 1;  // cuferry: ignore\n", "", False),
        ("", 'const char* text = "cuferry: ignore";', False),
    ],
)
def test_a_comment_silences_its_line(lint, before, after, is_silenced):
    source = WRONG.replace("    cuda", f"{before}    cuda").replace(", cudaMemcpyH", ",\ncudaMemcpyH")
    assert lint(write("a.cpp", source.replace("Device);", f"Device); {after}"))).status == (not is_silenced)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("crlf.cpp", WRONG.replace("\n", "\r\n").encode()),
        ("cr.cpp", WRONG.replace("\n", "\r").encode()),
        ("bom.cpp", WRONG.encode("utf-8-sig")),
        ("latin1.cpp", WRONG.replace("sizeof(h)", "sizeof(h /* Größe */)").encode("latin-1")),
        ("mes données/été 1.cpp", WRONG.encode()),
        (os.fsdecode(b"caf\xe9.cpp"), WRONG.encode()),
        ("./-dash.cpp", WRONG.encode()),
    ],
    ids=["crlf", "cr", "bom", "latin-1", "accents", "latin-1 path", "dash"],
)
def test_encodings_line_ends_and_paths_change_nothing(cuferry, lint, name, text):
    run = lint(write(name, text))
    assert (run.status, run.places, run.findings[0]["column"]) == (1, [(name, 3)], 5)
    assert "3 | cudaMemcpy(d, h" in cuferry("lint", name).out


def test_columns_count_characters(lint):
    assert lint(write("a.cpp", WRONG.replace("    cuda", "/*é*/cuda"))).findings[0]["column"] == 6


@pytest.mark.parametrize(
    ("tail", "cause"),
    [('#include "absent.h"\n', "'absent.h' file not found"), ("int g( {\n", "a.cpp:5:")],
)
def test_a_file_that_does_not_parse_keeps_its_findings(lint, tail, cause):
    run = lint(write("a.cpp", WRONG + tail))
    assert (run.status, run.places) == (2, [("a.cpp", 3)])
    assert run.unchecked[0]["file"] == "a.cpp"
    assert cause in run.unchecked[0]["reason"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (WRONG.encode("utf-16"), "UTF-16"),
        (bytes(range(256)), "a.cpp:1:"),
        ("int f(int x) { return " + "x + " * 4000 + "x; }", "nested too deeply"),
    ],
    ids=["utf-16", "binary", "deep"],
)
def test_what_cannot_be_read_is_never_called_clean(lint, text, cause):
    run = lint(write("a.cpp", text))
    assert run.status == 2
    assert cause in run.unchecked[0]["reason"]


def test_a_missing_file_does_not_stop_the_others(lint):
    run = lint("absent.cu", write("a.cpp", WRONG), write("empty.cpp", ""))
    assert (run.status, run.places) == (2, [("a.cpp", 3)])
    assert run.unchecked == [{"file": "absent.cu", "reason": "No such file or directory."}]


def test_a_crash_of_the_parser_costs_only_its_own_file(lint):
    run = lint(write("crash.cpp", "#pragma clang __debug crash\n"), write("a.cpp", WRONG), "-j", "2")
    assert (run.status, run.places) == (2, [("a.cpp", 3)])
    assert [item["file"] for item in run.unchecked] == ["crash.cpp"]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ([], "Name a file"),
        (["."], "No CUDA source"),
        (["a.cu", "--select", "sizeof-pointr"], "Did you mean sizeof-pointer?"),
        (["a.cu", "--select", "pitch-ignored", "--ignore", "pitch-ignored"], "no rule to run"),
        (["a.cu", "-j", "0"], "at least 1"),
        (["a.cu", "-p", "."], "CMAKE_EXPORT_COMPILE_COMMANDS"),
    ],
)
def test_wrong_arguments_get_advice(cuferry, words, advice):
    run = cuferry("lint", *words)
    assert (run.status, run.out) == (2, "")
    assert advice in run.err


@pytest.mark.thorough
def test_a_folder_is_searched_and_headers_are_checked_where_they_are_included(lint):
    write("src/needs_its_includer.h", WRONG.replace("int*", "Number*").replace("void", "inline void"))
    write("src/fragment.cu", "Number one() { return 1; }\n")
    write("src/a.cu", 'typedef int Number;\n#include "needs_its_includer.h"\n#include "fragment.cu"\n')
    write(
        "src/deep/b.cpp",
        'typedef int Number;\n#include "../needs_its_includer.h"\n' + RIGHT.replace("f(int", "g(int"),
    )
    write("src/alone.cuh", WRONG)
    write("src/unrelated.cpp", "#include <absent>\n")
    write("src/.hidden/c.cu", WRONG)
    run = lint("src", "src/a.cu")
    assert (run.status, run.places) == (1, [("src/alone.cuh", 3), ("src/needs_its_includer.h", 3)])


@pytest.mark.thorough
def test_flags_come_from_the_command_line_or_the_build(lint, tmp_path):
    write("my headers/size.h", "#ifdef BROKEN\n#define SIZE sizeof(h)\n#endif\n")
    write("a.cu", "#include <size.h>\n" + WRONG.replace("sizeof(h)", "SIZE"))
    assert lint("a.cu", "--", "-I", "my headers", "-DBROKEN", "-arch=sm_90").places == [("a.cu", 4)]
    write("build/includes.rsp", '-I"../my headers"')
    command = "nvcc --options-file includes.rsp -Xcompiler=-DBROKEN,-fPIC -x cu -c ../a.cu -o a.o"
    entry = {"directory": str(tmp_path / "build"), "file": "../a.cu", "command": command}
    write("build/compile_commands.json", json.dumps([entry]))
    assert lint("a.cu", "-p", "build").places == [("a.cu", 4)]
    assert lint("-p", "build").places == [(str(tmp_path / "a.cu"), 4)]


def test_a_terminal_is_shown_progress():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "cuferry", "lint", write("a.cpp", RIGHT), write("b.cpp", RIGHT)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as child:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        assert child.stdout.read() == b"0 errors and 0 notes in 2 files.\n"
    os.close(screen)
    assert b"2/2" in shown


@pytest.mark.parametrize("words", [[], ["a.cpp"], ["copy.h"]])
def test_every_set_of_flags_is_asked(lint, words):
    write("copy.h", f"#ifdef SECOND\n{WRONG}#endif\n")
    write("a.cpp", f'#include "copy.h"\n#ifdef SECOND\n{WRONG.replace("f(", "g(", 1)}#endif\n')
    lines = "g++ -c a.cpp", "env LANG=C ccache g++ -DSECOND -c a.cpp"
    write(
        "compile_commands.json",
        json.dumps([{"directory": ".", "file": "a.cpp", "command": c} for c in lines]),
    )
    run = lint("-p", ".", *words)
    assert (run.status, len(run.findings)) == (1, 1)
