"""The same findings as text, SARIF and HTML."""

import json
import os
import pty
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

SOURCE = """template <class script> struct Box { script value; };
struct b { int x; };
struct Sum {
    char tag;
    long double total; // <script>alert(1)</script> \x1b[2J [red]
    Box<b> box;
    int& count;
};
"""


def test_text(quick, write):
    out = quick(write("sum.h", SOURCE), "--type=Sum", format="text").out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert lines[0].startswith("sum.h:5: error: `Sum.total` takes 16 bytes for ")
    assert "1 15 (padding) | 1 15 (padding)" in lines
    assert "! 32 4 box Box<b> | 24 4 box Box<b>" in lines
    assert "NVRTC: 40 bytes (sizeof says 48), aligned to 16" in out
    assert "proven fix: Use `double`" in out
    assert "sum.h:7: note: `Sum.count` is a reference" in out
    assert "\x1b" not in out and "[red]" in out
    assert any(line.startswith("Asked NVRTC 1") for line in lines)


def test_sarif(quick, write):
    run = quick(write("my sum.h", SOURCE), "--type=Sum", "--type=Nope", format="sarif")
    (log,) = run.document["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in log["results"]]
    assert [(r["ruleId"], r["level"]) for r in log["results"]] == [("layout", "error"), ("reference", "note")]
    assert [(p["artifactLocation"]["uri"], p["region"]["startLine"]) for p in places] == [
        ("my%20sum.h", 5),
        ("my%20sum.h", 7),
    ]
    assert {result["ruleId"] for result in log["results"]} <= {
        rule["id"] for rule in log["tool"]["driver"]["rules"]
    }
    assert (run.status, log["invocations"][0]["executionSuccessful"]) == (2, False)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_html_is_self_contained_and_names_stay_text(quick, write):
    run = quick(write("<img src=x>.h", SOURCE), "-o", "report.html", format="html")
    page = Page(Path("report.html").read_text())
    assert (run.status, run.out) == (1, "")
    assert not page.tags & {"script", "img", "b", "link"}
    assert not page.attributes & {"src", "href"}
    for text in ("Box<b>", "<script>alert(1)</script>", "<img src=x>.h:5", "(padding)", "Proven fix"):
        assert text in page.text


def test_a_long_struct_is_shown_around_its_difference(quick, write):
    before, after = (" ".join(f"double {stem}{n};" for n in range(100)) for stem in "ab")
    write("long.h", f"struct Long {{ {before}\nlong double middle;\n{after} }};")
    out = quick("long.h", "--no-fix", format="text").out
    assert "97 equal rows above" in out and " middle " in out and " a50 " not in out


def test_a_fix_that_structs_share_is_printed_once(quick, write):
    write("pair.h", "struct A { struct B* b; long double x; };\nstruct B { A* a; long double y; };\n")
    out = quick("pair.h", format="text").out
    assert (out.count("+++ pair.h"), out.count("The change that is shown for `A`")) == (1, 1)


def test_progress_goes_to_a_terminal_and_not_into_the_report(write):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "cuferry",
        "check",
        write("sum.h", SOURCE),
        "--nvrtc-only",
        "--format=json",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as run:
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:  # The other end has closed.
            os.close(ours)
        assert json.load(run.stdout)["types"]
    assert b"Asking the compilers" in shown
