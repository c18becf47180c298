"""The trial that the Triton kernels must pass on a device before `auto` takes them."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import torch

from ssmcast.ops.agreement import require_agreement
from ssmcast.ops.scan_torch import loop_scan

logger = logging.getLogger(__name__)


@cache
def triton_works(device: torch.device) -> bool:
    try:
        # A new thread is free of the caller's autocast, inference mode and saved-tensor hooks.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(_compare_with_oracle, device).result()
    except Exception as error:  # no Triton, no compiler for its launcher, too old a GPU, a wrong result
        logger.warning(
            "The Triton kernels do not work on %s, so the scan takes the slower parallel form. %s: %s",
            *(device, type(error).__name__, error),
        )
        return False
    return True


def _compare_with_oracle(device: torch.device) -> None:
    from ssmcast.ops.gpu.convolution import CONVOLUTION
    from ssmcast.ops.gpu.scan import SCAN, plain_scan

    generator = torch.Generator().manual_seed(0)  # the run's own random numbers stay as they are

    def draw(*shape: int) -> torch.Tensor:
        return torch.rand(shape, generator=generator, dtype=torch.float32).to(device)

    b, l, d, n = 2, 11, 32, 16
    window, taps, bias = draw(b, l + 3, d) - 0.5, draw(d, 1, 4), draw(d)
    require_agreement(CONVOLUTION, CONVOLUTION.plain, [window, taps, bias])
    u, delta, z, B, C = (draw(b, l, width) for width in (d, d, d, n, n))
    inputs = [u, delta, -draw(d, n), B, C, draw(d), draw(b, n, d), z]
    require_agreement(SCAN, partial(plain_scan, scan=loop_scan), inputs, "multiply")
