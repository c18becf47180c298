"""Fused AdamW, and the running average of the weights."""

import copy

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from ssmcast.config.schema import TrainConfig
from ssmcast.contract import LayerHooks
from ssmcast.exp.engine import quantile_head
from ssmcast.exp.engine.network import Network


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
            for name in LayerHooks.of(module).state_parameters
        }
        states = [name for name, value in self.parameters.items() if value in slow]
        head = [name for name in self.parameters if name.endswith(f".{quantile_head.WEIGHT}")]
        self.groups = [
            ([name for name in self.parameters if name not in states + head], train.lr, train.weight_decay),
            (states, min(train.state_lr, train.lr), 0.0),
            (head, quantile_head.RATE, 0.0),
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


class WeightAverage:
    """A copy of the network that follows its weights exponentially, from the first step on."""

    def __init__(self, network: Network, decay: float) -> None:
        self.network, self.decay = copy.deepcopy(network), decay
        self.kept: list[Tensor] = list(self.network.parameters())
        self.current: list[Tensor] = list(network.parameters())
        self.source = network

    @torch.no_grad()
    def update(self, step: int) -> None:
        torch._foreach_lerp_(self.kept, self.current, (1 - self.decay) / (1 - self.decay**step))

    def take_buffers(self) -> None:
        """Fitted tables and running statistics are not averaged."""
        for kept, current in zip(self.network.buffers(), self.source.buffers(), strict=True):
            kept.copy_(current)
