"""What a model costs: its size, and the work, time and memory of a forecast and of a training step."""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import torch
from safetensors import safe_open
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from ssmcast.config.schema import Config
from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.devices import choose_device
from ssmcast.exp.engine.gradients import Gradients, gradients_for
from ssmcast.exp.engine.isolation import isolated
from ssmcast.exp.engine.network import Network
from ssmcast.exp.engine.task import TEST
from ssmcast.exp.engine.trainer import Trainer
from ssmcast.exp.experiment import Training, prepare
from ssmcast.memory import FOR_TRAINING, memory_errors
from ssmcast.models.registry import holding_code

WARM_UPS = 3  # kernels compile in the first call, and a CUDA graph is checked in the next two
LEAST_CALLS, LEAST_SECONDS = 5, 0.3  # of timing, so that a median is steady
MEGABYTE = 1e6
Work = Callable[[], object]


@dataclass(frozen=True)
class Cost:
    """A forecast is of one window with all its channels. A training step is of one batch."""

    parameters: int
    flops: int
    latency_ms: float
    memory_mb: float
    step_ms: float = math.nan  # without gradient descent, and for a blend
    training_mb: float = math.nan


@holding_code()
def profile(config: Config) -> Cost:
    """With fresh weights, on the config's data and device. Nothing is stored."""
    device = choose_device(config.device)
    with memory_errors(FOR_TRAINING), isolated(device):
        trainer, _ = prepare(config, device)
        members = trainer.judged.members.values()
        published = sum(map(_published_parameters, members))
        weights = _bytes(trainer.judged.state_dict().values()) + published * torch.float32.itemsize
        forecast = _forecast(trainer)
        latency = _milliseconds(forecast, device)
        with FlopCounterMode(display=False) as counter:
            forecast()
        return Cost(
            sum(map(_fitted_parameters, members)) + published,
            counter.get_total_flops(),
            latency,
            (weights + _peak_bytes(forecast, device)) / MEGABYTE,
            *(_training(trainer, weights) if isinstance(trainer, Trainer) and trainer.steps else ()),
        )


def machine(config: Config) -> str:
    device = choose_device(config.device)
    if device.type == "cpu":
        return f"{torch.get_num_threads()} CPU thread{'s' * (torch.get_num_threads() > 1)}"
    return torch.cuda.get_device_name(device) if device.type == "cuda" else str(device)


def _fitted_parameters(network: Network) -> int:
    """What is solved for in closed form lies in buffers. In other models those are constants."""
    fitted: Iterable[Tensor] = network.parameters()
    if network.hooks.fit_closed_form:
        fitted = (value for value in network.state_dict().values() if value.is_floating_point())
    return sum(value.numel() for value in fitted)


def _published_parameters(network: Network) -> int:
    if not network.hooks.published_weights or network.configs.fine_tuned:
        return 0
    with safe_open(network.hooks.published_weights, "pt") as file:
        return sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118


def _forecast(trainer: Training) -> Work:
    """From the last test window, which has the longest history."""
    task, network = trainer.task, trainer.judged
    span = task.span(TEST)
    lookback = max(min(network.lookback, int(span.stop.max())), task.config.lookback)
    by_channel = task.config.train.by_channel
    windows = Windows(task.timeline_for(lookback), span, lookback, task.config.pred_len, by_channel)
    batch = windows.gather(windows.spread()[-windows.samples_per_window :])
    return torch.no_grad()(partial(network.eval(), batch))


def _training(trainer: Trainer, weights: int) -> tuple[float, float]:
    network, device, settings = trainer.network.train(), trainer.task.device, trainer.settings
    samples = trainer.train.spread(settings.batch_size)

    def step(gradients: Gradients) -> None:
        gradients(samples)
        trainer.optimizer.step(0.0)  # on one batch, weights that moved might diverge

    fastest = gradients_for(network, trainer.train, settings, trainer.loss)
    milliseconds = _milliseconds(lambda: step(fastest), device)
    network.zero_grad()
    # A CUDA graph has taken its memory beforehand, so a plain step is measured.
    peak = _peak_bytes(lambda: step(Gradients(network, trainer.train, settings, trainer.loss)), device)
    held = weights * (2 if trainer.average else 1) + _bytes(trainer.optimizer.state.values())
    return milliseconds, (held + peak) / MEGABYTE


def _milliseconds(work: Work, device: torch.device) -> float:
    def timed() -> float:
        started = time.perf_counter()
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        return time.perf_counter() - started

    for _ in range(WARM_UPS):
        timed()
    seconds: list[float] = []
    until = time.perf_counter() + LEAST_SECONDS
    while len(seconds) < LEAST_CALLS or time.perf_counter() < until:
        seconds.append(timed())
    return 1000 * statistics.median(seconds)


def _peak_bytes(work: Work, device: torch.device) -> float:
    """The most that the tensors which `work` makes take at once."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    if device.type != "cpu":  # torch keeps no account
        return math.nan
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # above all its levels, or it prints each start and stop
    with torch.autograd.profiler.profile(profile_memory=True) as recording:
        work()
    events = sorted(recording.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]"), default=0)


def _bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)
