"""A module's tensors in two parts: what all series share, and what is `per_series`."""

from collections.abc import Iterator

from torch import Tensor, nn

from ssmcast.contract import LayerHooks


def split(module: nn.Module, targets: int) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Its shared tensors, which include the rows for new series; and the rest, `[series, targets, ...]`."""
    shared, own = module.state_dict(), {}
    for name in _per_series(module):
        own[name], shared[name] = shared[name][:-1].unflatten(0, (-1, targets)), shared[name][-1:]
    return shared, own


def share(source: nn.Module, other: nn.Module) -> None:
    """Gives its tensors to a module for other series, each of which starts as a new one."""
    state, shapes = source.state_dict(), other.state_dict()
    new = {name: state[name][-1:].expand_as(shapes[name]) for name in _per_series(source)}
    other.load_state_dict(state | new)


def _per_series(module: nn.Module) -> Iterator[str]:
    for prefix, part in module.named_modules():
        yield from (f"{prefix}.{name}".lstrip(".") for name in LayerHooks.of(part).per_series)
