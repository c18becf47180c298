"""Recurrent mode as mamba-ssm has it: the caller holds the states, and blocks change them in place."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from ssmcast.errors import InputError
from ssmcast.ops.mamba import MambaState


@dataclass
class InferenceParams:
    max_seqlen: int
    max_batch_size: int
    seqlen_offset: int = 0  # the steps that the states have seen; the caller advances it
    batch_size_offset: int = 0
    key_value_memory_dict: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)  # by `layer_idx`
    lengths_per_sample: Tensor | None = None

    def reset(self, max_seqlen: int, max_batch_size: int) -> None:
        self.max_seqlen, self.max_batch_size, self.seqlen_offset = max_seqlen, max_batch_size, 0


class Stepping(nn.Module):
    """Goes before one of ssmcast's blocks among the bases, and turns its states into mamba-ssm's.

    There the convolution's state is `[b,channels,d_conv]`, of which the first column is never read again.
    """

    conv1d: nn.Conv1d
    layer_idx: int | None
    state_shape: tuple[int, ...]  # of one sequence's `ssm_state`

    def forward(self, hidden_states: Tensor, inference_params: InferenceParams | None = None) -> Any:
        if inference_params is None:
            return super().forward(hidden_states)
        if self.layer_idx is None:
            raise InputError("inference_params keeps states by layer. Give each block its layer_idx.")
        memory = inference_params.key_value_memory_dict
        if inference_params.seqlen_offset == 0 or self.layer_idx not in memory:
            memory[self.layer_idx] = self.allocate_inference_cache(len(hidden_states))
        return self.step(hidden_states, *memory[self.layer_idx])[0]

    def step(self, hidden_states: Tensor, conv_state: Tensor, ssm_state: Tensor) -> tuple[Tensor, ...]:
        """Takes one step or several."""
        before = MambaState(conv_state[..., 1:].mT.clone(), ssm_state.flatten(1, -2).clone())
        y, after = super().forward(hidden_states, initial_state=before, return_state=True)
        conv_state[..., 1:] = after.conv.mT
        ssm_state.copy_(after.scan.view(ssm_state.shape))
        return y, conv_state, ssm_state

    def allocate_inference_cache(
        self, batch_size: int, max_seqlen: int = 0, dtype: torch.dtype | None = None, **_: Any
    ) -> tuple[Tensor, Tensor]:
        taps = self.conv1d.weight
        conv_state = taps.new_zeros(batch_size, len(taps), taps.shape[2], dtype=dtype)
        return conv_state, taps.new_zeros(batch_size, *self.state_shape, dtype=dtype)
