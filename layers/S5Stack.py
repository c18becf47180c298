"""FlowState's network: an embedding, S5 layers, and a decoder to Legendre coefficients."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor

from ssmcast.contract import QUANTILES
from ssmcast.ops.packed import Product
from ssmcast.ops.s5 import Readout, read_out, scan_states, zero_order_hold


class _Layer(NamedTuple):
    drive: Product  # B x
    poles: Tensor
    step: Tensor
    readout: Readout


class Passage(NamedTuple):
    """What is left of some steps."""

    coefficients: Tensor  # [stops,q,degree]
    states: Tensor  # [layers,stops,2n]
    final: Tensor  # [layers,b,2n]


class S5Stack:
    """The tensors, under their published names, ready for use. `dtype` is that of the large products."""

    def __init__(self, tensors: Mapping[str, Tensor], dtype: torch.dtype) -> None:
        weight, bias = tensors["embed.embed.weight"], tensors["embed.embed.bias"]
        self.embed = Product(weight, bias)
        self.decode = Product(tensors["decoder.lin.weight"], tensors["decoder.lin.bias"])
        self.degrees = len(tensors["decoder.lin.bias"]) // len(QUANTILES)
        self.layers: list[_Layer] = []
        while own := _under(f"encoder.layers.{len(self.layers)}.", tensors):
            b = rearrange([own["ssm.B_tilde_r"], own["ssm.B_tilde_i"]], "part n d -> (n part) d")
            c = rearrange([own["ssm.C_tilde_r"], -own["ssm.C_tilde_i"]], "part d n -> d (n part)")
            # The first layer's B joins the embedding, and so multiplies two numbers in place of d.
            drive = Product(b, None, dtype) if self.layers else Product(b @ weight, b @ bias)
            poles = torch.complex(-own["ssm.log_Lambda_real"].exp(), own["ssm.Lambda_imag"])
            gate = Product(own["out.weight"], own["out.bias"], dtype)
            readout = Readout(
                Product(c, None, dtype), own["ssm.D"], gate, own["norm.weight"], own["norm.bias"]
            )
            self.layers.append(_Layer(drive, poles, own["ssm.log_Delta"].exp(), readout))

    def at_scale(self, scale: float) -> list[Tensor]:
        return [zero_order_hold(layer.poles, scale * layer.step) for layer in self.layers]

    def at_rest(self, batch: int) -> Tensor:
        step = self.layers[0].step
        return step.new_zeros(len(self.layers), batch, 2 * len(step))

    def advance(self, inputs: Tensor, all_factors: list[Tensor], state: Tensor, stops: Tensor) -> Passage:
        """Reads `[b,l,2]` on from `state`, and decodes at `stops`, as `scan_states` numbers them."""
        source = inputs.flatten(0, 1)
        x, at_stops, final = self.embed(source), [], []
        for layer, factors, before in zip(self.layers, all_factors, state, strict=True):
            u = layer.drive(source).unflatten(0, inputs.shape[:2])
            states, stopped, last = scan_states(u, factors, before, stops)
            at_stops.append(stopped)
            final.append(last)
            if layer is not self.layers[-1]:
                x = source = read_out(states.flatten(0, 1), x, layer.readout)
        # Only the decoder needs the last layer's outputs.
        x = read_out(stopped, x[stops], layer.readout)
        coefficients = self.decode(x).unflatten(1, (len(QUANTILES), -1))
        return Passage(coefficients, torch.stack(at_stops), torch.stack(final))


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
