"""FlowState's speed on one core, beside its authors' code and Chronos-2. docs/pretrained.md has the table.

It needs the extra `chronos`, and `pip install --no-deps granite-tsfm==0.3.11` with datasets and deprecated.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks.gift_eval import flowstate
from benchmarks.timing import Case, Contenders, measure, require_same
from ssmcast.pretrained import CHRONOS2, FLOWSTATE

STEPS, DAY, CUTOFFS = 2048, 24, 100


def hourly(steps: int) -> Tensor:
    noise = torch.randn(steps, generator=torch.Generator().manual_seed(0))
    return 50 + 8 * torch.sin(torch.arange(steps) * 2 * torch.pi / DAY) + noise + noise.cumsum(0) / 10


def authors_forecast(x: Tensor) -> Callable[[], Tensor]:
    from tsfm_public import FlowStateForPrediction

    model = FlowStateForPrediction.from_pretrained(FLOWSTATE.repository, revision=FLOWSTATE.revision)
    call = partial(model.to(x.device).eval(), scale_factor=1.0, prediction_length=DAY, batch_first=True)
    return lambda: call(x, prediction_type="median").prediction_outputs


def one_forecast() -> Contenders:
    from chronos import Chronos2Pipeline

    x = hourly(STEPS)[None, :, None]
    chronos = Chronos2Pipeline.from_pretrained(CHRONOS2.folder())
    exact, fast = (flowstate(DAY, (DAY,), precision=one, point="median") for one in ("float32", "auto"))
    theirs = authors_forecast(x)
    require_same("the authors' code", [exact(x).point], [theirs()])
    return {
        f"ssmcast, {fast.dtype}": partial(fast, x),
        "ssmcast, precision=float32": partial(exact, x),
        "the authors' code": theirs,
        "Chronos-2": partial(chronos.predict, x.mT, DAY),
    }


def backtest() -> Contenders:
    model, cutoffs = flowstate(DAY, (DAY,)), STEPS + DAY * torch.arange(CUTOFFS)
    along = partial(model.forecast_along, [hourly(int(cutoffs[-1]))])
    return {
        "one forecast": partial(along, [cutoffs[:1]]),
        f"{CUTOFFS} daily cutoffs": partial(along, [cutoffs]),
    }


@torch.inference_mode()
def main() -> None:
    torch.set_num_threads(1)
    for case in Case(f"one forecast from {STEPS} steps", one_forecast), Case("a backtest", backtest):
        seconds = measure(case, torch.device("cpu"))
        print(case.name)
        for name, taken in seconds.items():
            print(f"  {name:28}{1e3 * taken:7.0f} ms{taken / next(iter(seconds.values())):7.2f}x")


if __name__ == "__main__":
    main()
