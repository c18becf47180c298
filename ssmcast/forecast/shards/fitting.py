"""The fit of a whole panel: the sample, the other shards on the workers, and all of them joined."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

import ssmcast
from ssmcast.config.schema import Config
from ssmcast.data_provider.panels import Panel, read_panel
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.errors import InputError
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.isolation import isolated
from ssmcast.exp.engine.progress import tracked
from ssmcast.forecast.fitting import Fit, fit
from ssmcast.forecast.options import Options
from ssmcast.forecast.selection import Selection
from ssmcast.forecast.shards.future import ShardedFuture
from ssmcast.forecast.shards.gathering import Finished, Gathered
from ssmcast.forecast.shards.lessons import (
    FINAL,
    OWN,
    TRIED,
    fit_shard,
    lessons_of,
    piece_of,
    run_tables,
    taught,
)
from ssmcast.forecast.shards.piece import Piece
from ssmcast.forecast.shards.shelf import Shelf, name_for
from ssmcast.forecast.shards.workers import Cluster, Workers, workers_on
from ssmcast.forecast.trial import Verdict
from ssmcast.models.registry import code_of, is_built_in

logger = logging.getLogger(__name__)
LESSONS = "lessons"
MOST_SUMMED_ROWS = 20_000_000  # totals are reconciled in one piece, so the whole fit must find room in memory


def panel_of(table: Any, reading: ReadOptions, horizon: int, options: Options, **how: Any) -> Panel:
    """`how` holds keywords of `read_series`."""
    if not options.totals:
        return read_panel(table, reading, horizon, **how)
    return require_summable(Panel.whole(read_series(table, reading, **how)))


def require_summable(panel: Panel) -> Panel:
    if panel.rows > MOST_SUMMED_ROWS:
        raise InputError(
            f"The table has {panel.rows:,} rows, and --totals takes up to {MOST_SUMMED_ROWS:,}. Forecast "
            "each part of the top level by itself, or use --aim mean and add the forecasts up."
        )
    return panel


@contextmanager
def fitting(panel: Panel, config: Config, options: Options, cluster: Cluster = None) -> Iterator[Fit]:
    """Finished shards are kept until the block has ended well, so that a second try goes on from them."""
    device = choose_device(config.device)
    if panel.shards == 1:
        if cluster is not None:
            logger.info("The table is a single shard, so the cluster is not needed.")
        with isolated(device):
            whole = fit(panel.first, config, options, device)
        yield whole
        return
    logger.info(
        "%s rows in %s series make %d shards. What they share is learnt from the first:",
        f"{panel.rows:,}",
        f"{panel.series:,}",
        panel.shards,
    )
    code = code_of(config) if config.model_dirs and not is_built_in(config.model_name) else None
    shelf = Shelf.of(ssmcast.__version__, code, config, options, panel.shards, panel.first)
    with workers_on(cluster) as workers:
        lessons, first = (
            (kept, None) if (kept := shelf.get(LESSONS)) else _learn(panel, config, options, shelf)
        )
        gathered = _all_shards(panel, lessons, first, config, shelf, workers)
    yield _joined(gathered, panel, lessons, config)
    shelf.clear()


def _learn(panel: Panel, config: Config, options: Options, shelf: Shelf) -> tuple[Piece, Piece]:
    """The lessons of the first shard, and its own piece."""
    with isolated(device := choose_device(config.device)):
        sample = fit(panel.first, config, options, device, panel.shards)
        lessons, first = lessons_of(sample), piece_of(sample)
    shelf.put(name_for(lessons.notes["mark"], panel.first), first)
    shelf.put(LESSONS, lessons)
    return lessons, first


def _all_shards(
    panel: Panel, lessons: Piece, first: Piece | None, config: Config, shelf: Shelf, workers: Workers
) -> Gathered:
    season, finished = taught(lessons, FINAL, config).fitted.layout.season, {}

    def tasks() -> Iterator[tuple[tuple[int, str, SeriesSet], Callable[[], Piece]]]:
        for number in range(panel.shards):
            name = name_for(lessons.notes["mark"], series := panel.shard(number))
            if piece := shelf.get(name) if number or not first else first:
                finished[number] = Finished.of(piece, series, season, config.pred_len)
            else:
                yield (number, name, series), partial(fit_shard, series, lessons, config, panel.shards)

    done = 1 if first else min(len(shelf) - 1, panel.shards)
    if not first:
        logger.info("Going on from the %d shards that an earlier try finished.", done)
    for (number, name, series), piece in tracked(workers.run(tasks()), panel.shards, "Shards", done):
        shelf.put(name, piece)
        finished[number] = Finished.of(piece, series, season, config.pred_len)
    return Gathered([finished[number] for number in range(panel.shards)])


def _joined(gathered: Gathered, panel: Panel, lessons: Piece, config: Config) -> Fit:
    names = [name for name in gathered.pieces[0].tensors if name.startswith(OWN)]
    own = {name.removeprefix(OWN): gathered.tensor(name) for name in names}
    predictor = taught(lessons, FINAL, config, (gathered.ids.tolist(), own))
    del own
    future = ShardedFuture(predictor, panel, config.levels)
    future.take(gathered, run_tables(config))
    notes = [piece.notes for piece in gathered.pieces]
    metrics = _pooled([one["metrics"] for one in notes])
    verdict = Verdict(metrics, gathered.table("backtest"), gathered.table("scores"), notes[0]["untested"])
    tried, history = taught(lessons, TRIED, config), lessons.tables["history"]
    missing = lessons.notes["missing"]
    findings = list(dict.fromkeys([*missing, *future.findings]))
    for finding in findings[len(missing) :]:
        logger.warning("%s", finding)
    return Fit(Selection(predictor, tried, future, verdict, metrics, history, []), findings, missing)


def _pooled(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """The shards' metrics as the panel's: means by their windows, and for a ratio the geometric one."""
    windows = np.array([part.get("windows", 1) for part in parts])
    pooled: dict[str, Any] = {}
    for key in (key for key in parts[0] if all(key in part for part in parts)):
        values = [part[key] for part in parts]
        if isinstance(values[0], dict):
            pooled[key] = _pooled(values)
        elif key == "relative_mae":
            pooled[key] = float(np.prod(np.power(values, windows / windows.sum())))
        else:
            pooled[key] = sum(values) if key == "windows" else float(np.average(values, weights=windows))
    return pooled
