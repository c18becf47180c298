import numpy as np
import pandas as pd
import pytest

from ssmcast.config.compose import compose
from ssmcast.data_provider.layout import choose_layout
from ssmcast.data_provider.sources import load_series

HOURS = pd.date_range("2016-07-01 02:00", periods=300, freq="h").astype(str)
DAYS = [f"{day.year}/{day.month}/{day.day} 0:00" for day in pd.date_range("1990-01-01", periods=300)]


@pytest.mark.parametrize(
    ("name", "dates", "columns", "frequency"),
    [
        ("Exchange", DAYS, 8, "daily"),
        ("Electricity", HOURS, 321, "hourly"),
        ("Traffic", HOURS, 862, "hourly"),
    ],
)
def test_a_table_in_a_presets_style_keeps_its_numbered_columns(name, dates, columns, frequency, tmp_path):
    values = np.random.default_rng(0).integers(0, 3000, (300, columns)).astype(float)
    values[:, 1], values[200:, 2] = 0, 0
    names = [*map(str, range(columns - 1)), "OT"]
    pd.DataFrame(values, pd.Index(dates, name="date"), names).to_csv(tmp_path / "table.csv")
    config = compose([f"data={name}", f"data.path={tmp_path / 'table.csv'}"])
    series = load_series(config.data)
    np.testing.assert_array_equal(series.values, values)
    assert (choose_layout(series, config)[0].targets, str(series.frequency)) == (names, frequency)
