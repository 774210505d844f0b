import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from cuferry.cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def document(self):
        return json.loads(self.out)

    @property
    def types(self):
        return {entry["name"]: entry for entry in self.document["types"]}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty working folder. Its path is in each result's key, so tests can share a cache."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def check(capsys):
    def run(*words, format="json"):
        status = main(["check", f"--format={format}", *map(str, words)])
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def quick(check):
    """For what does not depend on the device compiler: NVRTC answers many times sooner than nvcc."""
    return lambda *words, **options: check("--nvrtc-only", *words, **options)


@pytest.fixture
def write():
    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write
