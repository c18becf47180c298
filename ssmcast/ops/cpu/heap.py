"""Memory for what a forward pass keeps."""

import numpy as np
import torch
from torch import Tensor


def large_empty(rows: int, width: int) -> Tensor:
    """Unlike torch, numpy asks for huge pages, which makes the first write several times faster."""
    memory = torch.from_numpy(np.empty(rows * width + 16, np.float32))
    return memory.as_strided((rows, width), (width, 1), -memory.data_ptr() % 64 // 4)  # on a cache line
