"""A weighted mean of several models, with weights for each series and step."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ssmcast.config.schema import Config
from ssmcast.contract import MEDIAN, Batch, Prediction
from ssmcast.data_provider.layout import Layout
from ssmcast.exp.engine.network import Network, build_network


class Mixture(nn.Module):
    """What a blend stores: to the run folder it is a model like any other."""

    weights: Tensor  # [n_ids + 1, members, h]; zero where a series goes without that member
    per_series = ("weights",)

    def __init__(self, members: dict[str, nn.Module], weights: Tensor) -> None:
        super().__init__()
        self.members = nn.ModuleDict(members)
        self.register_buffer("weights", weights)


class Blend(nn.Module):
    def __init__(self, members: dict[str, Network], weights: Tensor) -> None:
        super().__init__()
        self.members = members
        self.model = Mixture({name: member.model for name, member in members.items()}, weights)
        self.lookback = max(member.lookback for member in members.values())
        self.extra_inputs = sorted({"ids", *(key for one in members.values() for key in one.extra_inputs)})

    @classmethod
    def equal(cls, members: dict[str, Network], n_ids: int, horizon: int) -> "Blend":
        return cls(members, torch.full((n_ids + 1, len(members), horizon), 1 / len(members)))

    def padding(self, longest_series: int) -> int:
        return max(member.padding(longest_series) for member in self.members.values())

    def forward(self, batch: Batch) -> Prediction:
        return mixed([member(batch) for member in self.members.values()], self.shares(batch.ids))

    def mean_weights(self) -> dict[str, float]:
        return dict(zip(self.members, self.model.weights[:-1].mean(dim=(0, 2)).tolist(), strict=True))

    def shares(self, ids: Tensor) -> Tensor:
        """`[members,b,h,t]` for the ids `[b,t]`."""
        return self.model.weights[ids].permute(2, 0, 3, 1)


def mixed(predictions: Sequence[Prediction], shares: Tensor) -> Prediction:
    """The weighted mean, and around it the mean spread of those members that give quantiles.

    The quantiles are NaN where none of those has a share.
    """
    point = (torch.stack([prediction.point for prediction in predictions]) * shares).sum(dim=0)
    spreads = [
        (share[..., None], one.quantiles - one.quantiles[..., MEDIAN, None])
        for share, one in zip(shares, predictions, strict=True)
        if one.quantiles is not None
    ]
    if not spreads:
        return Prediction(point)
    spread = sum(share * spread for share, spread in spreads) / sum(share for share, _ in spreads)
    return Prediction(point, point[..., None] + spread)


def build(config: Config, layout: Layout) -> Network | Blend:
    """A config's model or blend, with fresh weights."""
    if members := {member.model_name: build_network(member, layout) for member in config.members}:
        return Blend.equal(members, layout.n_ids, config.pred_len)
    return build_network(config, layout)
