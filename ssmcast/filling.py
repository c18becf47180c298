"""How blanks are filled wherever a model needs finite values."""

from torch import Tensor


def carried_forward(values: Tensor, observed: Tensor) -> Tensor:
    """Along dimension 1, a blank takes the value observed before it, else the first that is.

    Where nothing is observed, all take the last of `values`. It uses only operations that ONNX has.
    """
    rank = observed.long().cumsum(dim=1)
    # Place n of `packed` gets the nth observed value, and the blanks all land in place 0.
    places = values[:, -1:].repeat(1, values.shape[1] + 1, *[1] * (values.ndim - 2))
    return places.scatter(1, rank * observed, values).gather(1, rank.clamp(min=1))
