"""FlowState (Graf et al., 2025): IBM's pretrained S5 model, on our layers. It reads each series alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

import torch
from einops import rearrange
from safetensors.torch import load_file
from torch import Tensor, nn

from ssmcast import pretrained
from ssmcast.contract import ModelConfig, Prediction, State
from ssmcast.errors import InputError, unknown
from ssmcast.layers.OwnCycle import distinct, own_cycle
from ssmcast.layers.Quantiles import point_of
from ssmcast.layers.Resumption import resumed
from ssmcast.layers.Rollout import Rollout, context_of
from ssmcast.layers.S5Stack import S5Stack
from ssmcast.ops.packed import fastest_dtype

NO_CYCLE = 4  # the authors read yearly data as they do quarterly, and validation rows agree
LONG_CYCLES = 3  # the repeats to read of a longer cycle, which few series need: a daily series' years


class Model(nn.Module):
    def __init__(self, configs: ModelConfig) -> None:
        super().__init__()
        self.c_out, self.horizon, self.point = configs.c_out, configs.pred_len, point_of(configs.point)
        self.cycles, self.dtype = _cycles(configs), _dtype(configs.precision)
        self.lookback = max(context_of(self.cycles[0], self.horizon), LONG_CYCLES * int(self.cycles[-1]))
        self.published_weights = pretrained.FLOWSTATE.folder() / "model.safetensors"
        # Unless they are to be fine-tuned, the weights are no part of the module, and so of no run folder.
        tensors = load_file(self.published_weights) if configs.fine_tuned else {}
        self.tuned = nn.ParameterDict({name.replace(".", "/"): t.clone() for name, t in tensors.items()})

    def forward(
        self,
        x_enc: Tensor,
        x_mark_enc: Tensor | None = None,
        x_dec: Tensor | None = None,
        x_mark_dec: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        observed: Tensor | None = None,
    ) -> Prediction:
        x = x_enc if observed is None else x_enc.where(observed, torch.nan)
        series = rearrange(x[..., -self.c_out :], "b l t -> (b t) l")
        quantiles = self._quantiles(series.unbind(), [torch.tensor([x.shape[1]])] * len(series))
        quantiles = rearrange(quantiles, "(b t) h q -> b h t q", t=self.c_out)
        return Prediction(self.point(quantiles), quantiles)

    def forecast_along(self, series: Sequence[Tensor], cutoffs: Sequence[Tensor]) -> Prediction:
        quantiles = self._quantiles(series, cutoffs)[:, :, None]
        return Prediction(self.point(quantiles), quantiles)

    def forecast_on(
        self, series: Sequence[Tensor], ends: Sequence[int], states: Sequence[State]
    ) -> Prediction:
        pasts = [values[-self.lookback :] for values in series]
        quantiles = torch.stack(self._by_cycle(pasts, resumed, series, ends, states))[:, :, None]
        return Prediction(self.point(quantiles), quantiles)

    def _quantiles(self, series: Sequence[Tensor], cutoffs: Sequence[Tensor]) -> Tensor:
        """`[all cutoffs,h,q]`. What a series shows before its first cutoff decides its scale."""
        pasts = [values[: int(seen[0])] for values, seen in zip(series, cutoffs, strict=True)]
        return torch.cat(self._by_cycle(pasts, Rollout.quantiles, series, cutoffs))

    def _by_cycle(
        self, pasts: Sequence[Tensor], forecast: Callable[..., Iterable[Tensor]], *arguments: Sequence[object]
    ) -> list[Tensor]:
        """Calls `forecast` with a rollout for each cycle, and the `arguments` of the series that show it."""
        by_cycle, device = defaultdict(list), pasts[0].device
        for index, values in enumerate(pasts):
            by_cycle[own_cycle(values, self.cycles)].append(index)
        found: dict[int, Tensor] = {}
        with torch.autocast(device.type, enabled=False):  # `precision` decides
            stack = self._stack(device)
            for cycle, group in by_cycle.items():
                own = ([argument[index] for index in group] for argument in arguments)
                found.update(zip(group, forecast(Rollout(stack, cycle, self.horizon), *own), strict=True))
        return [found[index] for index in range(len(pasts))]

    def _stack(self, device: torch.device) -> S5Stack:
        if not self.tuned:
            return _frozen(self.published_weights, device, self.dtype)
        return S5Stack({name.replace("/", "."): tensor for name, tensor in self.tuned.items()}, self.dtype)


def _cycles(configs: ModelConfig) -> Sequence[float]:
    if not configs.cycle:
        return distinct(configs.cycles) or [NO_CYCLE]
    if not (isinstance(configs.cycle, int | float) and 1 <= configs.cycle < torch.inf):
        raise InputError(f"model.cycle={configs.cycle} is no number of steps. Give 1 or more, or null.")
    return [configs.cycle]


def _dtype(precision: str) -> torch.dtype:
    if precision not in (known := ("auto", "float32")):
        raise unknown("model.precision", str(precision), known)
    return fastest_dtype() if precision == "auto" else torch.float32


@cache
@torch.inference_mode(False)
def _frozen(file: Path, device: torch.device, dtype: torch.dtype) -> S5Stack:
    return S5Stack(load_file(file, str(device)), dtype)
