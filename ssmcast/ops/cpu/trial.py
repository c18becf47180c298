"""`python -m ssmcast.ops.cpu.trial MODULE` compiles the module's kernels and compares them with torch."""

import sys
from importlib import import_module

import torch

from ssmcast.ops.agreement import require_agreement, require_close
from ssmcast.ops.cpu.kernel import CpuKernel
from ssmcast.ops.fused import Fused


def try_kernels(module: str) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(2)
    for kernel in vars(import_module(module)).values():
        if isinstance(kernel, CpuKernel) and kernel.example.__module__ == module:
            unguarded, arguments = Fused(kernel.plain, kernel.forward, kernel.backward), kernel.example()
            # torch goes first, since a kernel without a backward pass may overwrite its inputs.
            for expected, found in zip(kernel.plain(*arguments), unguarded(*arguments), strict=True):
                require_close(found, expected, kernel.tolerance)
            if kernel.backward:
                require_agreement(unguarded, kernel.plain, *arguments, tolerance=kernel.tolerance)


if __name__ == "__main__":
    try:
        try_kernels(sys.argv[1])
    except Exception as error:
        sys.exit(str(error).partition("\n")[0] or type(error).__name__)
