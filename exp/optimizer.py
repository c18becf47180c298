"""Fused AdamW, and the running average of the weights."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ssmcast.config.schema import TrainConfig


class AdamW:
    """torch's functional AdamW. Its Optimizer class imports the compiler, which outlasts a small training."""

    def __init__(self, network: nn.Module, train: TrainConfig) -> None:
        self.clip = train.clip
        self.parameters = {name: value for name, value in network.named_parameters() if value.requires_grad}
        self.state = {
            f"{part}/{name}": value.new_zeros(()) if part == "step" else torch.zeros_like(value)
            for name, value in self.parameters.items()
            for part in ("step", "mean", "square")
        }
        slow = {
            getattr(module, name)
            for module in network.modules()
            for name in getattr(module, "state_parameters", ())
        }
        usual = [name for name, value in self.parameters.items() if value not in slow]
        self.groups = [
            (usual, train.lr, train.weight_decay),
            ([name for name in self.parameters if name not in usual], min(train.state_lr, train.lr), 0.0),
        ]

    def gradient_norm(self) -> Tensor:
        return nn.utils.get_total_norm([p.grad for p in self.parameters.values() if p.grad is not None])

    @torch.no_grad()
    def step(self, rate_factor: float) -> None:
        if self.clip:
            nn.utils.clip_grad_norm_(self.parameters.values(), self.clip)
        for group, rate, decay in self.groups:
            grads = {name: grad for name in group if (grad := self.parameters[name].grad) is not None}
            mean, square, steps = (
                [self.state[f"{part}/{name}"] for name in grads] for part in ("mean", "square", "step")
            )
            adamw(
                [self.parameters[name] for name in grads],
                list(grads.values()),
                mean,
                square,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate * rate_factor,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )


@torch.no_grad()
def update_average(average: nn.Module, network: nn.Module, decay: float, step: int) -> None:
    """An exponential average that leaves out the weights from before the first step."""
    share = (1 - decay) / (1 - decay**step)
    torch._foreach_lerp_(list(average.parameters()), list(network.parameters()), share)
    for kept, current in zip(average.buffers(), network.buffers(), strict=True):
        kept.copy_(current)
