"""Each way of installing cuferry runs the README's example, away from the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from manual import README, ROOT, samples

pytestmark = pytest.mark.install


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def built(kind, folder):
    run(sys.executable, "-m", "build", "--no-isolation", f"--{kind}", "--outdir", folder / "dist", ROOT)
    return ["--no-build-isolation", *(folder / "dist").iterdir()]


@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_the_readme_example_runs(way, tmp_path, monkeypatch):
    if way == "git" and not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("SKBUILD_BUILD_DIR", str(tmp_path / "build"))
    monkeypatch.setenv("SKBUILD_CMAKE_ARGS", "-DCMAKE_CXX_FLAGS_RELEASE=-O0")  # It builds sooner.

    # The new environment borrows this one's dependencies. It reads none of its .pth files, which lead
    # to the checkout.
    home = tmp_path / "environment"
    venv.create(home)
    site = Path(sysconfig.get_path("platlib", "venv", {"platbase": home}))
    (site / "dependencies.pth").write_text(sysconfig.get_path("platlib"))
    python = home / "bin" / "python"

    package = [f"git+{ROOT.as_uri()}"] if way == "git" else built(way, tmp_path)
    run(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", "--no-cache-dir", *package)

    where = run(python, "-c", "import cuferry._native as n, cuferry; print(n.__file__, cuferry.__file__)")
    assert {Path(file).parent for file in where.split()} == {site / "cuferry"}
    Path("example.py").write_text(samples(README)[0])
    assert run(python, "example.py", env=os.environ | {"CUFERRY_CACHE_DIR": str(tmp_path / "cache")})

    def folder(flag):
        found = Path(run(home / "bin" / "cuferry", "info", flag).strip())
        assert found.is_relative_to(site)
        return found

    assert (folder("--include-dir") / "cuferry" / "cuferry.h").exists()
    assert (folder("--cmake-dir") / "cuferry-config.cmake").exists()
    for shipped in ("py.typed", "types/declare/aliases.pyi", "reflect/clang_include/cuferry_as_nvcc.h"):
        assert (site / "cuferry" / shipped).exists()
