"""`ssmcast export RUN`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ssmcast.cli.extras import require_extra
from ssmcast.cli.stored import add_run_arguments
from ssmcast.errors import InputError

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--out", metavar="FILE", type=Path, help="default: model.onnx in the run folder")


def run(args: Namespace) -> None:
    require_extra("export", "onnx", "onnxscript", "onnxruntime")
    if args.out and args.out.suffix.lower() != ".onnx" and args.out.exists():
        raise InputError(f"{args.out} exists and is no .onnx file. Choose another name.")
    from ssmcast.exp.runs.atomic import write_atomically
    from ssmcast.exp.runs.folder import Run
    from ssmcast.export.onnx_file import export
    from ssmcast.forecast.predictor import Predictor

    stored = Run.open(args.run, args.model_dir)
    content, description, difference = export(Predictor.load(stored, "cpu"))
    path = args.out or stored.path / "model.onnx"
    write_atomically(path, content)
    logger.info(
        "Wrote %s. In onnxruntime it is within %.1e standard deviations of `predict`.", path, difference
    )
    for name, meaning in description.items():
        logger.info("  %-9s%.200s", name, meaning)
