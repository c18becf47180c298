"""The new values that fell outside the last forecast's widest band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssmcast.data_provider.names import match_names
from ssmcast.data_provider.scaling import Floats
from ssmcast.data_provider.series import SeriesSet
from ssmcast.forecast.unusual.listing import name_of, number, time_of

NAMED = 3  # values in the finding


@dataclass(frozen=True)
class Breaches:
    rows: pd.DataFrame  # of that forecast, with the `actual` value; the furthest, by the band's width, first
    compared: int
    level: float

    @classmethod
    def of(cls, forecast: pd.DataFrame, series: SeriesSet, levels: Sequence[float]) -> "Breaches":
        """A forecast starts after its series' last value, so whatever has a value there is new."""
        if not levels:
            return cls.none(forecast)
        actual, level = _actual(forecast, series), max(levels)
        low, high = (forecast[f"{side}_{level:g}"].to_numpy() for side in ("lo", "hi"))
        beyond = np.maximum(low - actual, actual - high)
        # Forecasts are rounded, so a value that has never changed may lie a hair outside its band.
        outside = np.flatnonzero(
            (beyond > 0) & ~np.isclose(actual, actual.clip(low, high), rtol=1e-5, atol=0)
        )
        outside = outside[np.argsort((high - low)[outside] / beyond[outside], kind="stable")]
        return cls(_beside(forecast.iloc[outside], actual[outside]), int((~np.isnan(actual)).sum()), level)

    @classmethod
    def none(cls, forecast: pd.DataFrame) -> "Breaches":
        return cls(_beside(forecast.iloc[:0], np.zeros(0)), 0, 0)

    @property
    def findings(self) -> list[str]:
        if self.rows.empty:
            return []
        low, high = f"lo_{self.level:g}", f"hi_{self.level:g}"
        furthest = "; ".join(
            f"{name_of(row['target'], row.get('unique_id', ''))} was {number(row['actual'])} at "
            f"{time_of(row['ds'])}, not {number(row[low])} to {number(row[high])}"
            for row in self.rows.head(NAMED).to_dict("records")
        )
        due = round(self.compared * (1 - self.level / 100))
        chance = f", where chance would put about {due:,}" * bool(due)
        lead = "The furthest: " * (len(self.rows) > NAMED)
        return [
            f"Outside the last {self.level:g}% band: {len(self.rows):,} of {self.compared:,} new "
            f"value{'s' * (self.compared > 1)}{chance}. {lead}{furthest}."
        ]


def _beside(rows: pd.DataFrame, actual: Floats) -> pd.DataFrame:
    rows = rows.reset_index(drop=True)
    rows.insert(rows.columns.get_loc("forecast"), "actual", actual)
    return rows


def _actual(forecast: pd.DataFrame, series: SeriesSet) -> Floats:
    """For each row of the forecast; NaN where the table has no value, as for a total."""
    which = _places(forecast["unique_id"], series.ids) if series.ids else np.zeros(len(forecast), np.int64)
    starts, stops = series.bounds[which], series.bounds[which + 1]
    rows = starts + series.frequency.positions(forecast["ds"]) - series.positions.take(starts, mode="clip")
    there = (which >= 0) & (rows >= starts) & (rows < stops)
    return np.where(there, series.values[rows * there, _places(forecast["target"], series.columns)], np.nan)


def _places(names: pd.Series, known: list[str]) -> np.ndarray:
    codes, distinct = pd.factorize(names)
    return np.array(match_names(distinct.tolist(), known))[codes]
