"""The speed benchmark's cases for the selective scan and MambaSimple."""

import multiprocessing
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import ssmcast
from benchmarks.stock_mamba import StockMambaSimple, rival_blocks, usual_loop
from benchmarks.timing import Case, Contenders, require_same
from ssmcast.ops.agreement import BFLOAT_TOLERANCE, TOLERANCE
from ssmcast.ops.dense import linear

LENGTHS = (96, 192, 336, 720)
CHANNELS = 7


def cases(device: torch.device) -> Iterator[Case]:
    for l in LENGTHS:
        yield Case(f"MambaSimple training step, {l} steps", partial(_training, device, l=l, libraries=True))
    for b in 32, 1:
        yield Case(f"MambaSimple inference, batch {b}", partial(_inference, device, b))
    yield Case("scan forward and backward, width 256", partial(_scan, device, 256))
    yield Case("scan forward and backward, width 250", partial(_scan, device, 250))
    yield Case("training step, batch 1", partial(_training, device, b=1))
    yield Case("training step, batch 1 of 4,096 steps", partial(_training, device, b=1, l=4096))
    yield Case("training step, state 64", partial(_training, device, d_state=64))
    yield Case("training step, d_model 75", partial(_training, device, d_model=75))
    yield Case("training step, d_model 512", partial(_training, device, d_model=512))
    yield Case("training step in bfloat16", partial(_rounded_training, device))
    yield Case("training step in bfloat16, d_model 512", partial(_rounded_training, device, d_model=512))
    yield Case("training step, batch 256 of 12 steps", partial(_training, device, b=256, l=12))
    small = partial(_training, device, b=256, l=12, d_model=32, d_state=8)
    yield Case("training step, batch 256 of 12 steps, d_model 32, state 8", small)
    if device.type == "cpu":
        yield Case("training step, one thread", partial(_training, device), _one_thread)
        yield Case("training step, beside a busy process", partial(_training, device), _busy_process, 0.4)
        yield Case("training step against its limit", partial(_limit, device))


def _models(device: torch.device, l: int, libraries: bool, **keys: int) -> dict[str, nn.Module]:
    torch.manual_seed(0)
    ours = ssmcast.build_model("MambaSimple", enc_in=CHANNELS, seq_len=l, pred_len=min(l, 96), **keys)
    rivals = {
        name: block for name, block in rival_blocks(device).items() if libraries or name == "plain loop"
    }
    models = {"ssmcast": ours} | {name: StockMambaSimple(ours, block, l) for name, block in rivals.items()}
    return {name: model.to(device).eval() for name, model in models.items()}


def _batch(device: torch.device, b: int, l: int) -> tuple[Tensor, ...]:
    """Windows, their marks and the truth."""
    shapes = (l, CHANNELS), (l, 4), (min(l, 96), CHANNELS)
    return tuple(torch.randn(b, *shape, device=device) for shape in shapes)


def _forecast(model: nn.Module, x: Tensor, marks: Tensor, bfloat: bool) -> Tensor:
    """As `train.precision` has it."""
    with torch.autocast(x.device.type, torch.bfloat16, enabled=bfloat, cache_enabled=False):
        return model(x, marks)


def _check(models: dict[str, nn.Module], x: Tensor, marks: Tensor, y: Tensor, bfloat: bool = False) -> None:
    def results(model: nn.Module, bfloat: bool = False) -> tuple[Tensor, ...]:
        forecast = _forecast(model, x[:2], marks[:2], bfloat)
        return forecast, *torch.autograd.grad(F.mse_loss(forecast, y[:2]), list(model.parameters()))

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for name, model in models.items():
            tolerance = BFLOAT_TOLERANCE if bfloat else TOLERANCE
            require_same(name, results(models["ssmcast"], bfloat), results(model), tolerance)


def _step(model: nn.Module, x: Tensor, marks: Tensor, y: Tensor, bfloat: bool = False) -> Callable[[], None]:
    optimiser = torch.optim.AdamW(model.train().parameters(), 1e-4, fused=True)

    def step() -> None:
        optimiser.zero_grad()
        F.mse_loss(_forecast(model, x, marks, bfloat), y).backward()
        optimiser.step()

    return step


def _training(
    device: torch.device, b: int = 32, l: int = 96, libraries: bool = False, **keys: int
) -> Contenders:
    models, batch = _models(device, l, libraries, **keys), _batch(device, b, l)
    _check(models, *batch)
    return {name: _step(model, *batch) for name, model in models.items()}


def _rounded_training(device: torch.device, **keys: int) -> Contenders:
    models, batch = _models(device, 96, libraries=False, **keys), _batch(device, 32, 96)
    _check(models, *batch, bfloat=True)
    return {
        "ssmcast": _step(models["ssmcast"], *batch, bfloat=True),
        "plain loop": _step(models["plain loop"], *batch),
        "under autocast": _step(models["plain loop"], *batch, bfloat=True),
    }


def _inference(device: torch.device, b: int) -> Contenders:
    models, batch = _models(device, 96, libraries=True), _batch(device, b, 96)
    _check(models, *batch)
    return {
        name: partial(torch.inference_mode()(model.forward), *batch[:2]) for name, model in models.items()
    }


def _scan(device: torch.device, d: int, b: int = 32, l: int = 96, n: int = 16) -> Contenders:
    u, delta, d_y = torch.randn(3, b, l, d, device=device)
    B, C = torch.randn(2, b, l, n, device=device)
    A = -torch.arange(1.0, n + 1, device=device).repeat(d, 1)
    inputs = [x.requires_grad_() for x in (u, F.softplus(delta), A, B, C, torch.ones(d, device=device))]

    def both_ways(scan: Callable[..., Tensor]) -> tuple[Tensor, ...]:
        y = scan(*inputs)
        return y, *torch.autograd.grad(y, inputs, d_y)

    ours = ssmcast.ops.selective_scan
    scans = {"ssmcast": ours, "plain loop": partial(ours, backend="loop"), "usual loop": usual_loop}
    for name, scan in scans.items():
        require_same(name, both_ways(ours), both_ways(scan))
    return {name: partial(both_ways, scan) for name, scan in scans.items()}


def _limit(device: torch.device) -> Contenders:
    """The limit is the step's scans, and its multiply-adds as one matrix product that suits oneDNN."""
    model, scan = _models(device, 96, libraries=False)["ssmcast"], _scan(device, 256)["ssmcast"]
    weights = sum(p.numel() for name, p in model.named_parameters() if name.endswith("proj.weight"))
    x, weight = torch.randn(32 * 96, 1024), torch.randn(3 * weights // 1024, 1024)
    limit = [partial(linear, x, weight)] + [scan] * len(model.layers)
    return {"ssmcast": _step(model, *_batch(device, 32, 96)), "limit": lambda: [work() for work in limit]}


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def added_memory(device: torch.device) -> dict[str, float]:
    """The bytes that training steps on 720 steps add, each in a fresh process."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        return {name: pool.apply(_added_memory, (device, name)) for name in ("ssmcast", "plain loop")}


def _added_memory(device: torch.device, name: str) -> int:
    model = _models(device, 720, libraries=False)[name]
    _step(model, *_batch(device, 1, 720))()  # loads the libraries and the kernels
    step = _step(model, *_batch(device, 32, 720))
    if device.type == "cuda":
        before = torch.cuda.memory_allocated(device)
        step()
        return torch.cuda.max_memory_allocated(device) - before
    before = _process_memory("VmRSS")
    step()
    return _process_memory("VmHWM") - before


def _process_memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[0])
