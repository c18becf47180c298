"""The forward and backward pass of one batch: as it comes, across processes, or as a CUDA graph."""

import logging

import torch
from torch import Tensor, nn

from ssmcast.config.schema import TrainConfig
from ssmcast.data_provider.windows import Windows
from ssmcast.exp.engine.cuda_graph import RecordedStep
from ssmcast.exp.engine.distributed import own_share, summed_over_processes, world_size
from ssmcast.exp.engine.losses import Loss
from ssmcast.exp.engine.network import Network
from ssmcast.ops.packed import fastest_dtype

logger = logging.getLogger(__name__)


class Gradients:
    """Called with the samples of a batch, it leaves their gradients on the network and returns the loss."""

    def __init__(self, network: Network, windows: Windows, train: TrainConfig, loss: Loss) -> None:
        self.windows, self.loss = windows, loss
        self.bf16 = train.precision == "bf16" and _gains_from_bfloat16(windows.timeline.device)
        self.network: nn.Module = network
        if world_size() > 1:
            self.network = nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)

    def __call__(self, samples: Tensor) -> Tensor:
        self.network.zero_grad()
        return self.accumulate(samples)

    def accumulate(self, samples: Tensor) -> Tensor:
        # Processes divide each batch, so several train as one would. One without a sample still takes part.
        share = own_share(samples)
        batch = self.windows.gather(share if len(share) else samples[:1])
        with torch.autocast(samples.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False):
            forecast = self.network(batch)
        loss = self.loss(forecast, batch)
        if (
            world_size() > 1
        ):  # each loss is a mean over observed values, and DDP takes the mean of the processes
            observed = batch.y_observed.sum() * bool(len(share))
            loss = loss * observed * world_size() / summed_over_processes(observed.clone()).clamp(min=1)
        loss.backward()
        return loss.detach()


def _gains_from_bfloat16(device: torch.device) -> bool:
    if device.type != "cpu" or fastest_dtype() is torch.bfloat16:
        return True
    logger.warning("Training in float32: without AVX-512 BF16, train.precision=bf16 would only be slower.")
    return False


class GraphedGradients(Gradients):
    """Records a full batch's kernels once, gathering included, and then launches them as one."""

    def __init__(self, network: Network, windows: Windows, train: TrainConfig, loss: Loss) -> None:
        super().__init__(network, windows, train, loss)
        samples = torch.zeros(train.batch_size, dtype=torch.int64, device=windows.timeline.device)
        self.step = RecordedStep(self.accumulate, network, samples)

    def __call__(self, samples: Tensor) -> Tensor:
        return self.step(samples)


def gradients_for(network: Network, windows: Windows, train: TrainConfig, loss: Loss) -> Gradients:
    allowed = train.cuda_graphs and network.hooks.capturable and world_size() == 1
    graphed = allowed and windows.timeline.device.type == "cuda"
    return (GraphedGradients if graphed else Gradients)(network, windows, train, loss)
