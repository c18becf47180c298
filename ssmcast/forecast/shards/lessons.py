"""What the first shard teaches the others, as a Piece; and the work on each of those."""

import secrets
from dataclasses import replace

import torch

from ssmcast.config.schema import Config
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.series import SeriesSet
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.isolation import usual_modes
from ssmcast.exp.runs.fitted import Fitted, Stored
from ssmcast.exp.runs.tensor_files import Tensors, taken, under
from ssmcast.forecast.fitting import Fit, fit_like
from ssmcast.forecast.future import Future
from ssmcast.forecast.predictor import Predictor
from ssmcast.forecast.selection import Sample
from ssmcast.forecast.shards.future import Request, answered
from ssmcast.forecast.shards.gathering import FINDINGS
from ssmcast.forecast.shards.piece import Piece
from ssmcast.forecast.stages import stored_in
from ssmcast.memory import FOR_A_TABLE, memory_errors
from ssmcast.validation import parse, plain

TRIED, FINAL = "tried", "final"
OWN = "own/"
PARTS = ("weights/", "bands/", OWN)


def lessons_of(sample: Fit) -> Piece:
    """Its `mark` is new each time, so that pieces are never joined to a sample that was fitted again."""
    chosen = sample.selection
    notes = {"mark": secrets.token_hex(), "missing": sample.missing}
    piece = Piece(notes, tables={"history": chosen.history})
    for name, predictor in ((TRIED, chosen.tried), (FINAL, chosen.predictor)):
        fitted = predictor.fitted
        *tensors, stages = fitted.stored()
        piece.notes[name] = [plain(fitted.config), plain(fitted.layout), stages]
        for prefix, part in zip(PARTS, tensors, strict=True):
            piece.tensors.update(under(f"{name}/{prefix}", {key: one.cpu() for key, one in part.items()}))
    return piece


def taught(
    lessons: Piece, name: str, base: Config, others: tuple[list[str], Tensors] | None = None
) -> Predictor:
    """The sample's TRIED or FINAL predictor, for its own series or for `others`: their ids and tensors."""
    config, layout, stages = lessons.notes[name]
    config, layout = replace(parse(Config, config), model_dirs=base.model_dirs), parse(Layout, layout)
    weights, bands, own = (taken(f"{name}/{prefix}", dict(lessons.tensors)) for prefix in PARTS)
    ids, own = others or (layout.ids, own)
    stored = Stored(weights, bands, own, stages)
    fitted = Fitted.of(config, replace(layout, ids=ids), stored, choose_device(base.device))
    return Predictor(fitted, *stored_in(fitted))


def fit_shard(series: SeriesSet, lessons: Piece, base: Config, shards: int) -> Piece:
    """Runs on a worker."""
    sample = Sample(taught(lessons, TRIED, base), taught(lessons, FINAL, base))
    with memory_errors(FOR_A_TABLE), usual_modes(sample.final.fitted.device):
        return piece_of(fit_like(sample, series, shards))


def piece_of(fit: Fit) -> Piece:
    chosen, fitted = fit.selection, fit.selection.predictor.fitted
    assert isinstance(chosen.future, Future)
    own: dict[str, torch.Tensor] = {name: one.cpu() for name, one in fitted.stored().own.items()}
    findings = [finding for finding in fit.findings if finding not in fit.missing]
    notes = {FINDINGS: findings, "metrics": chosen.metrics, "untested": chosen.verdict.untested}
    tables = {"backtest": chosen.verdict.backtest, "scores": chosen.verdict.scores}
    return answered(chosen.future, run_tables(fitted.config)) | Piece(notes, under(OWN, own), tables)


def run_tables(config: Config) -> list[Request]:
    """Those that a run folder holds."""
    return [("table", tuple(config.levels)), ("effects",), ("sums", config.pred_len, tuple(config.levels))]
