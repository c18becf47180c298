"""`--model auto`: a weighted mean of several models, with weights for each series and step."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ssmcast.config.schema import Config
from ssmcast.contract import Batch
from ssmcast.data_provider.layout import Layout
from ssmcast.exp.engine.network import Network, build_network
from ssmcast.validation import parse, plain


class Blend(nn.Module):
    weights: Tensor  # [n_ids + 1, members, h]; the last row serves new series

    def __init__(self, members: dict[str, Network], weights: Tensor) -> None:
        super().__init__()
        self.members = nn.ModuleDict(members)
        self.lookback = max(member.lookback for member in members.values())
        self.extra_inputs = sorted(
            {"ids", *(key for member in members.values() for key in member.extra_inputs)}
        )
        self.register_buffer("weights", weights)

    def forward(self, batch: Batch) -> Tensor:
        forecasts = torch.stack([member(batch) for member in self.members.values()], dim=1)
        return (forecasts * self.weights[batch.ids].movedim(1, -1)).sum(dim=1)


def blend_config(name: str, members: list[Config]) -> Config:
    """One config that holds, under `model.members`, what differs between the members."""
    own = [{key: plain(member)[key] for key in ("model", "train", "seq_len")} for member in members]
    longest = max(member.lookback for member in members)
    return replace(members[0], model={"name": name, "members": own}, seq_len=longest)


def build_blend(config: Config, layout: Layout) -> Blend:
    """With fresh weights, for a stored blend to be loaded into."""
    own = parse(list[dict[str, Any]], config.model["members"], "model.members.")
    members = [replace(parse(Config, plain(config) | keys), model_dirs=config.model_dirs) for keys in own]
    networks = {member.model_name: build_network(member, layout) for member in members}
    return Blend(networks, torch.zeros(layout.n_ids + 1, len(networks), config.pred_len))
