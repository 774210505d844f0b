"""docs/reference.md names all that is public, as the code has it, and nothing else.

An entry is a `code span` in the first cell of a table's row.
"""

import argparse
import dataclasses
import inspect
import re

import pytest
from manual import PAGES, ROOT

import cuferry as cf
from cuferry import cli

PACKAGE = ROOT / "src" / "cuferry"
PAGE = ROOT / "docs" / "reference.md"


def section(title):
    """The text under a heading, up to the next one of its level or above."""
    level, text = re.search(rf"^(#+) {re.escape(title)}\n(.*)", PAGE.read_text(), re.M | re.S).groups()
    return re.split(rf"^#{{1,{len(level)}}} ", text, flags=re.M)[0]


def rows(title):
    """The code spans of each cell of each row."""
    lines = re.findall(r"^\| (`.*) \|$", section(title), re.M)
    return [[re.findall(r"`([^`]+)`", cell) for cell in line.split(" |")] for line in lines]


def entries(title):
    return {entry for first, *_ in rows(title) for entry in first}


def sources(*patterns):
    return "\n".join(file.read_text() for pattern in patterns for file in PACKAGE.rglob(pattern))


def call(name, function):
    """A signature as the page writes it: with defaults, and without `self` or annotations."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    text = str(inspect.Signature(parameters)).replace(repr(dataclasses.MISSING), "MISSING")
    return name + text.replace("'", '"')


def test_python_names():
    def entry(name):
        value = getattr(cf, name)
        if inspect.isfunction(value) or name in ("Mirror", "Module", "Options", "Stream"):
            return call(f"cf.{name}", value)
        return f"cf.{name}"

    written = {re.sub(r"\[\w+\]$", "", each) for each in entries("Python") if each.startswith("cf.")}
    # The page has one entry, such as `cf.floatN`, for four vector types.
    vectors = {each for each in written if each.endswith("N")}
    written = written - vectors | {each[:-1] + count for each in vectors for count in "1234"}
    assert written == {entry(name) for name in [*cf.__all__, "__version__"]}


def test_members_of_python_objects():
    module = cf.Module("__global__ void k() {}")
    objects = {
        "bundle": cf.bundle([]),
        "d": cf.to_device([1]),
        "error": cf.CapacityError(""),
        "image": cf.pack([1]),
        "kernel": module["k"],
        "layout": cf.layout(cf.f32),
        "mirror": cf.Mirror([1]),
        "module": module,
        "stats": cf.stats(),
        "stream": cf.Stream(),
        "transfers": cf.Mirror([1]).transfers,
    }
    # The kernel `k` is the test's own, and a module calls `forget` when it has been built again.
    left_out = {"module.k", "kernel.forget", *(f"error.{name}" for name in dir(Exception))}
    found = {
        f"row.{name}" for name in {*dir(cf.ragged(cf.i32, 1)[0])} - {*dir(objects["d"])} if name[0] != "_"
    }
    for owner, instance in objects.items():
        for name in dir(instance):
            if not name.startswith("_") and (entry := f"{owner}.{name}") not in left_out:
                member = getattr(type(instance), name, None)
                found.add(call(entry, member) if inspect.isroutine(member) else entry)
    written = {each.replace("Module.", "module.") for each in entries("Python")}
    assert {each for each in written if re.match(r"(?!cf\.)\w+\.", each)} == found


def test_keywords_of_a_launch():
    (entry,) = (each for each in entries("Python") if each.startswith("kernel("))
    taken = re.findall(r'\bis\("(\w+)"\)', sources("launch_shape.cpp"))
    assert set(re.findall(r"(\w+)=", entry)) == set(taken)


def test_bases_of_errors():
    for (entry, *_), bases, _ in (row for row in rows("Errors") if row[0][0].startswith("cf.")):
        found = getattr(cf, entry.removeprefix("cf.")).__bases__
        assert bases == [base.__name__ for base in found if base is not cf.Error], entry


def test_commands():
    assert entries("Commands") >= {f"cuferry {name}" for name in cli._COMMANDS} | {"cuferry --version"}
    assert re.findall(r"^### cuferry (\w+)", section("Commands"), re.M) == list(cli._COMMANDS)


@pytest.mark.parametrize("command", cli._COMMANDS)
def test_flags(command, monkeypatch):
    found = set()

    def note(parser, _):
        for action in parser._actions:
            found.update(action.option_strings or [action.metavar])
            found.update(action.choices or ())
        raise SystemExit

    monkeypatch.setattr(argparse.ArgumentParser, "parse_intermixed_args", note)
    with pytest.raises(SystemExit):
        cli.main([command])
    written = set()
    for entry in entries(f"cuferry {command}") - {"-- FLAGS"}:
        flag, *values = re.split(r"[ =]", entry)
        written |= {
            flag.removesuffix("..."),
            *(re.findall(r"\w+", entry.partition("{")[2]) if values else ()),
        }
    assert written == found - {"-h", "--help"}


def test_environment_variables():
    code = sources("*.py", "*.h", "*.cpp")
    read = set(re.findall(r'(?:environ\.get\(|environ\[|getenv\(|\bsetting\()"(\w+)"', code))
    written = entries("Environment variables")
    assert read <= written
    assert {name for name in written if f'"{name}"' not in code} == set()


def test_cmake_functions():
    found = re.findall(
        r"^function\((cuferry_\w+) (\w+)\)\n.*?cmake_parse_arguments\(PARSE_ARGV 1 arg (.*?)\)",
        sources("*.cmake"),
        re.M | re.S,
    )
    written = [set(re.findall(r"\w+", entry)) for entry in entries("CMake") if "(" in entry]
    assert sorted(map(sorted, written)) == sorted(
        sorted(re.findall(r"\w+", " ".join(each))) for each in found
    )
    targets = set(re.findall(r"add_library\((cuferry::\w+)", sources("*.cmake")))
    assert {entry for entry in entries("CMake") if "::" in entry} == targets


def test_macros():
    """Most macros serve the library and generated headers. The public ones are those that users are shown."""
    code = sources("*.h", "*.cmake")
    for entry in entries("Macros"):
        assert re.search(rf"# *(define|ifn?def|if defined\() ?{re.escape(entry)}(?!\w)", code), entry
    shown = {name for page in PAGES for name in re.findall(r"CUFERRY_[A-Z_]+", page.read_text())}
    listed = entries("Macros") | entries("Environment variables") | entries("CMake")
    assert shown == {name for entry in listed for name in re.findall(r"CUFERRY_[A-Z_]+", entry)}


def declared_in_cpp():
    """Each name of namespace cuferry, with a function's parameters and the members of a host's class.

    The members of views are on a page of their own, which tests/cpp/test_views_page.py tests.
    """
    from cuferry.reflect.clang import AccessSpecifier, CursorKind, parse

    text = "#include <cuferry/cuferry.h>\n#include <cuferry/eigen.h>\n"
    unit = parse("all.cpp", ["-DCUFERRY_CPU"], text=text, skip_bodies=True)
    assert not unit.errors
    functions = (CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE, CursorKind.CXX_METHOD)
    members = (*functions, CursorKind.FIELD_DECL, CursorKind.ENUM_CONSTANT_DECL)

    def entry(cursor):
        if cursor.kind not in functions:
            return cursor.spelling
        names = [each.spelling for each in cursor.get_children() if each.kind == CursorKind.PARM_DECL]
        return f"{cursor.spelling}({', '.join(names)})"

    def is_named(cursor):
        return re.fullmatch(r"(?!operator)\w*[^\W_]", cursor.spelling)

    spaces = [each for each in unit.cursor.get_children() if each.spelling == "cuferry"]
    for cursor in (each for space in spaces for each in space.get_children()):
        if cursor.kind == CursorKind.NAMESPACE or not is_named(cursor):
            continue
        yield entry(cursor)
        if not re.search(r"/kinds/(?!growable|with_capacity)|complex\.h$", cursor.location.file.name):
            for member in cursor.get_children():
                public = member.access_specifier not in (AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED)
                if member.kind in members and public and is_named(member):
                    yield f"{cursor.spelling}::{entry(member)}"


def test_cpp_names():
    pytest.importorskip("clang.cindex")
    written = {re.sub(r"<[^()]*>|\.\.\.| = [^,)]+", "", each) for each in entries("C++") - entries("Macros")}
    assert written == set(declared_in_cpp())
