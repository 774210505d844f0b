"""Generated headers compile, and stop compiling when their source changes."""

import re
from pathlib import Path

import pytest
from cpp.building import attempt, command, run

from cuferry.cli import main

CASES = Path(__file__).parent / "cases"

# A struct as it was generated, and as it became.
CHANGES = {
    "Added": ("int a; std::vector<int> v;", "int a; std::vector<int> v; int b;"),
    "InPadding": ("int a; std::vector<int> v;", "int a, b; std::vector<int> v;"),
    "InPlainPadding": ("double a; char b;", "double a; char b, c;"),
    "BesideUnion": ("union { int a; }; double d;", "union { int a; }; int b; double d;"),
    "Removed": ("int a, b; std::vector<int> v;", "int a; std::vector<int> v;"),
    "Renamed": ("int a; std::vector<int> v;", "int b; std::vector<int> v;"),
    "Retyped": ("int a; std::vector<int> v;", "float a; std::vector<int> v;"),
    "OtherElements": ("std::vector<int> v;", "std::vector<float> v;"),
    "Reordered": ("int a, b;", "int b, a;"),
    "BecamePointer": ("long a;", "long* a;"),
    "BecameVirtual": ("int a;", "int a; virtual void f();"),
    "GainedDestructor": ("Reordered* p;", "Reordered* p; ~GainedDestructor();"),
    "Same": ("int a; std::vector<int> v;", "int a; std::vector<int> v; void f(); static int s;"),
}


@pytest.mark.parametrize("compiler", ["g++", "nvcc"])
@pytest.mark.thorough
def test_a_stale_header_does_not_compile(tmp_path, compiler):
    def write(version):
        structs = "".join(f"struct {name} {{ {bodies[version]} }};\n" for name, bodies in CHANGES.items())
        (tmp_path / "types.h").write_text(f"#include <vector>\n{structs}")

    write(0)
    assert main(["gen", str(tmp_path / "types.h"), "--type", *CHANGES, "-o", str(tmp_path / "views.h")]) == 0
    write(1)
    (tmp_path / "user.cu").write_text('#include "views.h"\n')
    done = attempt(*command(compiler), "-c", "user.cu", cwd=tmp_path)
    lines = (tmp_path / "views.h").read_text().splitlines()
    blamed = set()
    for number in re.findall(r"views\.h[:(](\d+)", done.stderr):
        blamed.update(re.findall(r"#define CUFERRY_HAS_(\w+)", "\n".join(lines[: int(number)]))[-1:])
    assert blamed == set(CHANGES) - {"Same"}
    assert "Run cuferry gen again" in done.stderr


@pytest.mark.thorough
def test_awkward_declarations_cross(tmp_path):
    types = ["Everything", "Pair<int, Pair<char, float>>", "Alias"]
    choices = ["--count", "Image.pixels=(width+1)*height", "Pool.items=n", "Pool.table=n", "Strip.points=n"]
    choices += ["--opaque", "Everything.on_device", "--skip", "Cached.memo_", "Cached.Logger"]
    assert (
        main(["gen", str(CASES / "awkward.h"), "--type", *types, *choices, "-o", str(tmp_path / "views.h")])
        == 0
    )
    run(*command("g++"), f"-I{tmp_path}", CASES / "awkward.cu", "-o", tmp_path / "program")
    assert run(tmp_path / "program") == "right\n"
    run(*command("nvcc"), f"-I{tmp_path}", "-c", CASES / "awkward.cu", "-o", tmp_path / "program.o")


@pytest.mark.thorough
def test_enumerators_must_be_as_they_were(tmp_path):
    (tmp_path / "cell.h").write_text("""#include <vector>
    #ifdef SWAPPED
    enum class Phase { GAS, SOLID, NONE = -1 };
    #else
    enum class Phase { SOLID, GAS, NONE = -1 };
    #endif
    struct Cell { std::vector<Phase> history; };""")
    assert main(["gen", str(tmp_path / "cell.h"), "--type", "Cell", "-o", str(tmp_path / "views.h")]) == 0
    done = attempt(*command("g++"), "-DSWAPPED", "-fsyntax-only", "views.h", cwd=tmp_path)
    assert set(re.findall(r"cuferry: the enumerator Phase::(\w+) is not", done.stderr)) == {"GAS", "SOLID"}


@pytest.mark.parametrize(
    "outputs",
    [["-o", "hard"], ["-o", "flags"], ["-o", "v.h", "--depfile", "soft"], ["-o", "v", "--depfile", "v"]],
)
def test_no_output_replaces_an_input_or_the_other_output(tmp_path, monkeypatch, outputs):
    monkeypatch.chdir(tmp_path)
    texts = {"p.h": "struct P { int x; };", "flags": "-DX"}
    for name, text in texts.items():
        Path(name).write_text(text)
    Path("hard").hardlink_to("p.h"), Path("soft").symlink_to("p.h")
    assert main(["gen", "p.h", "--type", "P", *outputs, "--", "@flags"]) == 2
    assert {name: Path(name).read_text() for name in texts} == texts
