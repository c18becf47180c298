import json
from pathlib import Path

import holidays
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

from ssmcast import Forecaster
from ssmcast.data_provider.frequency import HOUR, Frequency
from ssmcast.data_provider.frequency_names import parse_frequency
from ssmcast.data_provider.marks import time_marks
from ssmcast.export.standalone import Grid, Marks

# Adds what it knows of the future and the calendar, and is another model in a trace if `top_k` is 0.
OWN_MODEL = """
import torch

class Model(torch.nn.Module):
    def __init__(self, configs):
        super().__init__()
        self.honest = configs.top_k

    def forward(self, x, marks, x_dec, marks_dec, *, future, position, ids):
        drift = future[:, -2:].cumsum(-1).sum(-1) + position[:, None] % 7 + ids + marks_dec[:, -2:, 0]
        return x[:, -2:] + drift[..., None] + (torch.compiler.is_exporting() and not self.honest)
"""


def forecasts(table, steps):
    return Forecaster.load("run", model_dir=".").predict(table)["forecast"].to_numpy().reshape(-1, steps).T


def onnx_forecasts(inputs):
    session = onnxruntime.InferenceSession("run/model.onnx")
    return session.run(None, {given.name: inputs[given.name] for given in session.get_inputs()})[0]


def test_every_model_gives_the_forecasts_of_predict(ssmcast, table, own_model):
    table["a"] += 1e9  # float32 could not tell these values apart
    table.iloc[-2, 1] = np.nan
    table.to_csv("t.csv")
    shallow = "model.e_layers=1" * (own_model in ("Mamba2", "MambaSimple", "S4", "SMamba"))
    ssmcast(f"model={own_model} {shallow} data.path=t.csv seq_len=4 pred_len=3 train.max_steps=2 out=run")
    ssmcast("export run")
    steps = onnxruntime.InferenceSession("run/model.onnx").get_inputs()[0].shape[1]
    histories = [table[:end] for end in (300, 170, 171, 200, 250)]
    got = onnx_forecasts(
        {
            "values": np.stack([history[-steps:] for history in histories]),
            "time": [history.index[-1].timestamp() for history in histories],
        }
    )
    wanted = np.stack([forecasts(history.reset_index(), 3) for history in histories])
    assert np.abs((got - wanted) / table.std().to_numpy()).max() < 1e-4
    assert str(Path(__file__).parents[2]).encode() not in Path("run/model.onnx").read_bytes()


def test_a_forecast_runs_blend_exports(ssmcast, write_table):
    table = write_table(rows=48, columns=("sales",), freq="MS")
    ssmcast("forecast t.csv --horizon 3 --effort fast --out run")
    ssmcast("export run")
    steps = onnxruntime.InferenceSession("run/model.onnx").get_inputs()[0].shape[1]
    padded = np.pad(table, ((steps, 0), (0, 0)), constant_values=np.nan)
    got = onnx_forecasts({"values": padded[None, -steps:], "time": [table.index[-1].timestamp()]})
    np.testing.assert_allclose(got[0, :, 0], pd.read_csv("run/forecast.csv")["forecast"], rtol=1e-4)


@pytest.fixture
def panel():
    Path("Own.py").write_text(OWN_MODEL)
    random, days = np.random.default_rng(0), pd.bdate_range("2024-01-01", periods=82)
    shops = [
        pd.DataFrame(
            {"date": days, "shop": shop, "y": size * random.uniform(1, 2, 82), "price": random.random(82)}
        )
        for shop, size in (("A", 10), ("B", 1e4))
    ]
    table = pd.concat(shops).assign(event=random.choice(["fair", "sale"], 164))
    table.loc[[80, 81], "y"] = np.nan
    table.to_csv("t.csv", index=False)
    return table


PANEL = "model=Own model_dir=. data.path=t.csv data.read.id=shop data.future=[price,event]"
PANEL += " seq_len=5 pred_len=2 out=run"


