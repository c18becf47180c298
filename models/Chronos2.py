"""Chronos-2 (Ansari et al., 2025): Amazon's pretrained Transformer, through chronos-forecasting."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ssmcast import pretrained
from ssmcast.contract import QUANTILES, ModelConfig, Prediction
from ssmcast.errors import InputError
from ssmcast.layers import Fast
from ssmcast.layers.Quantiles import point_of

BATCH_STEPS = 65_536  # of all the columns that go through the model at once, which bounds its memory


class Model(nn.Module):
    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        if find_spec("chronos") is None:
            raise InputError("Chronos2 needs chronos-forecasting. Run `pip install chronos-forecasting`.")
        if configs.fine_tuned:
            raise InputError(
                "Chronos2 cannot be fine-tuned here. Set train.epochs=0, or use model=FlowState."
            )
        self.c_out, self.horizon, self.lookback = configs.c_out, configs.pred_len, configs.context
        self.point = point_of(configs.point)
        self.folder = pretrained.CHRONOS2.folder()
        self.published_weights = self.folder / "model.safetensors"

    def forward(
        self,
        x_enc: Tensor,
        x_mark_enc: Tensor | None = None,
        x_dec: Tensor | None = None,
        x_mark_dec: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        observed: Tensor | None = None,
        future: Tensor | None = None,
    ) -> Prediction:
        x = x_enc if observed is None else x_enc.where(observed, torch.nan)
        if future is None:
            future = x.new_empty(len(x), x.shape[1] + self.horizon, 0)
        windows = [self._window(*pair) for pair in zip(x.cpu(), future.cpu(), strict=True)]
        # The library pads a batch to its longest window, so windows of like length go together.
        order = torch.tensor([window["target"].shape[1] for window in windows]).argsort(stable=True)
        with torch.random.fork_rng(devices=[]):  # its data loader draws a seed
            found, _ = _pipeline(self.folder, x.device).predict_quantiles(
                [windows[place] for place in order],
                self.horizon,
                list(QUANTILES),
                batch_size=max(BATCH_STEPS // future.shape[1], 1),
            )
        quantiles = torch.stack(found)[order.argsort()].transpose(1, 2).sort(-1).values.to(x)
        # With nothing to go by, the model is wild. The standardised mean is not.
        quantiles = quantiles.where(x[..., -self.c_out :].isfinite().any(1)[:, None, :, None], 0)
        return Prediction(self.point(quantiles), quantiles)

    def _window(self, x: Tensor, future: Tensor) -> dict[str, Any]:
        """In the library's form, from the first row that has a target."""
        first = int(x[:, -self.c_out :].isfinite().any(1).int().argmax())
        past = {f"past {i}": column for i, column in enumerate(x[first:, : -self.c_out].T)}
        known = {f"known {i}": column for i, column in enumerate(future[first:].T)}
        return {
            "target": x[first:, -self.c_out :].T,
            "past_covariates": past | {name: column[: -self.horizon] for name, column in known.items()},
            "future_covariates": {name: column[-self.horizon :] for name, column in known.items()},
        }


@cache
def _pipeline(folder: Path, device: torch.device) -> Any:
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained(folder)
    for module in pipeline.model.to(device).requires_grad_(False).modules():
        if type(module) is nn.Linear:
            module.__class__ = Fast.Linear
    return pipeline
