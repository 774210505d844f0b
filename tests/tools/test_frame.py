"""What every command shares: arguments, exit status and report formats."""

import os
import subprocess
import sys

import pytest

from cuferry.tools.findings import Finding, Status, Unchecked, exit_status
from cuferry.tools.report import print_text, printable, styled
from cuferry.tools.sarif import sarif

ERROR = Finding("a.cu", 3, "rule", "Wrong.", "Mend it.", column=5, excerpt="x = y;")
NOTE = Finding("a.cu", 4, "rule", "Odd.", level="note")


@pytest.mark.parametrize("words", [[], ["lnit"], ["info", "--nothing"], ["info", "--", "-DX"]])
def test_wrong_usage_has_status_2(cuferry, words):
    run = cuferry(*words)
    assert (run.status, run.out) == (2, "")
    assert "usage: cuferry" in run.err


def test_help_lists_the_commands(cuferry):
    run = cuferry("--help")
    assert run.status == 0
    assert all(name in run.out for name in ("check", "lint", "gen", "info"))


def test_the_exit_status_follows_the_worst_result():
    assert exit_status([NOTE], []) == Status.CLEAN
    assert exit_status([NOTE], [], notes_fail=True) == Status.FINDINGS
    assert exit_status([NOTE, ERROR], []) == Status.FINDINGS
    assert exit_status([ERROR], [Unchecked("b.cu", "broken")]) == Status.UNCHECKED


def test_text_has_the_form_that_editors_link(capsys):
    print_text([ERROR], [Unchecked("b\n.cu", "broken")], "Done.")
    assert capsys.readouterr().out.splitlines() == [
        "a.cu:3:5: error: Wrong. [rule]",
        "     3 | x = y;",
        "  fix: Mend it.",
        "",
        "b\\n.cu: not fully checked: broken",
        "Done.",
    ]


def test_source_text_cannot_steer_the_terminal():
    assert printable("é\x1b[2J\u202e\r") == "é\\x1b[2J\\u202e\\r"


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert styled("x", "bold") == "x"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert styled("x", "bold") == "\x1b[1mx\x1b[0m"
    monkeypatch.setenv("NO_COLOR", "1")
    assert styled("x", "bold") == "x"


def test_sarif_escapes_paths_and_reports_unchecked_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    finding = Finding("é #1.cu", 3, "rule", "Wrong.", "Mend it.", column=5)
    (run,) = sarif("lint", {"rule": "Summary."}, [finding], [Unchecked("/elsewhere/b.cu", "broken")])["runs"]
    (result,), (invocation,) = run["results"], run["invocations"]
    assert result["message"]["text"] == "Wrong. Fix: Mend it."
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "%C3%A9%20%231.cu", "uriBaseId": "SRCROOT"},
        "region": {"startLine": 3, "startColumn": 5},
    }
    assert invocation["executionSuccessful"] is False
    assert "file:///elsewhere/b.cu" in str(invocation["toolExecutionNotifications"])


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "cuferry", "info", "--include-dir"]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


def test_sarif_is_what_github_takes(tmp_path, monkeypatch):
    for folder in (".git", "src"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "src")
    (run,) = sarif("lint", {"rule": "Summary."}, [ERROR, Finding("../b.cu", 1, "rule", "Wrong.")])["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert [place["artifactLocation"]["uri"] for place in places] == ["src/a.cu", "b.cu"]
    assert run["originalUriBaseIds"]["SRCROOT"]["uri"] == f"{tmp_path.as_uri()}/"
    (rule,) = run["tool"]["driver"]["rules"]
    assert all("Summary." in rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
