import json

import pytest

from cuferry.compile.compile_commands import Database
from cuferry.errors import ToolchainError


def database(folder, *entries):
    listed = [{"directory": str(folder), **entry} for entry in entries]
    (folder / "compile_commands.json").write_text(json.dumps(listed), encoding="utf-8-sig")
    return Database(folder)


def test_both_forms_give_the_same_flags_without_launcher_input_or_output(tmp_path):
    words = ["ccache", "nvcc", "-Iinc", "-Xcompiler=-mavx,-DHOST", "-x", "cu", "-c", "a.cpp", "-o", "a.o"]
    build = database(
        tmp_path, {"file": "a.cpp", "arguments": words}, {"file": "a.cpp", "command": " ".join(words)}
    )
    for command in build.commands:
        assert (command.compiler, command.is_cuda) == ("nvcc", True)
        assert command.host_flags == [f"-I{tmp_path}/inc", "-mavx", "-DHOST"]


def test_a_header_takes_the_command_of_a_source_that_includes_it(tmp_path):
    (tmp_path / "shapes").mkdir()
    texts = {"a.cu": "#ifdef HOOK\n#include HOOK\n#endif", "b.cu": '#include "shapes/all.h"'}
    for name, text in (texts | {"shapes/all.h": '/* */ #include "disc.h"', "shapes/disc.h": ""}).items():
        (tmp_path / name).write_text(text)
    build = database(tmp_path, *({"file": name, "command": f"nvcc -D{name[0]} -c {name}"} for name in texts))
    header = tmp_path / "shapes/disc.h"
    assert [command.file.name for command in build.reading(header)] == ["b.cu"]
    assert build.own(header) == build.nearest(header, cuda=False) == []


def test_each_set_of_flags_that_may_read_a_header_counts_once(tmp_path):
    texts = dict.fromkeys(("a.cpp", "same.cpp", "c.c"), '#include "rig.h"')
    for name, text in (texts | {"macro.cpp": "#include NAME", "apart.cpp": "", "rig.h": ""}).items():
        (tmp_path / name).write_text(text)
    lines = [
        "g++ -o a.o a.cpp",
        "g++ -osame.o same.cpp",
        "gcc -std=c11 c.c",
        "g++ -DNAME='<rig.h>' macro.cpp",
    ]
    lines += ["g++ -DAPART apart.cpp", "g++ -DGENERATED later.cpp"]
    build = database(tmp_path, *({"file": line.split()[-1], "command": line} for line in lines))
    assert [(command.file.name, command.flags) for command in build.reading(tmp_path / "rig.h")] == [
        ("a.cpp", []),
        ("c.c", []),
        ("macro.cpp", ["-DNAME=<rig.h>"]),
        ("later.cpp", ["-DGENERATED"]),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "env LANG=C nvcc -DWIDE",
        "/usr/bin/env -i -u CC -- sccache nvcc -DWIDE",
        "env -S 'LANG=C nvcc -DWIDE'",
        "LANG=C time -p nice -n 5 ccache distcc nvcc -DWIDE",
        "ccache compiler_check=content nvcc -DWIDE",
        "cmake -E env LANG=C nvcc -DWIDE",
        "/opt/tools/launch.sh nvcc -DWIDE",
        "env NVCC_APPEND_FLAGS=-DWIDE nvcc",
        "cd inner && nvcc @flags",
        "env -C inner nvcc --options-file flags",
        "nvcc -Xcompiler @inner/flags",
        "nvcc -Xcompiler='-Wp\\,-DWIDE'",
    ],
)
def test_the_compiler_and_its_flags_behind_a_wrapper(tmp_path, line):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/flags").write_text("-DWIDE")
    (command,) = database(tmp_path, {"file": "k.cu", "command": line}).commands
    assert (command.compiler, command.host_flags) == ("nvcc", ["-DWIDE"])


def test_a_missing_response_file_harms_only_its_own_entry(tmp_path):
    build = database(
        tmp_path, {"file": "a.cpp", "command": "g++ @gone.rsp"}, {"file": "b.cpp", "command": "g++ -DB"}
    )
    assert build.own(tmp_path / "b.cpp")[0].flags == ["-DB"]
    with pytest.raises(ToolchainError, match=r"gone\.rsp"):
        _ = build.own(tmp_path / "a.cpp")[0].flags


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[{", "not valid JSON"),
        ("{}", "list of compile commands"),
        ('[{"file": "a.cu"}]', "entry 1: expected `directory`"),
        ('[{"directory": ".", "file": "a.cu", "command": ""}]', "command is empty"),
    ],
)
def test_a_damaged_database_names_the_cause(tmp_path, text, cause):
    (tmp_path / "compile_commands.json").write_text(text)
    with pytest.raises(ToolchainError, match=cause):
        Database(tmp_path)
