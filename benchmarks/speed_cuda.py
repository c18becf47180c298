"""The cases that only a GPU has: the trainer with and without CUDA graphs, and FlowState on the card."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import torch

from benchmarks.gift_eval import flowstate
from benchmarks.speed_flowstate import DAY, STEPS, authors_forecast, hourly
from benchmarks.timing import Case, Contenders, require_same
from ssmcast.config.compose import compose
from ssmcast.exp.engine.gradients import gradients_for
from ssmcast.exp.experiment import prepare


def cases(device: torch.device) -> Iterator[Case]:
    if device.type == "cuda":
        for model in ("MambaSimple", "Mamba2", "SMamba", "PatchSSM", "S4"):
            yield Case(f"the trainer's step, {model}", partial(_trainer_steps, model, device))
        for series in (1, 64):
            yield Case(f"FlowState, {series} series of {STEPS} steps", partial(_flowstate, series, device))


def _trainer_steps(model: str, device: torch.device) -> Contenders:
    return {
        "ssmcast": _step(device, f"model={model}"),
        "without CUDA graphs": _step(device, f"model={model}", "train.cuda_graphs=false"),
    }


def _step(device: torch.device, *overrides: str) -> Callable[[], None]:
    trainer, _ = prepare(compose(overrides), device)
    gradients = gradients_for(trainer.network.train(), trainer.train, trainer.settings, trainer.loss)
    samples = trainer.train.spread(trainer.settings.batch_size)

    def step() -> None:
        gradients(samples)
        trainer.optimizer.step(1.0)

    return step


def _flowstate(series: int, device: torch.device) -> Contenders:
    x = hourly(STEPS).repeat(series, 1)[..., None]
    forecast, there = torch.inference_mode()(flowstate(DAY, (DAY,), point="median")), x.to(device)
    contenders: Contenders = {"ssmcast": partial(forecast, there), "ssmcast on the CPU": partial(forecast, x)}
    if find_spec("tsfm_public"):
        theirs = torch.inference_mode()(authors_forecast(there))
        exact = torch.inference_mode()(flowstate(DAY, (DAY,), point="median", precision="float32"))
        require_same("the authors' code", [exact(there).point], [theirs()])
        contenders["the authors' code"] = theirs
    return contenders
