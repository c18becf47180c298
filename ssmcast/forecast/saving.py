"""Writes the run folder of a forecast, whole or not at all."""

from dataclasses import replace
from pathlib import Path

from ssmcast.exp.runs import folder
from ssmcast.exp.runs.folder import Run
from ssmcast.exp.runs.meta import Meta
from ssmcast.forecast.fitting import Fit
from ssmcast.forecast.frames import with_typed_ids
from ssmcast.forecast.report.page import render_report
from ssmcast.forecast.report.results import Results
from ssmcast.forecast.table_files import Format, encoded, file_name


def save_run(fit: Fit, path: str | Path | None, format: Format) -> Run:
    selection, results = fit.selection, Results.of(fit)
    fitted, future, verdict = selection.predictor.fitted, selection.future, selection.verdict
    config = replace(fitted.config, out=None if path is None else str(path))
    tables = {
        folder.FORECAST: results.ahead.forecast,
        folder.BACKTEST: verdict.backtest,
        folder.SCORES: verdict.scores,
        folder.EFFECTS: results.ahead.effects,
        folder.SUMS: future.sums(config.pred_len, config.levels),
        folder.UNUSUAL: results.ahead.unusual,
    }
    report = render_report(results)
    meta = Meta.of(config, future.data, fitted.device, fit.findings)
    run = Run.for_config(config)
    with run.all_or_nothing():
        run.write_json(folder.META, replace(meta, layout=fitted.layout))
        fitted.save(run)
        run.write(folder.HISTORY, selection.history.to_csv(index=False))
        for name, table in tables.items():
            if table is not None:
                run.write(file_name(name, format), encoded(with_typed_ids(table, future.data.series), format))
        run.write(folder.REPORT, report)
        run.write_config(config)
        run.write_json(folder.METRICS, selection.metrics)
    return run
