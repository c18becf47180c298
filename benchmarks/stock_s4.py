"""The method of the official S4 and S4D layers in plain torch, with the weights of one of our layers.

As there, sequences are `[b,d,l]`, the convolution is by FFT, and a 1x1 convolution mixes the channels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssmcast.layers.S4 import S4Layer


def _complex(halves: Tensor) -> Tensor:
    return torch.complex(*halves.chunk(2, dim=-1))


class StockS4(nn.Module):
    def __init__(self, layer: S4Layer, length: int) -> None:
        super().__init__()
        self.layer, self.length = layer, length
        if layer.kernel.coupling is not None:
            self.truncated_C = nn.Parameter(self._truncate_readout())

    @torch.no_grad()
    def _truncate_readout(self) -> Tensor:
        """C (I - A^l), which the official DPLR layer learns in place of C, so that no step computes it."""
        system = self.layer.kernel.system()
        states = torch.eye(system.C.shape[1], device=system.C.device)[:, None]
        for _ in range(self.length):
            states = system.advance(states)
        return system.C - (states * system.C).sum(-1).T

    def _vandermonde(self, eigenvalues: Tensor, step: Tensor) -> Tensor:
        exponent = eigenvalues * step
        weights = _complex(self.layer.kernel.C).conj() * _complex(self.layer.kernel.B)
        powers = torch.exp(exponent[..., None] * torch.arange(self.length, device=step.device))
        return torch.einsum("dn,dnl->dl", weights * (exponent.exp() - 1) / eigenvalues, powers).real

    def _cauchy(self, eigenvalues: Tensor, step: Tensor) -> Tensor:
        """The kernel's spectrum from four Cauchy sums, which share one table of reciprocals."""
        generator = self.layer.kernel
        halves = eigenvalues, *map(_complex, (generator.B, generator.coupling, self.truncated_C))
        eigenvalues, B, p, C = (torch.cat([x, x.conj()], dim=-1) for x in halves)
        angles = torch.arange(self.length // 2 + 1, device=step.device) * (-2 * torch.pi / self.length)
        roots = torch.exp(1j * angles)
        reciprocals = (2 * (1 - roots) / (1 + roots) - (eigenvalues * step)[..., None]).reciprocal()
        products = torch.stack([C.conj() * B, C.conj() * p, p.conj() * B, p.conj() * p], dim=1)
        CB, Cp, pB, pp = ((products * (step[..., None] / 2)) @ reciprocals).unbind(1)
        return torch.fft.irfft((CB - Cp * pB / (1 + pp)) * 2 / (1 + roots), self.length)

    def forward(self, u: Tensor) -> Tensor:
        layer, generator, size = self.layer, self.layer.kernel, 2 * self.length
        method = self._vandermonde if generator.coupling is None else self._cauchy
        kernel = method(
            torch.complex(-generator.log_decay.exp(), generator.frequency), generator.log_step.exp()
        )
        y = torch.fft.irfft(torch.fft.rfft(u, size) * torch.fft.rfft(kernel, size), size)[..., : self.length]
        y = F.gelu(y + u * layer.D[:, None])
        return F.glu(F.conv1d(y, layer.out_proj.weight[..., None], layer.out_proj.bias), dim=1)
