"""Writes the run folder of a forecast, whole or not at all."""

from dataclasses import replace
from pathlib import Path

from ssmcast.exp.runs import folder
from ssmcast.exp.runs.folder import Run
from ssmcast.exp.runs.meta import Meta
from ssmcast.exp.runs.spreadsheet import csv_bytes
from ssmcast.forecast.report import render_report
from ssmcast.forecast.selection import Selection


def save_run(selection: Selection, findings: list[str], path: str | Path | None) -> Run:
    fitted, future, verdict = selection.predictor.fitted, selection.future, selection.verdict
    config = replace(fitted.config, out=None if path is None else str(path))
    forecast = future.table(config.levels)
    tables = {
        folder.FORECAST: forecast,
        folder.BACKTEST: verdict.backtest,
        folder.SCORES: verdict.scores,
        folder.EFFECTS: future.effects(),
        folder.SUMS: future.sums(config.pred_len, config.levels),
        folder.UNUSUAL: future.unusual(),
    }
    report = render_report(config, future.data, forecast, verdict.backtest, selection.metrics, findings)
    run = Run.for_config(config)
    with run.all_or_nothing():
        run.write_json(folder.META, Meta.of(config, future.data, fitted.device, findings))
        fitted.save(run)
        run.write(folder.HISTORY, selection.history.to_csv(index=False))
        for name, table in tables.items():
            if table is not None:
                run.write(name, csv_bytes(table))
        run.write(folder.REPORT, report)
        run.write_config(config)
        run.write_json(folder.METRICS, selection.metrics)
    return run
