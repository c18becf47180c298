"""A run of `forecast` scored on the rows after its table, by the procedure that `predict` follows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.splits import rolling
from ssmcast.data_provider.timeline import Timeline
from ssmcast.data_provider.windows import Windows
from ssmcast.errors import InputError
from ssmcast.exp.engine.backtest import run_backtest
from ssmcast.forecast.cutoffs import spread_cutoffs
from ssmcast.forecast.distribution import Restorer
from ssmcast.forecast.judging import Judge
from ssmcast.forecast.predictor import Predictor


def score_newer_rows(predictor: Predictor, series: SeriesSet) -> dict[str, Any]:
    """As in metrics.json. A series that is new to the run is tested on its latest rows."""
    fitted, config, data = predictor.fitted, predictor.fitted.config, predictor.arrange(series)
    assert fitted.ends is not None
    learned = (fitted.ends[data.slots] - data.ends + data.lengths).clip(0, data.lengths)
    known = np.where(data.slots >= 0, learned, rolling(data, config.pred_len, config.min_history).val_end)
    if (data.lengths <= known.clip(config.min_history)).all():
        raise InputError(
            "The run has learned from all of its table, and these rows are no newer, so a score would "
            "flatter it. Give --data a table with later rows too. Its held-out scores are in metrics.json."
        )
    history = predictor.prepare(data, known)
    starts, in_step = known.clip(config.min_history), predictor.stages.options.totals
    cutoffs = spread_cutoffs(starts, data.lengths, data, config.pred_len, config.min_history, in_step)
    scaler, lookback = predictor.scaler(history, known), predictor.lookback(data)
    timeline = Timeline(history.usual, scaler, lookback, config.pred_len, config.embed, fitted.device)
    windows = Windows(timeline, cutoffs, lookback, config.pred_len, config.train.by_channel)
    rows = run_backtest(fitted.network, windows, config.train.batch_size, windows.spread())
    outlook = Restorer(history, predictor.stages, scaler).outlook([(rows, fitted.intervals)], config.levels)
    real_scaler = replace(data, lengths=known).adapt_scaler(predictor.real_scaler)
    return {"val": {}} | Judge.of(config, data, real_scaler, rows).metrics(outlook, config.levels)
