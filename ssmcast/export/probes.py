"""Made-up windows on which an exported file is compared with `predict`."""

from dataclasses import replace

import numpy as np

from ssmcast.data_provider.frequency import DAY, SECOND
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.series import SeriesSet
from ssmcast.export.calendar import holiday_labels
from ssmcast.export.standalone import Standalone
from ssmcast.forecast.predictor import Predictor

OTHER_UNITS = 1000
Inputs = dict[str, np.ndarray]


def probes(predictor: Predictor, module: Standalone) -> tuple[Inputs, np.ndarray]:
    """Made-up windows as the file takes them, and their forecasts by `predict`. One may have other units."""
    layout, horizon, random = predictor.fitted.layout, module.horizon, np.random.default_rng(0)
    slots = np.linspace(0, len(layout.ids or [None]) - 1, 3).astype(int)
    constant = np.flatnonzero(module.constant.any(dim=1))[:1]
    unmasked = replace(predictor.stages, options=replace(predictor.stages.options, ignore=[]))
    windows, forecasts = [], []
    rescaled = [] if module.calendar else [(0, OTHER_UNITS)]
    for slot, factor in (*((slot, 1) for slot in (*slots, *constant)), *rescaled):
        series = _made_up_series(predictor, module, slot, factor, random)
        raw = layout.arrange(series)[-module.lookback - horizon :]
        last = layout.frequency.ticks(series.positions[-horizon - 1])
        values, future = np.split(raw, [len(layout.inputs)], axis=1)
        time = last / (SECOND if layout.frequency.dated else 1)
        windows.append({"values": values[:-horizon], "time": time, "series": slot, "future": future})
        forecasts.append(replace(predictor, stages=unmasked).predict(series).outlook(()).forecast.T)
    return {key: np.stack([window[key] for window in windows]) for key in module.inputs}, np.stack(forecasts)


def _made_up_series(
    predictor: Predictor, module: Standalone, slot: int, factor: float, random: np.random.Generator
) -> SeriesSet:
    """Noise on the scale of one of the run's series, with a few blanks, at a time that the file covers.

    If the run needs more history than a window, the window repeats, so that both have the same scale.
    """
    layout, scaler = predictor.fitted.layout, predictor.fitted.scaler
    inputs = len(layout.inputs)
    noise = random.normal(size=(module.lookback + module.horizon, scaler.mean.shape[1]))
    noise[:, layout.target_columns] *= ~module.constant[slot].numpy()
    raw = scaler.mean[slot] + scaler.std[slot] * noise
    raw = np.where(scaler.signed[slot], raw, np.abs(raw))
    raw[:, :inputs] *= factor
    raw[module.lookback - 2 : module.lookback - 1, : inputs * (module.lookback > 2)] = np.nan
    raw[module.lookback :, :inputs] = np.nan
    repeats = predictor.fitted.config.min_history // max(module.lookback - 1, 1) + 1
    row = np.append(np.tile(np.arange(module.lookback), repeats - 1), np.arange(len(raw)))
    raw, rows, history = raw[row], len(row), repeats * module.lookback
    numeric = _known_numbers(layout)
    earliest, latest = (
        module.calendar.origins(slot) if module.calendar else (0, 50 * 365 * DAY // layout.frequency.duration)
    )
    return SeriesSet(
        values=raw[:, [*range(len(layout.inputs)), *numeric.values()]],
        columns=[*layout.inputs, *numeric],
        labels={
            name: random.choice(np.array(names, object), len(noise))[row]
            for name, names in layout.future.items()
            if names
        }
        | holiday_labels(predictor, np.array([slot]), rows),
        ids=layout.ids and [layout.ids[slot]],
        bounds=np.array([0, rows]),
        positions=random.integers(earliest, latest + 1) + np.arange(-history, rows - history),
        frequency=layout.frequency,
        findings=[],
        reading=layout.reading,
    )


def _known_numbers(layout: Layout) -> dict[str, int]:
    """Where each known-ahead column of numbers lies in an arranged row, where text takes several places."""
    places, place = {}, len(layout.inputs)
    for name, categories in layout.future.items():
        if categories is None:
            places[name] = place
        place += 1 if categories is None else len(categories)
    return places
