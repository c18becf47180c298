"""The events for the user: a table of the odd values, and a sentence on each event that matters most."""

import numpy as np
import pandas as pd

from ssmcast.data_provider.dataset import Dataset
from ssmcast.errors import listed
from ssmcast.forecast.unusual.lanes import file_columns

NAMED = 5  # events get a sentence each; a panel's others are only counted


def table(data: Dataset, records: np.ndarray) -> pd.DataFrame:
    columns = ["unique_id"] * bool(data.series.ids) + ["ds", "target", "kind", "actual", "expected"]
    return odd_values(data, records)[columns]


def findings(data: Dataset, records: np.ndarray, told: np.ndarray) -> list[str]:
    events = _events(data, records) if len(records) else []
    return events + ([] if told.any() else _launches(data))


def _events(data: Dataset, records: np.ndarray) -> list[str]:
    """Events that reach the last row come first, since they move the forecast; then the latest."""
    grouped = odd_values(data, records).groupby(["lane", "onset"])
    events = grouped.last().assign(start=grouped["ds"].first(), **grouped[["actual", "expected"]].mean())
    events = events.sort_values(["open", "end"], ascending=False, kind="stable")
    sentences = [_sentence(event) for _, event in events.head(NAMED).iterrows()]
    if len(rest := events["kind"].iloc[NAMED:]):
        counts = ", ".join(f"{n:,} {kind}{'s' * (n > 1)}" for kind, n in rest.value_counts().items())
        sentences.append(f"Also unusual, and listed in unusual.csv: {counts}.")
    return sentences


def odd_values(data: Dataset, records: np.ndarray) -> pd.DataFrame:
    """Each with what became of its event."""
    closing, records = records[records["over"]], records[~records["over"]]
    keys = [part["lane"] * len(data.raw) + part["onset"] for part in (closing, records)]
    closing = closing[np.searchsorted(*keys)]
    series, target = np.divmod(records["lane"], len(data.layout.targets))
    starts, lengths, stamps = data.bounds[series], data.lengths[series], data.series.frequency.stamps
    rows, last = starts + records["row"], starts + np.minimum(closing["row"], lengths) - 1
    going_on = closing["row"] >= lengths
    latest = pd.Series(records["lasting"]).groupby(keys[1]).transform("last")
    lasting = np.where(going_on, latest, closing["lasting"])
    kinds = [records["outage"], lasting > 0.5, last > starts + records["onset"]]
    values = {
        "lane": records["lane"],
        "onset": records["onset"],
        "unique_id": np.array(data.series.ids or [""], dtype=object)[series],
        "ds": stamps(data.series.positions[rows]),
        "target": np.array(data.layout.targets, dtype=object)[target],
        "kind": np.select(kinds, ["outage", "shift", "shock"], "outlier"),
        "actual": data.series.values[rows, file_columns(data)[target]],
        "expected": records["expected"],
        "end": stamps(data.series.positions[last]),
        "open": going_on,
        "lasting": lasting,
    }
    observed = ~np.isnan(data.raw[rows, len(data.layout.past) + target])
    return pd.DataFrame(values)[observed].reset_index(drop=True)


def _sentence(event: pd.Series) -> str:
    start, end = time_of(event.start), time_of(event.end)
    when = f"at {start}" if start == end else f"from {start} {'on' if event.kind == 'shift' else f'to {end}'}"
    about = "about " * (start != end and event.kind != "outage")
    if event.lasting <= 0.5:
        treatment = "returns to the usual level" if event.open else "leaves it out"
    elif event.kind == "outage":
        treatment = "stays at zero"
    else:
        treatment = "keeps the new level" if event.open else "allows for it"
    doubt = "; the bands allow for either level" * bool(event.open and event.lasting < 1)
    return (
        f"{event.kind.capitalize()}: {name_of(event.target, event.unique_id)} was "
        f"{about}{number(event.actual)} {when}, where about {number(event.expected)} was expected. "
        f"The forecast {treatment}{doubt}."
    )


def _launches(data: Dataset) -> list[str]:
    starts, ids = data.bounds[:-1], data.series.ids or [""]
    zero = data.series.values[starts][:, file_columns(data)] == 0
    hidden = np.argwhere(zero & np.isnan(data.raw[starts, data.layout.target_columns]))
    names = [name_of(data.layout.targets[target], ids[series]) for series, target in hidden]
    return [f"The zeros at the start are left out as no history: {listed(names, NAMED)}."] * bool(names)


def name_of(target: str, series: str) -> str:
    return f"'{target}' of {series}" if series else f"'{target}'"


def time_of(stamp: object) -> str:
    return str(stamp).removesuffix(" 00:00:00")


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
