"""One of the report's charts as a plotly figure."""

from typing import TYPE_CHECKING

import pandas as pd

from ssmcast.data_provider.names import match_names
from ssmcast.errors import InputError, unknown
from ssmcast.forecast.report.charts import Charts
from ssmcast.forecast.report.results import Forecasts

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def plot(
    ahead: Forecasts, backtest: pd.DataFrame | None, series: object, target: str | None, effects: bool
) -> "Figure":
    from plotly.graph_objects import Figure

    row = _chosen(ahead, series, target)
    charts, name = Charts(ahead, backtest, [row]), ahead.series["name"][row]
    if chart := charts.effects(row) if effects else charts.forecast(row):
        return Figure(chart.figure(name))
    raise InputError(f"The forecast of '{name}' has no effects to show. Leave out effects=True.")


def _chosen(ahead: Forecasts, series: object, target: str | None) -> int:
    """Of the rows of `ahead.series` that fit, the largest of the first target."""
    rows = ahead.series
    if series is not None and "unique_id" not in rows:
        raise InputError("The table has no ids, so series= names nothing. Choose a column with target=.")
    for kind, column, name in (("series", "unique_id", series), ("target", "target", target)):
        if name is not None:
            known = list(rows[column].unique())
            if (place := match_names([str(name)], known)[0]) < 0:
                raise unknown(kind, str(name), known)
            rows = rows[rows[column] == known[place]]
    return int(ahead.sizes[rows.index[rows["target"] == rows["target"].iloc[0]]].idxmax())
