"""A training step as a CUDA graph, which is trusted only after it has matched plain steps."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

logger = logging.getLogger(__name__)

WARM_UP_STEPS = 3  # kernels compile and choose their algorithms in these
TRIAL_STEPS = 2  # the second has other weights as well as other samples, and shows if either was baked in
TOLERANCE = 1e-2  # of a gradient's largest value: sums in another order differ by a few roundings of bfloat16
NOISE = 1e-6  # of the largest gradient of all: below it, a gradient is only float32's rounding

Replay = Callable[[], Tensor]


def record_graph(step: Replay, network: nn.Module, device: torch.device) -> Replay:
    """The replay overwrites the gradients that the network has on return, and gives the loss."""
    with torch.cuda.device(device):
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_STEPS):
                step()
        torch.cuda.current_stream().wait_stream(side)
        network.zero_grad()
        with torch.cuda.graph(graph, stream=side):
            loss = step()

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay


class RecordedStep:
    """Leaves a batch's gradients on the network and returns the loss, by replay where that is safe.

    `accumulate` adds a batch's gradients to the network's. `samples` is a full batch, which replays read.
    """

    def __init__(
        self,
        accumulate: Callable[[Tensor], Tensor],
        network: nn.Module,
        samples: Tensor,
        record: Callable[[Replay, nn.Module, torch.device], Replay] = record_graph,
    ) -> None:
        self.accumulate, self.network, self.samples = accumulate, network.train(), samples
        self.trials_left = TRIAL_STEPS
        self.replay: Replay | None = None
        try:
            with self._as_if_never_run():
                self.replay = record(lambda: accumulate(samples), network, samples.device)
        except RuntimeError as error:
            logger.warning("Training without a CUDA graph, which could not be recorded: %s", error)

    def __call__(self, samples: Tensor) -> Tensor:
        if not self.replay or len(samples) != len(self.samples):
            return self._plain(samples)
        self.samples.copy_(samples)
        if not self.trials_left:
            return self.replay()
        with self._as_if_never_run():
            replayed = self.replay().clone(), *self._gradients()
        loss = self._plain(samples)
        self.trials_left -= 1
        if not _agree(replayed, (loss, *self._gradients())):
            logger.warning("Training without a CUDA graph, whose replay differs from a plain step.")
            self.replay = None
        return loss

    def _plain(self, samples: Tensor) -> Tensor:
        self.network.zero_grad(set_to_none=not self.replay)  # a graph writes to these very tensors
        return self.accumulate(samples)

    def _gradients(self) -> list[Tensor]:
        return [torch.zeros_like(p) if p.grad is None else p.grad.clone() for p in self.network.parameters()]

    @contextmanager
    def _as_if_never_run(self) -> Iterator[None]:
        """Afterwards dropout draws the same masks again, and running statistics are what they were."""
        before = [buffer.clone() for buffer in self.network.buffers()]
        try:
            with torch.random.fork_rng([self.samples.device] if self.samples.is_cuda else []):
                yield
        finally:
            for buffer, value in zip(self.network.buffers(), before, strict=True):
                buffer.copy_(value)


def _agree(found: tuple[Tensor, ...], expected: tuple[Tensor, ...]) -> bool:
    pairs = [(a, b) for a, b in zip(found, expected, strict=True) if b.numel()]
    errors = torch.stack([(a - b).abs().max() for a, b in pairs])
    sizes = torch.stack([b.abs().max() for _, b in pairs])
    return bool((errors <= TOLERANCE * sizes + NOISE * sizes.max()).all())
