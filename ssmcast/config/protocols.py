"""What sets the tasks apart. No other code tests a task's name."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Protocol:
    splits: Literal["shares", "last_horizons", "rolling"]
    whole_windows: bool = False  # otherwise a short history is padded
    m4_scores: bool = False  # sMAPE, MASE and OWA, with Naive2 as a baseline
    searches_cycles: bool = False  # even where the calendar names some
    ends_on_all_rows: bool = False  # the stored model has learned from the test rows too
    zero_shot: bool = False  # only for a pretrained model, which learns nothing from the data


PROTOCOLS = {
    "long_term_forecast": Protocol("shares", whole_windows=True),
    "short_term_forecast": Protocol("last_horizons", m4_scores=True),
    "zero_shot_forecast": Protocol("shares", whole_windows=True, zero_shot=True),
    "rolling_forecast": Protocol("rolling", searches_cycles=True, ends_on_all_rows=True),
}
