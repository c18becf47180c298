"""`ssmcast update RUN FILE --state DIR`."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from pathlib import Path

from ssmcast.cli.answer import Answer, add_answer_options, deliver, records
from ssmcast.cli.reading import add_read_options, read_options
from ssmcast.cli.stored import add_run_arguments

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("file", metavar="FILE", help="the new rows; in the first call, the whole history")
    parser.add_argument(
        "--state", metavar="DIR", type=Path, required=True, help="the folder that is kept from call to call"
    )
    parser.add_argument(
        "--out", metavar="FILE", type=Path, help="CSV or Parquet; by default the forecast is printed"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps")
    add_answer_options(parser)
    add_read_options(parser)


def run(args: Namespace) -> Answer:
    from ssmcast.forecast.forecaster import Forecaster
    from ssmcast.forecast.stream import StateFolder, Stream
    from ssmcast.forecast.table_files import format_of_forecast_file

    format, folder = format_of_forecast_file(args.out, args.format), StateFolder(args.state.expanduser())
    with redirect_stdout(sys.stderr):  # the output may be piped on as a CSV
        forecaster = Forecaster.load(args.run, model_dir=args.model_dir, device=args.device)
    predictor, config, options = forecaster.predictor, forecaster.predictor.fitted.config, read_options(args)
    with folder.locked():
        with redirect_stdout(sys.stderr):
            if folder.begun:
                stream = Stream.read(predictor, folder)
                stream.update(args.file, **vars(options))
            else:
                # A slip in --state must not pass one night's rows off as the history.
                stream = Stream.start(predictor, args.file, config.levels, options, config.min_history)
            intake = stream.intake
            logger.info("Rows taken in: %s. There already: %s.", f"{intake.taken:,}", f"{intake.repeated:,}")
        # The state comes last, so that a call which fails anywhere can be repeated with the same result.
        answer = deliver(stream.forecast, format, args)
        if stream.unsaved:
            stream.write(folder)
    return answer | {
        "paths": answer.get("paths", {}) | {"state": args.state},
        "rows": {name: getattr(intake, name) for name in ("taken", "repeated", "revised", "late")},
        "new_series": intake.new_series,
        "outside": records(stream.outside),
        "scores": forecaster.metrics,
        "findings": stream.findings,
    }
