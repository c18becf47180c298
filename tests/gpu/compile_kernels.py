"""Compiles the Triton kernels for a GPU that need not be there: `python compile_kernels.py 80`.

The real launch code runs, so each kernel is specialised on its arguments as it would be on the device.
Prints a line of JSON for each kernel.
"""

import json
import re
import subprocess
import sys
from tempfile import NamedTemporaryFile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from ssmcast.ops.gpu.convolution import CONVOLUTION
from ssmcast.ops.gpu.scan import SCAN

# dtype, d, n, gate. Triton turns a size of one into a constant.
CASES = [
    (torch.float32, 256, 16, None),
    (torch.bfloat16, 256, 16, "multiply"),
    (torch.float16, 7, 64, "add"),
    (torch.float32, 1, 1, "multiply"),
]


def compile_only(kernel, grid):
    def launch(*arguments, **options):
        compiled = kernel.warmup(*arguments, grid=grid, **options)
        with NamedTemporaryFile() as cubin:
            cubin.write(compiled.asm["cubin"])
            cubin.flush()
            usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin.name])
        registers, spilled = map(int, re.search(rb"REG:(\d+) STACK:(\d+)", usage).groups())
        name, ptx = f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}", compiled.asm["ptx"]
        atomic = bool(re.search(r"\b(atom|red)\.", ptx))
        target = re.search(r"\.target (sm_\d+)", ptx)[1]
        print(
            json.dumps(
                {"name": name, "target": target, "registers": registers, "spilled": spilled, "atomic": atomic}
            )
        )

    return launch


def main(architecture):
    target = GPUTarget("cuda", architecture, 32)
    absent_gpu = SimpleNamespace(
        get_current_device=lambda: 0, get_current_stream=lambda device: 0, get_current_target=lambda: target
    )
    triton.runtime.driver.set_active(absent_gpu)
    triton.JITFunction.__getitem__ = compile_only
    for dtype, d, n, gate in CASES:
        u, B = (torch.ones(2, 9, width, dtype=dtype, requires_grad=True) for width in (d, n))
        inputs = u, u, torch.ones(d, n), B, B, torch.ones(d)
        SCAN((*inputs, None, gate and u), gate)[0].sum().backward()
        with torch.no_grad():
            SCAN((*inputs, torch.ones(2, n, d), gate and u), gate)
        if gate:
            CONVOLUTION((u, torch.ones(d, 1, min(d, 4)), torch.ones(d)))[0].sum().backward()


if __name__ == "__main__":
    main(int(sys.argv[1]))
