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

from ssmcast.errors import InputError, listed
from ssmcast.export.probes import Inputs, probes
from ssmcast.export.standalone import Standalone
from ssmcast.forecast.members import AUTO
from ssmcast.forecast.predictor import Predictor

TOLERANCE = (
    1e-3  # of a column's standard deviation, or of the forecast's distance from the mean if that is more
)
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
    _require_exportable(predictor)
    module = Standalone(predictor).eval()
    inputs, expected = probes(predictor, module)
    name = predictor.fitted.config.model_name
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


def _require_exportable(predictor: Predictor) -> None:
    stages, totals = predictor.stages, predictor.stages.options.totals
    parts = [name for name, member in predictor.fitted.network.members.items() if not member.traits.exports]
    stages_used = {
        "effects that learn from new rows": stages.effects.adapts,
        "the screening for odd history and counts": stages.screens,
        "--totals, which solves for all series at once": totals,
    }
    if not (refused := parts + [name for name, used in stages_used.items() if used]):
        return
    remedy = "train another model"
    if predictor.fitted.config.protocol.ends_on_all_rows:
        remedy = "forecast with --effort fast"
        remedy += " and without --model" * bool(parts and predictor.fitted.config.model_name != AUTO)
        remedy += ", and with --aim mean in place of --totals: the parts' means add up to the totals" * totals
    raise InputError(f"ONNX cannot hold {listed(refused)}. Use `ssmcast predict`, or {remedy}.")


def _checked(content: bytes, inputs: Inputs, expected: np.ndarray, predictor: Predictor) -> float:
    """At two batch sizes, neither of which is the traced one."""
    where = (inputs.get("series", [0]), None, predictor.fitted.layout.target_columns)
    scale = np.maximum(
        predictor.fitted.scaler.std[where], np.abs(expected - predictor.fitted.scaler.mean[where])
    )
    name = predictor.fitted.config.model_name
    fault = f"The ONNX form of {name} %s, so nothing was written. Use `ssmcast predict`."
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


def _description(predictor: Predictor, module: Standalone) -> dict[str, str]:
    """For each input and the output: its type and shape, and the names along its last axis, as JSON."""
    layout, past, ahead = predictor.fitted.layout, module.lookback, module.horizon
    known_ahead = [
        name if category is None else f"{name}={category}"
        for name, categories in layout.future.items()
        for category in ([None] if categories is None else categories)
    ]
    time = f"Unix seconds of the last row{', by its wall clock' * bool(layout.frequency.clock)}"
    if module.calendar:
        spans = np.array([module.calendar.origins(one) for one in range(len(module.mean))]) - 1
        first, last = layout.frequency.stamps(np.array([spans[:, 0].max(), spans[:, 1].min()]))
        time += f", from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}; beyond, the forecast may be NaN"
    meanings = {
        "values": (f"float64 [batch, {past}, {len(layout.inputs)}]", layout.inputs),
        "time": ("float64 [batch]", time if layout.frequency.dated else "its step number"),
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
