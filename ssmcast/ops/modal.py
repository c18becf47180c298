"""S4's systems: for each channel, a set of damped oscillators (modes) with one coupling between them.

Everything is real, so that it exports and runs on any device. A vector `[...,n]` holds the real parts of n/2
complex numbers, then their imaginary parts; `turn` multiplies two such vectors.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ssmcast.ops.linear_ssm import hippo_legs, ssm_kernel


def turn(factor: Tensor, x: Tensor) -> Tensor:
    """The complex product of each mode of `x` with its factor."""
    (a, b), (real, imaginary) = factor.chunk(2, dim=-1), x.chunk(2, dim=-1)
    return torch.cat([a * real - b * imaginary, a * imaginary + b * real], dim=-1)


class ModalSystem(NamedTuple):
    """x_t = turn(poles, x_{t-1}) - left (right . x_{t-1}) + B u_t, y_t = C . x_t. Fields are `[d,n]`."""

    poles: Tensor
    left: Tensor
    right: Tensor
    B: Tensor
    C: Tensor

    def advance(self, x: Tensor) -> Tensor:
        """States `[...,d,n]` one step later, without input."""
        return turn(self.poles, x) - self.left * (self.right * x).sum(-1, keepdim=True)

    def recur(self, u: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs `[b,l,d]` for inputs `[b,l,d]` from a state `[b,d,n]`, and the last state."""
        outputs = []
        for u_t in u.unbind(1):
            state = torch.addcmul(self.advance(state), self.B, u_t[..., None])
            outputs.append((state * self.C).sum(-1))
        return torch.stack(outputs, dim=1), state

    def dense_kernel(self, length: int) -> Tensor:
        """The impulse response `[d,length]`, by powers of the dense state matrices."""
        unit_states = torch.eye(self.B.shape[1], dtype=self.B.dtype, device=self.B.device)[:, None]
        A_bar = self.advance(unit_states).permute(1, 2, 0)
        return ssm_kernel(A_bar, self.B[:, :, None], self.C[:, None], length)[:, 0, 0]


def hippo_modes(n: int) -> tuple[Tensor, Tensor]:
    """HiPPO-LegS's frequencies `[n/2]`, slowest first, and the orthogonal basis `[n,n]` of its modes.

    With p = B / sqrt(2), A + p p^T is -1/2 plus a skew-symmetric matrix, whose eigenvectors are orthogonal.
    Those of A itself are too close to parallel to compute with.
    """
    A, B = hippo_legs(n, torch.float64)
    frequencies, vectors = torch.linalg.eigh(-0.5j * (A - A.T))
    frequencies, vectors = frequencies[n // 2 :], vectors[:, n // 2 :]
    vectors = vectors * (vectors.conj() * B).sum(0).sgn()  # LAPACK leaves each vector's phase open
    return frequencies, 2**0.5 * torch.cat([vectors.real, -vectors.imag], dim=1)


def bilinear_modes(
    decay: Tensor, frequency: Tensor, p: Tensor, B: Tensor, C: Tensor, step: Tensor
) -> ModalSystem:
    """The bilinear step of A x = turn(-decay + i frequency, x) - p (p . x), by Woodbury's identity."""
    half = step / 2
    real, imaginary = 1 + half * decay, half * frequency
    size = real * real + imaginary * imaginary
    real, imaginary = real / size, imaginary / size  # 1 / (1 - half * eigenvalue)
    inverse, conjugate = torch.cat([real, imaginary], dim=-1), torch.cat([real, -imaginary], dim=-1)
    right = turn(conjugate, p)
    left = turn(inverse, p) * (step / (1 + half * (right * p).sum(-1, keepdim=True)))
    B_bar = step * turn(inverse, B) - left * (half * (right * B).sum(-1, keepdim=True))
    return ModalSystem(torch.cat([2 * real - 1, 2 * imaginary], dim=-1), left, right, B_bar, C)


def zero_order_hold_modes(
    decay: Tensor, frequency: Tensor, B: Tensor, C: Tensor, step: Tensor
) -> ModalSystem:
    """The exact step of uncoupled modes, -decay + i frequency, for an input held during each step."""
    shrink, angle = torch.expm1(-step * decay), step * frequency
    # The pole less one, in a form that keeps its digits when the step is small.
    real, imaginary = shrink * angle.cos() - 2 * (angle / 2).sin().square(), (1 + shrink) * angle.sin()
    size = decay * decay + frequency * frequency
    reciprocal = torch.cat([-decay / size, -frequency / size], dim=-1)
    B_bar = turn(turn(torch.cat([real, imaginary], dim=-1), reciprocal), B)
    uncoupled = torch.zeros_like(B)
    return ModalSystem(torch.cat([1 + real, imaginary], dim=-1), uncoupled, uncoupled, B_bar, C)
