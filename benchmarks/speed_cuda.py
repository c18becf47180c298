"""The cases that only a GPU has: the trainer with and without CUDA graphs, and FlowState beside the CPU."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

from benchmarks.gift_eval import flowstate
from benchmarks.speed_flowstate import DAY, STEPS, hourly
from benchmarks.timing import Case, Contenders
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
    model, x = flowstate(DAY, (DAY,)), hourly(STEPS).expand(series, -1)[..., None]
    forecast = torch.inference_mode()(model)
    return {"ssmcast": partial(forecast, x.to(device)), "ssmcast on the CPU": partial(forecast, x)}
