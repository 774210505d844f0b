"""Every rule, on wrong code and on its right twin."""

import json
import re
from pathlib import Path

import pytest

from cuferry.tools.lint.one_file import lint_file
from cuferry.tools.lint.rules import RULES
from cuferry.tools.lint.targets import Target

CASES = Path(__file__).parent / "cases"
PAIRS = json.loads((CASES / "pairs/expected.json").read_text())
MARKED = sorted((CASES / "rules").glob("*.cu"))
SLOW = ("algorithms", "idioms", "objects", "pipelines", "wrappers")
MANUAL = Path(__file__).parents[3] / "docs/lint.md"


def findings(path):
    outcome = lint_file(Target(str(path), is_cuda=True))
    assert not outcome.error
    assert all(found.file == str(path) and found.message and found.fix for found in outcome.found)
    return sorted((found.line, found.rule) for found in outcome.found)


def expected(path):
    lines = enumerate(path.read_text().splitlines(), 1)
    return [(number, line.rpartition("// expect: ")[2]) for number, line in lines if "// expect: " in line]


@pytest.mark.parametrize("case", PAIRS, ids=lambda case: case["file"])
@pytest.mark.thorough
def test_a_wrong_program_has_one_finding_and_its_repair_none(case):
    found = findings(CASES / "pairs" / case["file"])
    assert found in ([[(line, case["kind"])] for line in case["lines"]] or [[]])


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=[pytest.mark.thorough] * (path.stem in SLOW)) for path in MARKED],
    ids=lambda path: path.name,
)
def test_only_the_marked_lines_have_findings(path):
    assert findings(path) == expected(path)


def test_a_function_that_does_not_compile_is_followed_around_its_errors():
    path = CASES / "damaged.cu"
    outcome = lint_file(Target(str(path), is_cuda=True))
    assert "absent.h" in outcome.error
    assert sorted((found.line, found.rule) for found in outcome.found) == expected(path)


def test_every_rule_has_marked_lines():
    assert {rule for path in MARKED for _, rule in expected(path)} == set(RULES)


def test_the_manual_has_a_wrong_and_a_right_example_of_every_rule(tmp_path):
    """The examples share one set of declarations. Each is run once with each of its two marked lines."""
    introduction, *sections = re.split(r"^### ", MANUAL.read_text().partition("\n## Rules\n")[2], flags=re.M)
    lines = re.search(r"```cuda\n(.*?)```", introduction, re.S)[1].splitlines()
    wanted = []
    for section in sections:
        rule, example = section.split()[0].strip("`"), re.search(r"```cuda\n(.*?)```", section, re.S)[1]
        assert "// wrong" in example and "// right" in example, rule
        for left_out in ("// right", "// wrong"):
            lines.append(f"void example_{len(lines)}(int n, int w, int h) {{")
            for line in example.splitlines():
                if left_out not in line:
                    lines.append(line)
                    wanted += [rule] * ("// wrong" in line)
            lines.append("}")
    path = tmp_path / "manual.cu"
    path.write_text("\n".join(lines))
    marked = [number for number, line in enumerate(lines, 1) if "// wrong" in line]
    assert findings(path) == sorted(zip(marked, wanted, strict=True))
    assert sorted(wanted) == sorted(RULES)


def test_only_a_row_gets_the_advice_for_rows(tmp_path):
    path = tmp_path / "rows.cu"
    path.write_text("""#include <vector>
        void copy(float* d, std::vector<float>* flat, int r, int c) {
            std::vector<std::vector<float>> rows(r, std::vector<float>(c));
            flat->resize(c);
            cudaMemcpy(d, rows[0].data(), r * c * sizeof(float), cudaMemcpyHostToDevice);
            cudaMemcpy(d, flat->data(), r * c * sizeof(float), cudaMemcpyHostToDevice);
        }""")
    found = lint_file(Target(str(path), is_cuda=True)).found
    assert {each.line: "row by row" in each.fix for each in found} == {5: True, 6: False}


def this_findings(tmp_path, members="", capture="[=]", before="", caller=""):
    path = tmp_path / "this.cu"
    path.write_text(f"""template <class F> __global__ void each(F f) {{ f(threadIdx.x); }}
        struct Field {{
            float* cells; {members}
            void clear() {{ {before} each<<<1, 32>>>({capture} __device__(int i) {{ cells[i] = 0; }}); }}
        }};
        {caller}""")
    outcome = lint_file(Target(str(path), is_cuda=True))
    assert not outcome.error
    return outcome.found


def test_the_advice_for_a_captured_this_works(tmp_path):
    caller = "void run(float* cells) { Field field{cells}, copy = field; copy.clear(); }"
    [found] = this_findings(tmp_path, caller=caller)
    assert found.level == "error" and "`this`" in found.message
    assert "local variables" in found.fix and "`[*this]`" in found.fix and "`[=, *this]`" in found.fix
    assert not this_findings(tmp_path, before="float* cells = this->cells;", caller=caller)
    assert not this_findings(tmp_path, capture="[*this]", caller=caller)
    assert not this_findings(tmp_path, capture="[=, *this]", caller=caller)


@pytest.mark.parametrize(
    "members", ["~Field() { cudaFree(cells); }", "Field(const Field&) = delete;", "Field(Field&&) = default;"]
)
def test_an_owner_is_not_advised_to_capture_a_copy_of_itself(tmp_path, members):
    [found] = this_findings(tmp_path, members)
    assert "local variables" in found.fix and "*this" not in found.fix


def test_a_captured_this_without_a_caller_is_a_note(tmp_path):
    [found] = this_findings(tmp_path)
    assert (found.line, found.rule, found.level) == (4, "host-pointer-to-kernel", "note")
    assert not this_findings(tmp_path, "void* operator new(size_t);")
    managed = "void run(Field* f) { if (!cudaMallocManaged(&f, sizeof *f)) f->clear(); }"
    assert not this_findings(tmp_path, caller=managed)
