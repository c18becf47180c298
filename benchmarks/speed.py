"""Prints ssmcast's speed beside its rivals', as a Markdown table. docs/speed.md gives the method."""

import argparse
import re
import sys
from pathlib import Path

import torch

from benchmarks import speed_commands, speed_cuda, speed_mamba, speed_mamba2, speed_s4
from benchmarks.timing import measure
from ssmcast.heap import keep_freed_memory

CASES = [speed_mamba.cases, speed_mamba2.cases, speed_s4.cases, speed_cuda.cases]
MEMORY = "memory that a training step adds, 720 steps"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--only", metavar="PATTERN", default="", help="the rows whose names match")
    parser.add_argument("--without", nargs="+", metavar="RIVAL", default=(), help="rivals to leave out")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="where to draw time against length")
    options = parser.parse_args()
    device = options.device
    torch.backends.cudnn.allow_tf32 = False  # on a GPU, convolutions would otherwise not be float32
    keep_freed_memory()  # as the command does, and here for all contenders
    print(f"torch {torch.__version__}, {device}, {torch.get_num_threads()} threads\n")
    print("| work | ssmcast | others, and their multiple of ssmcast |\n|---|---|---|")
    by_length = {}
    for case in (case for cases in CASES for case in cases(device) if re.search(options.only, case.name)):
        seconds = measure(case, device, options.without)
        _print_row(case.name, seconds, 1e-3, "ms")
        if match := re.fullmatch(r"MambaSimple training step, (\d+) steps", case.name):
            by_length[int(match[1])] = seconds
    if re.search(options.only, MEMORY) and sys.platform == "linux":
        _print_row(MEMORY, speed_mamba.added_memory(device), 1e6, "MB")
    if device.type == "cpu" and sys.platform == "linux":
        for row in (row for row in speed_commands.rows() if re.search(options.only, row[0])):
            print(speed_commands.measure(row), flush=True)
    if options.chart and by_length:
        _draw(by_length, options.chart)


def _print_row(name: str, figures: dict[str, float], scale: float, unit: str) -> None:
    def amount(figure: float) -> str:
        return f"{float(f'{figure / scale:.3g}'):,g} {unit}"

    (_, ours), *others = figures.items()
    compared = "; ".join(
        f"{other} {amount(figure)}, **{figure / ours:.{2 if figure < 10 * ours else 1}f}x**"
        for other, figure in others
    )
    print(f"| {name} | {amount(ours)} | {compared} |", flush=True)


def _draw(by_length: dict[int, dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes, lengths = figure.subplots(), list(by_length)
    for name in by_length[lengths[0]]:
        times = [1e3 * by_length[l][name] for l in lengths]
        (line,) = axes.loglog(lengths, times, marker="o")
        end = lengths[-1], times[-1]
        axes.annotate(name, end, (8, 0), textcoords="offset points", va="center", color=line.get_color())
    axes.set(title="MambaSimple, batch 32", xlabel="window length (steps)", ylabel="training step (ms)")
    axes.set_xticks(lengths, map(str, lengths))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    main()
