"""A large table is read and forecast in the shards that `predict` would make of it."""

from dataclasses import replace
from functools import partial

import numpy as np

from ssmcast.data_provider.growing.table import Columns, GrowingTable, Habits, Intake
from ssmcast.data_provider.panels import Panel
from ssmcast.data_provider.panels.dealing import deal
from ssmcast.data_provider.panels.panel import is_long, split
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.exp.engine.progress import tracked
from ssmcast.forecast.frames import Table
from ssmcast.forecast.predictor import Predictor


def history_of(source: Table, options: ReadOptions, predictor: Predictor) -> tuple[GrowingTable, Intake]:
    layout = predictor.fitted.layout
    habits = Habits(layout.reading, layout.frequency)
    read = partial(read_series, options=options, like=layout.reading, frequency=layout.frequency)
    if not (parts := split(source, read, predictor.fitted.config.pred_len)):
        return GrowingTable.read(source, options, habits)
    table, intake = GrowingTable.read(parts.frame(0), replace(options, id=tuple(parts.key)), habits)
    for number in tracked(range(1, parts.shards), parts.shards, "Reading", done=1):
        table, _ = table.grown(parts.frame(number), options, columns_of(predictor))
    return table, replace(intake, taken=len(table.rows.series))


def columns_of(predictor: Predictor) -> Columns:
    layout = predictor.fitted.layout
    flags = [name for name, categories in layout.future.items() if categories is not None]
    return Columns([*layout.inputs, *layout.future], list(layout.future), flags)


def panel_of(table: GrowingTable, predictor: Predictor) -> Panel:
    horizon, ahead = predictor.fitted.config.pred_len, bool(predictor.fitted.layout.future)
    ids, rows = table.rows.ids, len(table.rows.series)
    if predictor.stages.options.totals or not ids:
        return Panel.whole(table.series(ahead))
    if not is_long(rows):
        return Panel.of(table.series(ahead), horizon)
    dealt = deal(ids, table.lengths, horizon)

    def shard(number: int) -> SeriesSet:
        return table.series(ahead, chosen=np.equal(dealt, number))

    return Panel(shard(0), int(dealt.max()) + 1, rows, len(ids), shard)
