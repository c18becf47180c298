"""FlowState's network: an embedding, S5 layers, and a decoder to Legendre coefficients."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor

from ssmcast.contract import QUANTILES
from ssmcast.ops.dense import linear
from ssmcast.ops.s5 import Readout, Recurrence, read_out, scan_states, zero_order_hold

Map = Callable[[Tensor], Tensor]


def _product(weight: Tensor, bias: Tensor | None = None) -> Map:
    return partial(linear, weight=weight, bias=bias)


class _Layer(NamedTuple):
    drive: Map  # B x
    poles: Tensor
    step: Tensor
    readout: Readout


class Passage(NamedTuple):
    """What is left of some steps."""

    coefficients: Tensor  # [stops,q,degree]
    states: Tensor  # [layers,stops,2n]
    final: Tensor  # [layers,b,2n]


class S5Stack:
    """The tensors, under their published names, in the form in which they are used."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        embedding = tensors["embed.embed.weight"], tensors["embed.embed.bias"]
        self.embed = _product(*embedding)
        self.decode = _product(tensors["decoder.lin.weight"], tensors["decoder.lin.bias"])
        self.degrees = len(tensors["decoder.lin.bias"]) // len(QUANTILES)
        self.layers: list[_Layer] = []
        while own := _under(f"encoder.layers.{len(self.layers)}.", tensors):
            b = rearrange([own["ssm.B_tilde_r"], own["ssm.B_tilde_i"]], "part n d -> (n part) d")
            c = rearrange([own["ssm.C_tilde_r"], -own["ssm.C_tilde_i"]], "part d n -> d (n part)")
            # The first layer's B joins the embedding, and so multiplies two numbers in place of d.
            drive = _product(b) if self.layers else _product(*(b @ part for part in embedding))
            poles = torch.complex(-own["ssm.log_Lambda_real"].exp(), own["ssm.Lambda_imag"])
            gate = _product(own["out.weight"], own["out.bias"])
            readout = Readout(_product(c), own["ssm.D"], gate, own["norm.weight"], own["norm.bias"])
            self.layers.append(_Layer(drive, poles, own["ssm.log_Delta"].exp(), readout))

    def at_scale(self, scale: float) -> list[Recurrence]:
        return [zero_order_hold(layer.poles, scale * layer.step) for layer in self.layers]

    def at_rest(self, batch: int) -> Tensor:
        step = self.layers[0].step
        return step.new_zeros(len(self.layers), batch, 2 * len(step))

    def advance(self, inputs: Tensor, recurrences: list[Recurrence], state: Tensor, stops: Tensor) -> Passage:
        """Reads `[b,l,2]` on from `state`, and decodes at `stops`, which number the b times l steps."""
        x, source, at_stops, final = self.embed(inputs), inputs, [], []
        for layer, recurrence, before in zip(self.layers, recurrences, state, strict=True):
            states = scan_states(layer.drive(source), recurrence, before)
            at_stops.append(states.flatten(0, 1)[stops])
            final.append(states[:, -1])
            if layer is self.layers[-1]:  # only the decoder needs its outputs
                states, x = at_stops[-1], x.flatten(0, 1)[stops]
            x = source = read_out(states, x, layer.readout)
        coefficients = self.decode(x).unflatten(-1, (len(QUANTILES), -1))
        return Passage(coefficients, torch.stack(at_stops), torch.stack(final))


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
