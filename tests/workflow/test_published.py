import io
from pathlib import Path

import pandas as pd
import pytest

from ssmcast.cli import main

ETT = {"data": "ETTh1", "source": {"split": [8640, 2880, 2880], "repair": False}}
PAPERS = """\
data,horizon,model,mse,mae
ETTh1,96,P,0.386,0.405
ETTh1,192,P,0.441,0.436
ETTh1,336,P,0.487,0.458
ETTh1,720,P,0.503,0.491
ETTh1,Avg,P,0.454,0.447
ETTh1,Avg,Q,0.425,-
ECL,96,P,0.148,0.240
"""


def published(ssmcast, text=PAPERS):
    Path("papers.csv").write_text(text, encoding="utf-8")
    table = pd.read_csv(io.StringIO(ssmcast("results --published papers.csv --format csv")), dtype=str)
    table = table[(table["metric"] == "mse") & (table["seeds"] == "0")]
    return {(row.horizon, row.model): float(row.mean) for row in table.itertuples()}


def test_a_papers_mean_stands_only_beside_a_mean_over_the_same_horizons(ssmcast, add_run):
    for horizon in (96, 192):
        add_run("A", horizon, 1, 0.4, **ETT)
    assert published(ssmcast) == {
        ("96", "P (published)"): 0.386,
        ("192", "P (published)"): 0.441,
        ("Avg", "P (published)"): pytest.approx(0.4135),
    }
    for horizon in (336, 720):
        add_run("A", horizon, 1, 0.5, **ETT)
    found = published(ssmcast)
    assert (found["Avg", "P (published)"], found["Avg", "Q (published)"]) == (0.454, 0.425)


def test_the_best_and_the_second_in_every_format(ssmcast, add_run):
    add_run("A", 96, 1, 0.4, **ETT)
    add_run("B", 96, 1, 0.9, **ETT)
    published(ssmcast)
    command = "results --published papers.csv --second --format"
    assert "| *0.400* | **0.200** | 0.900 | 0.450 | **0.386** | *0.405* |" in ssmcast(f"{command} markdown")
    assert r"\underline{0.400} & \textbf{0.200} & 0.900" in ssmcast(f"{command} latex")
    assert "0.400 +" in (text := ssmcast(f"{command} terminal")) and "One seed each" in text
    table = pd.read_csv(io.StringIO(ssmcast(f"{command} csv")))
    assert table["mean"][table["second"]].tolist() == [0.4, 0.405]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"data": "ETTh1"}, "data.split"),
        ({"data": "demo", "source": {"path": "ETTh1.csv"}}, "data.split"),
        (ETT | {"features": "S"}, "features"),
        (ETT | {"eval_windows": 50}, "eval_windows"),
    ],
)
def test_runs_of_another_protocol_get_no_published_neighbours(ssmcast, add_run, capsys, keys, cause):
    add_run("A", 96, 1, 0.4, **keys)
    assert not published(ssmcast)
    main(["results", "--published", "papers.csv"])
    notes = capsys.readouterr().err
    assert f"from the papers' in {cause}" in notes and "there is no run: ECL" in notes


@pytest.mark.parametrize(
    "text",
    [
        "Dataset;Pred_Len;Method;MSE\nETTh1;96;P;0,386\n;192;;0,441 ± 0,002\n",
        "data,horizon,P MSE,P MAE\netth1,96,**.386**,.4\n,192,.441,.4\n",
        "data,horizon,model,metric,value\nETTh1,96,P,MSE,0.386\nETTh1,192,p,MSE,0.441\n",
    ],
)
def test_tables_as_papers_lay_them_out(ssmcast, add_run, text):
    add_run("A", 192, 1, 0.4, horizons=[96], **ETT)
    assert list(published(ssmcast, text).values()) == pytest.approx([0.386, 0.441, 0.4135])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("horizon", "steps", "needs the columns"),
        ("0.441", "0.4.41", "In row 3, '0.4.41' is no score"),
        ("192", "two days", "no horizon"),
        ("192", "96", "rows 2, 3 have different figures"),
    ],
)
def test_a_faulty_table_is_refused(ssmcast, add_run, old, new, cause):
    add_run("A", 96, 1, 0.4, **ETT)
    Path("papers.csv").write_text(PAPERS.replace(old, new))
    assert cause in ssmcast("results --published papers.csv", status=2)
    assert "test scores" in ssmcast("results --published papers.csv --split val", status=2)
