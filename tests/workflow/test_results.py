import io
import json
import math
from pathlib import Path

import pandas as pd
import pytest

from ssmcast.exp.results import find_runs, gather
from ssmcast.model_code import version


def mse_cells(ssmcast, options=""):
    table = pd.read_csv(io.StringIO(ssmcast(f"results --format csv {options}")), dtype={"horizon": str})
    return table[table["metric"] == "mse"].set_index(["data", "horizon", "model"])


def test_means_over_seeds_and_horizons_in_every_format(ssmcast, add_run):
    for row in [
        ("A", 96, 1, 0.3),
        ("A", 96, 2, 0.5),
        ("A", 192, 1, 0.5),
        ("A", 192, 2, 0.9),
        ("B", 96, 1, 0.2),
    ]:
        add_run(*row)
    assert ssmcast("results --format markdown").splitlines()[2:5] == [
        "| T | 96 | 0.400 ± 0.141 | 0.200 ± 0.071 | **0.200** | **0.100** |",
        "| T | 192 | 0.700 ± 0.283 | 0.350 ± 0.141 | - | - |",
        "| T | Avg | 0.550 ± 0.212 | 0.275 ± 0.106 | - | - |",
    ]
    assert "0.200 *" in ssmcast("results runs")
    ssmcast("results --out table.tex")
    assert r"T & 96 & 0.400 $\pm$ 0.141 & 0.200 $\pm$ 0.071 & \textbf{0.200}" in Path("table.tex").read_text()
    assert set(mse_cells(ssmcast, "--split val")["mean"]) == {9}


@pytest.mark.parametrize("name", ["t.txt", "t.md", "t.tex", "t.csv"])
def test_only_an_earlier_table_is_overwritten(ssmcast, add_run, name):
    add_run("A", 96, 1, 0.9)
    for _ in range(2):
        ssmcast(f"results --out {name}")
    Path(name).write_text("my paper")
    assert "no earlier table" in ssmcast(f"results --out {name}", status=2)


def test_only_seeds_are_averaged(ssmcast, add_run):
    add_run("A", 96, 1, 0.9)
    add_run("A", 96, 1, 0.1)  # the same run again
    add_run("A", 96, 2, 0.2, lr=0.01)
    add_run("B", 96, 1, 0.3)
    add_run("B", 96, 1, 0.4, features="S")
    assert mse_cells(ssmcast)["mean"].to_dict() == {
        ("T features=M target=all", "96", "A train.lr=0.0001"): 0.1,
        ("T features=M target=all", "96", "A train.lr=0.01"): 0.2,
        ("T features=M target=all", "96", "B"): 0.3,
        ("T features=S target=a,b,OT", "96", "B"): 0.4,
    }


def test_a_look_back_that_follows_the_horizon_stays_one_column(ssmcast, add_run):
    add_run("A", 96, 1, 0.2, seq_len=96)
    add_run("A", 192, 1, 0.4, seq_len=192)
    assert mse_cells(ssmcast).loc[("T", "Avg", "A"), "mean"] == pytest.approx(0.3)


def test_one_run_for_several_horizons_fills_several_rows(ssmcast, add_run):
    add_run("A", 192, 1, 0.4, horizons=[96])
    assert mse_cells(ssmcast)["mean"].tolist() == pytest.approx([0.1, 0.4, 0.25])


def with_code(folder, code):
    meta = json.loads((folder / "meta.json").read_text())
    del meta["code"]
    (folder / "meta.json").write_text(json.dumps(meta | ({"code": code} if code else {})))


def notes():
    return "\n".join(gather(find_runs([Path("runs")]))[1])


def test_versions_of_the_code_share_no_mean_over_seeds_or_horizons(ssmcast, add_run):
    old, new = {"A.py": "1", "layers/Embed.py": "1"}, {"A.py": "1", "layers/Embed.py": "2"}
    with_code(add_run("A", 96, 1, 0.1), old)
    with_code(add_run("A", 192, 1, 0.2), new)
    with_code(add_run("A", 96, 2, 0.3), None)
    with_code(add_run("A", 96, 3, 0.5), None)
    with_code(add_run("B", 96, 1, 0.6), None)
    assert mse_cells(ssmcast)["mean"].to_dict() == {
        ("T", "96", f"A code={version(old)}"): 0.1,
        ("T", "192", f"A code={version(new)}"): 0.2,
        ("T", "96", "A code=unknown"): 0.4,
        ("T", "96", "B"): 0.6,
    }
    assert "changes layers/Embed.py." in notes() and "2 runs of A store no hash" in notes()


def test_runs_that_differ_in_des_both_count(ssmcast, table):
    flags = "--model Naive --data custom --root_path . --data_path t.csv --seq_len 8 --pred_len 4"
    for description in ("Exp", "no_norm_1"):
        ssmcast(f"{flags} --des {description}")
    models = mse_cells(ssmcast, "checkpoints").index.get_level_values("model")
    assert list(models) == ["Naive des=Exp", "Naive des=no_norm_1"]


def test_every_run_is_counted_or_named(ssmcast, add_run):
    repeated, diverged, bare = add_run("A", 96, 1, 0.9), add_run("A", 96, 2, math.nan), add_run("A", 96, 3, 1)
    (bare / "meta.json").unlink()
    add_run("A", 96, 1, 0.1)
    Path("runs/linked").symlink_to(add_run("A", 96, 4, 0.3).rename("elsewhere").resolve())
    Path("runs/loop").symlink_to(".")
    assert mse_cells(ssmcast)[["mean", "seeds"]].to_numpy().tolist() == [[0.2, 2]]
    assert all(str(run.resolve()) in notes() for run in (repeated, diverged, bare))


def test_names_stay_text(ssmcast, add_run):
    add_run("a_b", 96, 1, 0.1, data="=1|<b>&\\x\x1b")
    assert "\n'=1|" in ssmcast("results --format csv")
    assert r"| =1\|\<b\>\&\\x" in ssmcast("results --format markdown")
    latex = ssmcast("results --format latex")
    assert r"a\_b" in latex and r"\textgreater{}\&\textbackslash{}x" in latex
    assert "\x1b" not in ssmcast("results")


def test_unfinished_and_damaged_runs_are_left_out(ssmcast, add_run):
    assert "no folder runs" in ssmcast("results", status=2)
    (add_run("A", 96, 1, 0.1) / "metrics.json").unlink()
    assert "unfinished" in ssmcast("results", status=2)
    (add_run("A", 96, 2, 0.2) / "metrics.json").write_text('{"test": 1}')
    add_run("A", 96, 3, 0.3)
    assert mse_cells(ssmcast)["mean"].tolist() == [0.3]
