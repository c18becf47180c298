"""Time-series forecasting with state-space models.

The public names load on first use, so that `ssmcast --help` and `ssmcast inspect` never import torch.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ssmcast.errors import InputError
from ssmcast.generators import undisturbed
from ssmcast.waiting import ask_for_sleeping_threads

if TYPE_CHECKING:
    from ssmcast import ops
    from ssmcast.api import build_model, evaluate, train
    from ssmcast.data_provider.tables import read_table
    from ssmcast.forecast.backtesting.result import backtest
    from ssmcast.forecast.forecaster import Forecaster

__version__ = "0.2.0"
__all__ = ["Forecaster", "InputError", "backtest", "build_model", "evaluate", "ops", "read_table", "train"]

_HOMES = {
    "Forecaster": "ssmcast.forecast.forecaster",
    "backtest": "ssmcast.forecast.backtesting.result",
    "build_model": "ssmcast.api",
    "evaluate": "ssmcast.api",
    "read_table": "ssmcast.data_provider.tables",
    "train": "ssmcast.api",
}

# A checkout without symbolic links (Windows) finds models/, layers/ and the rest beside this folder.
if not (Path(__file__).parent / "models").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

ask_for_sleeping_threads()


def __getattr__(name: str) -> Any:
    if name in ("mamba_ssm", "ops"):
        return import_module(f"ssmcast.{name}")
    if name in _HOMES:
        with undisturbed():
            return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'ssmcast' has no attribute {name!r}")
