"""A run as one ONNX file, which is written only if onnxruntime gives the forecasts that `predict` gives."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnxruntime
import onnxscript
import torch
from onnx import TensorProto

from ssmcast.data_provider.frequency import DAY, SECOND
from ssmcast.data_provider.series import SeriesSet
from ssmcast.errors import InputError
from ssmcast.export.standalone import Standalone
from ssmcast.forecast.predictor import Predictor

TOLERANCE = (
    1e-3  # of a column's standard deviation, or of the forecast's distance from the mean if that is more
)
Inputs = dict[str, np.ndarray]
op: Any = onnxscript.opset18


def _log1p(x: Any) -> Any:
    wide = op.Cast(x, to=TensorProto.DOUBLE)
    return op.CastLike(op.Log(op.Add(wide, op.CastLike(1, wide))), x)


def _expm1(x: Any) -> Any:
    wide = op.Cast(x, to=TensorProto.DOUBLE)
    return op.CastLike(op.Sub(op.Exp(wide), op.CastLike(1, wide)), x)


# ONNX lacks both, and torch's stand-ins add and subtract 1 in float32, which loses a small argument.
NEAR_ZERO: dict[Any, Any] = {torch.ops.aten.log1p.default: _log1p, torch.ops.aten.expm1.default: _expm1}


def export(predictor: Predictor) -> tuple[bytes, dict[str, str], float]:
    """The file's content, what it says about its inputs, and how far it is from `predict` at the most."""
    module = Standalone(predictor).eval()
    inputs, expected = _probes(predictor, module)
    name = predictor.config.model_name
    try:
        with _quietly():
            program = torch.onnx.export(
                module,
                kwargs={key: torch.from_numpy(value[:2]) for key, value in inputs.items()},
                input_names=module.inputs,
                output_names=["forecast"],
                dynamic_shapes={key: {0: "batch"} for key in inputs},
                custom_translation_table=NEAR_ZERO,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"{name} cannot be exported to ONNX ({cause:.300}). Use `ssmcast predict`."
        ) from error
    assert program is not None
    description = _description(predictor, module)
    program.model.metadata_props.update(description)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    content = program.model_proto.SerializeToString()
    return content, description, _checked(content, inputs, expected, predictor)


def _checked(content: bytes, inputs: Inputs, expected: np.ndarray, predictor: Predictor) -> float:
    """At two batch sizes, neither of which is the traced one."""
    where = (inputs.get("series", [0]), None, predictor.layout.target_columns)
    scale = np.maximum(predictor.scaler.std[where], np.abs(expected - predictor.scaler.mean[where]))
    fault = (
        f"The ONNX form of {predictor.config.model_name} %s, so nothing was written. Use `ssmcast predict`."
    )
    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        every, first = (
            session.run(None, {key: value[:size] for key, value in inputs.items()})[0] for size in (None, 1)
        )
    except Exception as error:  # onnxruntime's errors have no common base
        raise InputError(fault % f"fails in onnxruntime ({' '.join(str(error).split()):.300})") from error
    worst = float(
        np.max(np.abs(np.concatenate([(every - expected) / scale, (first - expected[:1]) / scale[:1]])))
    )
    if not worst <= TOLERANCE:
        raise InputError(fault % f"is off by {worst:.2g} standard deviations")
    return worst


def _probes(predictor: Predictor, module: Standalone) -> tuple[Inputs, np.ndarray]:
    """Three made-up windows as the file takes them, and their forecasts by `predict`."""
    layout, horizon, random = predictor.layout, module.horizon, np.random.default_rng(0)
    windows, forecasts = [], []
    for slot in np.linspace(0, len(layout.ids or [None]) - 1, 3).astype(int):
        series = _made_up_series(predictor, slot, max(module.lookback, predictor.config.min_history), random)
        raw = layout.arrange(series)[-module.lookback - horizon :]
        last = layout.frequency.ticks(series.positions[-horizon - 1])
        values, future = np.split(raw, [len(layout.inputs)], axis=1)
        time = last / (SECOND if layout.frequency.dated else 1)
        windows.append({"values": values[:-horizon], "time": time, "series": slot, "future": future})
        forecasts.append(predictor.predict(series)[0]["forecast"].to_numpy().reshape(-1, horizon).T)
    return {key: np.stack([window[key] for window in windows]) for key in module.inputs}, np.stack(forecasts)


def _made_up_series(predictor: Predictor, slot: int, history: int, random: np.random.Generator) -> SeriesSet:
    """Noise on the scale of one of the run's series, with a few blanks, at some time after 1970."""
    layout, scaler, rows = predictor.layout, predictor.scaler, history + predictor.config.pred_len
    raw = scaler.mean[slot] + scaler.std[slot] * random.normal(size=(rows, scaler.mean.shape[1]))
    raw = np.where(scaler.signed[slot], raw, np.abs(raw))
    raw[history - 2 : history - 1, : len(layout.inputs) * (history > 2)] = np.nan
    raw[history:, : len(layout.inputs)] = np.nan
    first_columns = np.cumsum(
        [len(layout.inputs), *(1 if names is None else len(names) for names in layout.future.values())]
    )
    numeric = {
        name: at
        for (name, names), at in zip(layout.future.items(), first_columns, strict=False)
        if names is None
    }
    steps_in_50_years = 50 * 365 * DAY // layout.frequency.duration
    return SeriesSet(
        values=raw[:, [*range(len(layout.inputs)), *numeric.values()]],
        columns=[*layout.inputs, *numeric],
        labels={
            name: random.choice(np.array(names, object), rows)
            for name, names in layout.future.items()
            if names
        },
        ids=layout.ids and [layout.ids[slot]],
        bounds=np.array([0, rows]),
        positions=random.integers(steps_in_50_years + 1) + np.arange(-history, rows - history),
        frequency=layout.frequency,
        findings=[],
        reading=layout.reading,
    )


def _description(predictor: Predictor, module: Standalone) -> dict[str, str]:
    """For each input and the output: its type and shape, and the names along its last axis, as JSON."""
    layout, past, ahead = predictor.layout, module.lookback, module.horizon
    known_ahead = [
        name if category is None else f"{name}={category}"
        for name, categories in layout.future.items()
        for category in ([None] if categories is None else categories)
    ]
    meanings = {
        "values": (f"float64 [batch, {past}, {len(layout.inputs)}]", layout.inputs),
        "time": (
            "float64 [batch]",
            "Unix seconds of the last row" if layout.frequency.dated else "its step number",
        ),
        "series": ("int64 [batch]", layout.ids),
        "future": (f"float64 [batch, {past + ahead}, {layout.n_future}]", known_ahead),
        "forecast": (f"float64 [batch, {ahead}, {len(layout.targets)}]", layout.targets),
    }
    return {
        key: json.dumps(dict(zip(("type", "holds"), meanings[key], strict=True)), ensure_ascii=False)
        for key in (*module.inputs, "forecast")
    }


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's remarks are about torch's insides, and the check speaks for the result."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
