import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from ssmcast.cli import main

ROOT = Path(__file__).parent.parent
SALES = ROOT / "examples" / "sales.csv"
LINKED = ("configs", "data_provider", "examples", "exp", "layers", "models")


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(("ssmcast", *path.parent.relative_to(ROOT).parts[top == "ssmcast" :]))
        for top in ("ssmcast", *LINKED)
        for path in (ROOT / top).rglob("__init__.py")
    }
    assert set(listed) == found


def test_init_writes_what_a_checkout_has_and_overwrites_nothing(tmp_path):
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples" / "promo.csv").write_text("mine")
    assert main(["init", str(tmp_path)]) == 0
    for name in ("run.py", "examples/sales.csv"):
        assert (tmp_path / name).read_bytes() == (ROOT / name).read_bytes()
    assert (tmp_path / "examples" / "promo.csv").read_text() == "mine"


def test_a_checkout_without_links_trains_and_forecasts(tmp_path):
    """As git makes it on Windows: each link is a small file that holds its target."""
    for name in ("ssmcast", *LINKED):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns(*LINKED))
    for name in LINKED:
        (tmp_path / "ssmcast" / name).write_text(f"../{name}")
    code = f"""
import ssmcast
from ssmcast.cli import main
from ssmcast.exp.engine import trainer
assert trainer.__file__.startswith({str(tmp_path)!r})
assert main(["model=Linear"]) == main(["init", "new"]) == 0
assert main(["forecast", {str(SALES)!r}, "--horizon", "3", "--model", "Linear"]) == 0
"""
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, check=True
    )
    assert len(list(tmp_path.glob("runs/*/metrics.json"))) == 2
