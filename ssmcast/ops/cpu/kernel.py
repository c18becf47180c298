"""A CPU kernel that runs only once it has passed its trial, and otherwise hands over to torch."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ssmcast.ops.agreement import TOLERANCE
from ssmcast.ops.cpu.verdict import trial_fault
from ssmcast.ops.fused import Fused, Tensors, suits_cpu_kernels

logger = logging.getLogger(__name__)

Example = tuple[Any, ...]  # the arguments of a call: the input tensors, then the options
_faults: list[str] = []


class LoadError(RuntimeError):
    """A kernel's machine code could not be compiled or loaded."""


def cpu_kernels_failed() -> bool:
    """One failure casts doubt on all kernels, so it holds for the rest of the process."""
    return bool(_faults)


def _give_up(fault: str) -> None:
    _faults.append(fault)
    if len(_faults) == 1:
        logger.warning("Using plain torch, which is slower: the CPU kernels do not work here. %s", fault)


@dataclass(frozen=True)
class CpuKernel(Fused):
    """Define it at the top level of the module that holds `example`: a module's kernels share one trial."""

    example: Callable[[], Example]  # of awkward sizes, and with enough work for two threads
    tolerance: float = TOLERANCE

    def takes(self, *tensors: Tensor | None) -> bool:
        """Whether a call with these tensors would run the kernel."""
        if not suits_cpu_kernels(*tensors) or cpu_kernels_failed():
            return False
        if fault := trial_fault(self.example.__module__):
            _give_up(fault)
        return not fault

    def __call__(self, inputs: Tensors, *options: Any) -> Tensors:
        if self.takes(*inputs):
            try:
                return super().__call__(inputs, *options)
            except LoadError as error:
                _give_up(str(error).partition("\n")[0])
        return self.plain(inputs, *options)

    def gradients(self, inputs: Tensors, kept: Tensors, d_outputs: Tensors, *options: Any) -> Tensors | None:
        try:
            return super().gradients(inputs, kept, d_outputs, *options)
        except LoadError as error:
            _give_up(str(error).partition("\n")[0])
            return None
