import json

import pytest

from cuferry.errors import ToolchainError
from cuferry.toolchain.compile_commands import Database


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
    (tmp_path / "b.cu").write_text('#include "shapes/disc.h"\n')
    build = database(tmp_path, *({"file": name, "command": f"nvcc -c {name}"} for name in ("a.cu", "b.cu")))
    header = tmp_path / "shapes/disc.h"
    assert build.device(header).file.name == "b.cu"
    assert build.exact(header) is None and build.host(header) is None


def test_a_missing_response_file_harms_only_its_own_entry(tmp_path):
    build = database(
        tmp_path, {"file": "a.cpp", "command": "g++ @gone.rsp"}, {"file": "b.cpp", "command": "g++ -DB"}
    )
    assert build.exact(tmp_path / "b.cpp").flags == ["-DB"]
    with pytest.raises(ToolchainError, match=r"gone\.rsp"):
        _ = build.exact(tmp_path / "a.cpp").flags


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