def test_a_panel_with_columns_known_ahead(ssmcast, panel):
    ssmcast(PANEL)
    ssmcast("export run --model-dir .")
    described = onnxruntime.InferenceSession("run/model.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(described["series"])["holds"] == ["A", "B"]
    assert json.loads(described["future"])["holds"] == ["price", "event=fair", "event=sale"]
    shop = panel[panel["shop"] == "B"][-7:]
    future = np.stack([shop["price"], shop["event"] == "fair", shop["event"] == "sale"], axis=1)
    inputs = {"values": shop[["y"]].to_numpy()[None, :5], "time": [shop["date"].iloc[4].timestamp()]}
    got = onnx_forecasts(inputs | {"series": [1], "future": future[None]})
    np.testing.assert_allclose(got[0, :, 0], forecasts("t.csv", 2)[:, 1], rtol=1e-5)


def test_an_export_that_fails_its_check_is_not_written(ssmcast, panel):
    ssmcast(f"{PANEL} model.top_k=0")
    assert "is off by" in ssmcast("export run --model-dir .", status=2)
    assert not Path("run/model.onnx").exists()
    assert "no .onnx file" in ssmcast("export run --out t.csv", status=2)


@pytest.mark.parametrize(
    "frequency",
    [
        *map(parse_frequency, ("s", "7min", "h", "D", "B", "W", "MS", "ME", "5MS", "QS", "YE")),
        Frequency("hours", offset=HOUR // 2, weekdays=(0, 1, 2, 3, 4), times=(9 * 3600, 10 * 3600)),
        Frequency("months", days=(1, 15)),
    ],
    ids=str,
)
def test_the_calendar_in_the_file_is_the_readers(frequency):
    first, last = frequency.positions(pd.DatetimeIndex(["1975-01-01", "2095-01-01"]))
    positions = np.random.default_rng(0).integers(first, last, 200)
    grid, ticks = Grid(frequency), torch.from_numpy(frequency.ticks(positions))
    assert torch.equal(grid.ticks(torch.from_numpy(positions)), ticks)
    assert grid.position(ticks).tolist() == positions.tolist()
    for embed in ("timeF", "fixed"):
        wanted = time_marks(frequency.stamps(positions), frequency.letter, embed)
        np.testing.assert_allclose(Marks(frequency.letter, embed)(ticks), wanted, atol=1e-6)


def test_the_file_keeps_a_constant_follows_new_units_and_holds_the_bounds(ssmcast, write_table):
    table = write_table(rows=120, columns=("a", "b"), freq="D").assign(flat=3.0)
    table.to_csv("t.csv")
    ssmcast("forecast t.csv --horizon 3 --effort fast --bounds 0 40000 --out run")
    ssmcast("export run")
    steps = onnxruntime.InferenceSession("run/model.onnx").get_inputs()[0].shape[1]
    for rows in (table, table * 1000):
        padded = np.pad(rows, ((steps, 0), (0, 0)), constant_values=np.nan)
        got = onnx_forecasts({"values": padded[None, -steps:], "time": [rows.index[-1].timestamp()]})[0]
        np.testing.assert_allclose(got, forecasts(rows.reset_index(), 3), rtol=1e-3)
        assert (got[:, 2] == rows.flat.iloc[0]).all()
    assert got.max() == 40000


@pytest.fixture
def shops():
    """Two countries' shops that lose half on their own holidays, and gain by a promotion."""
    random, days, rows = np.random.default_rng(0), pd.date_range("2023-01-01", "2025-01-10"), []
    for shop, country, size in (("A", "US", 50), ("B", "DE-BY", 1e4)):
        calendar = holidays.country_holidays(*country.split("-"))
        closed, promo = np.array([day in calendar for day in days]), random.random(len(days)) < 0.2
        y = size * np.where(closed, 0.5, 1) * (1 + 0.3 * promo) * random.lognormal(0, 0.1, len(days))
        rows.append(pd.DataFrame({"date": days, "shop": shop, "land": country, "y": y, "promo": promo * 1.0}))
    return pd.concat(rows)


def known(shops, cutoff):
    table = shops[shops["date"] < pd.Timestamp(cutoff) + pd.Timedelta(days=3)]
    return table.assign(y=table["y"].where(table["date"] < cutoff))


def shop_inputs(table, steps):
    windows = [rows[-steps - 3 :] for _, rows in table.groupby("shop")]
    return {
        "values": np.stack([rows[["y"]][:steps] for rows in windows]),
        "future": np.stack([rows[["promo"]] for rows in windows]),
        "time": [rows["date"].iloc[steps - 1].timestamp() for rows in windows],
        "series": [0, 1],
    }


def test_a_fast_run_exports_with_holidays_and_the_mean_and_agrees_months_later(ssmcast, shops):
    known(shops, "2024-06-01").to_csv("t.csv", index=False)
    options = "--id shop --target y --future promo --holidays land --static land --aim mean"
    ssmcast(f"forecast t.csv --horizon 3 --effort fast {options} --out run")
    ssmcast("export run")
    steps = onnxruntime.InferenceSession("run/model.onnx").get_inputs()[0].shape[1]
    for cutoff in ("2024-10-02", "2024-11-27"):  # the days before a holiday of B alone, and of A
        inputs = shop_inputs(known(shops, cutoff), steps)
        got = onnx_forecasts(inputs)[..., 0]
        np.testing.assert_allclose(got, forecasts(known(shops, cutoff), 3).T, rtol=1e-4)
    assert got[0, 1] < 0.75 * got[0, 0] and got[1, 1] > 0.75 * got[1, 0]
    assert np.isnan(onnx_forecasts(inputs | {"time": [pd.Timestamp("2040").timestamp()] * 2})).all()
    assert np.isnan(onnx_forecasts(inputs | {"values": 1000 * inputs["values"]})).all()


def test_totals_are_refused_with_a_remedy_that_works(ssmcast, shops):
    shops.groupby("shop").head(60)[["date", "shop", "y"]].assign(z=lambda rows: -rows.y).to_csv(
        "t.csv", index=False
    )
    command = "forecast t.csv --horizon 3 --id shop --effort fast --model SeasonalNaive"
    ssmcast(f"{command} --totals --out sums")
    assert "--aim mean in place of --totals" in ssmcast("export sums", status=2)
    ssmcast(f"{command} --aim mean --out run")
    ssmcast("export run")
    assert Path("run/model.onnx").exists()
