"""What the user may ask of a forecast, beyond the model and the horizon."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from ssmcast.config.presets import preset
from ssmcast.config.schema import Rate
from ssmcast.errors import InputError
from ssmcast.forecast.unusual import periods_of
from ssmcast.validation import parse, strict

Bound = Annotated[float, Field(allow_inf_nan=False)] | None  # None leaves that side open


@dataclass(frozen=True)
class Effort:
    """An entry of configs/efforts.yaml."""

    members: dict[str, Rate]
    seconds: Rate
    descends: Literal["never", "alone", "always"]
    adapts: bool


@strict
@dataclass(frozen=True)
class Options:
    effort: Literal["fast", "normal", "best"] = "normal"
    holidays: str | None = None
    static: list[str] = field(default_factory=list)
    ignore: list[tuple[str, str]] = field(default_factory=list)
    bounds: tuple[Bound, Bound] = (None, None)
    aim: Literal["median", "mean"] = "median"
    totals: bool = False

    @classmethod
    def of(
        cls, ignore: Sequence[Any] | None, bounds: Sequence[float | None] | None, **others: Any
    ) -> "Options":
        """From the forms in which people give them: `FROM..TO` or a pair for a period, inf for no bound."""
        limits: Any = (None, None) if bounds is None else bounds
        limits = [None if one in (-math.inf, math.inf) else one for one in np.ravel(limits).tolist()]
        if len(limits) != 2:
            raise InputError(f"bounds={bounds!r} must be a lower and an upper one. None leaves a side open.")
        options = parse(cls, others | {"ignore": periods_of(ignore), "bounds": limits})
        low, high = options.bounds
        if low is not None and high is not None and low >= high:
            raise InputError(f"The bounds {low:g} and {high:g} leave no room. Give the lower one first.")
        return options

    @property
    def budget(self) -> Effort:
        return _effort(self.effort)

    @property
    def describing(self) -> list[str]:
        """The names that may be those of columns which describe the series."""
        return [*self.static, *filter(None, [self.holidays])]

    @property
    def takes_out_effects(self) -> bool:
        return self.budget.adapts or bool(self.holidays or self.static)


@cache
def _effort(name: str) -> Effort:
    return parse(Effort, preset("efforts")[name])
