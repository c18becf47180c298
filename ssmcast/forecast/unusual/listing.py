"""The events for the user: a table of the odd values, and a sentence on each event that matters most."""

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.forecast.unusual.lanes import file_columns

NAMED = 5  # events get a sentence each; a panel's others are only counted


def table(data: Dataset, records: np.ndarray) -> pd.DataFrame:
    columns = ["unique_id"] * bool(data.series.ids) + ["ds", "target", "kind", "actual", "expected"]
    return _odd_values(data, records)[columns]


def findings(data: Dataset, records: np.ndarray) -> list[str]:
    """Events that reach the last row come first, since they move the forecast; then the latest."""
    values = _odd_values(data, records)
    events = values.groupby(["lane", "onset"]).agg(
        **{name: (name, "last") for name in ("unique_id", "target", "kind", "open", "lasting")},
        start=("ds", "first"),
        end=("ds", "last"),
        rows=("ds", "size"),
        actual=("actual", "mean"),
        expected=("expected", "mean"),
    )
    events = events.sort_values(["open", "end"], ascending=False, kind="stable")
    sentences = [_sentence(event) for _, event in events.head(NAMED).iterrows()]
    if len(rest := events["kind"].iloc[NAMED:]):
        counts = ", ".join(f"{n:,} {kind}{'s' * (n > 1)}" for kind, n in rest.value_counts().items())
        sentences.append(f"Also unusual, and listed in unusual.csv: {counts}.")
    return sentences


def _odd_values(data: Dataset, records: np.ndarray) -> pd.DataFrame:
    series, target = np.divmod(records["lane"], len(data.layout.targets))
    inside = records["row"] < data.lengths[series]
    rows = data.bounds[series] + records["row"] * inside
    observed = inside & ~np.isnan(data.raw[rows, len(data.layout.past) + target])
    values = pd.DataFrame(
        {
            **{name: records[name] for name in ("lane", "onset", "expected", "lasting")},
            "unique_id": np.array(data.series.ids or [""], dtype=object)[series],
            "ds": data.series.frequency.stamps(data.series.positions[rows]),
            "target": np.array(data.layout.targets, dtype=object)[target],
            "actual": data.series.values[rows, file_columns(data)[target]],
            "closing": inside & records["over"],
            "odd": observed & ~records["over"],
        }
    )
    values["lasting"] = values["lasting"].where(values["odd"] | values["closing"])
    events = values.groupby(["lane", "onset"])
    values["open"], values["lasting"] = (
        ~events["closing"].transform("any"),
        events["lasting"].transform("last"),
    )
    values["kind"] = np.select(
        [records["outage"], values["lasting"] > 0.5, events["odd"].transform("sum") > 1],
        ["outage", "shift", "shock"],
        "outlier",
    )
    return values[values["odd"]].reset_index(drop=True)


def _sentence(event: pd.Series) -> str:
    name = f"'{event.target}'" + (f" of {event.unique_id}" if event.unique_id else "")
    start, end = _time(event.start), _time(event.end)
    when = f"at {start}" if event.rows == 1 else f"from {start} to {end}"
    if event.kind == "shift":
        when = f"from {start} on"
    about = "about " * (event.rows > 1 and event.kind != "outage")
    if event.lasting > 0.5:
        treatment = (
            "The forecast stays at zero" if event.kind == "outage" else "The forecast keeps that level"
        )
    else:
        treatment = "The forecast returns to the usual level" if event.open else "The forecast leaves it out"
    doubt = "; the bands allow for either level" * bool(event.open and event.lasting < 1)
    return (
        f"{event.kind.capitalize()}: {name} was {about}{_number(event.actual)} {when}, where about "
        f"{_number(event.expected)} was expected. {treatment}{doubt}."
    )


def _time(stamp: object) -> str:
    return str(stamp).removesuffix(" 00:00:00")


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
