"""Which rows train, validate and test. All numbers count rows from the start of their series."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from ssmcast.data_provider.dataset import Dataset
from ssmcast.errors import InputError

Ints = NDArray[np.int64]
Shares = tuple[float, float, float]
SPLIT_NAMES = ("train", "validation", "test")
# A row need be a target in no more windows than this, unless all windows together hold only so many targets.
USES_OF_A_ROW, AFFORDABLE_TARGETS = 128, 6_000_000


@dataclass(frozen=True)
class Span:
    """Per series, a range of origins: the rows at which forecasts start."""

    first: Ints
    stop: Ints
    end: Ints  # targets from this row on are masked
    skip: tuple[Ints, Ints] | None = None  # a range of rows that are neither origins nor targets
    at_most: int | None = None  # windows, over all series

    @property
    def counts(self) -> Ints:
        return np.maximum(self.stop - self.first, 0)

    def origins(self) -> tuple[Ints, Ints, Ints]:
        """Each window's series, its origin, and the rows from there that may be targets."""
        series = np.repeat(np.arange(len(self.counts)), self.counts)
        origins = np.arange(len(series)) + (self.stop - self.counts.cumsum())[series]
        ends = self.end[series]
        if self.skip:
            ends = np.where(origins < self.skip[1][series], self.skip[0][series], ends)
        kept = np.flatnonzero(origins < ends)
        if self.at_most and self.at_most < len(kept):
            # One at random from each equal stretch: an even stride could fall in step with a cycle.
            edges = np.arange(self.at_most + 1) * len(kept) // self.at_most
            kept = kept[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
        return series[kept], origins[kept], (ends - origins)[kept]

    def latest(self, origins: int | None) -> "Span":
        return replace(self, first=np.maximum(self.first, self.stop - origins)) if origins else self


@dataclass(frozen=True)
class Cutoffs:
    """Origins that are listed one by one, ordered by series and then by row."""

    series: Ints
    seen: Ints
    end: Ints  # [series]: targets from this row on are masked

    @classmethod
    def joined(cls, parts: list["Cutoffs"]) -> "Cutoffs":
        keys = np.unique(np.concatenate([part.series << 32 | part.seen for part in parts]))
        return cls(keys >> 32, keys & 0xFFFFFFFF, parts[0].end)

    def holds(self, series: Ints, seen: Ints) -> NDArray[np.bool_]:
        return np.isin(series << 32 | seen, self.series << 32 | self.seen)

    def origins(self) -> tuple[Ints, Ints, Ints]:
        """As a Span's."""
        return self.series, self.seen, self.end[self.series] - self.seen


@dataclass(frozen=True)
class Splits:
    """Where each split ends. A window's look-back may reach into the split before; its targets never do."""

    train_end: Ints
    val_end: Ints
    test_end: Ints
    # With this many rows of history, a training window may be padded at both ends. None: whole windows only.
    min_history: int | None = None

    def spans(self, lookback: int, horizon: int) -> tuple[Span, Span, Span]:
        earliest = np.full_like(self.train_end, self.min_history or lookback)
        train_stop = self.train_end if self.min_history else self.train_end - horizon + 1
        return (
            Span(earliest, train_stop, self.train_end),
            Span(np.maximum(self.train_end, earliest), self.val_end - horizon + 1, self.val_end),
            Span(np.maximum(self.val_end, earliest), self.test_end - horizon + 1, self.test_end),
        )

    def short_split(self, lookback: int, horizon: int) -> int | None:
        """The first split that holds no window."""
        spans = self.spans(lookback, horizon)
        return next((index for index, span in enumerate(spans) if not span.counts.any()), None)


@dataclass(frozen=True)
class RollingSplits(Splits):
    """Every row is an origin, with its horizon cut at the end of the split: short data has none to spare."""

    final: bool = False  # whether training takes in the test rows, which are the newest

    def spans(self, lookback: int, horizon: int) -> tuple[Span, Span, Span]:
        train, val, test = super().spans(lookback, 1)
        train = replace(train, first=np.minimum(train.first, lookback))
        if self.final:
            train = Span(train.first, self.test_end, self.test_end, skip=(self.train_end, self.val_end))
        return _thinned(train, horizon), _thinned(val, horizon), test


def _thinned(span: Span, horizon: int) -> Span:
    """With a long horizon, neighbouring windows share nearly all their targets, and each costs them anew."""
    return replace(span, at_most=max(USES_OF_A_ROW * int(span.counts.sum()), AFFORDABLE_TARGETS) // horizon)


@dataclass(frozen=True)
class SeparateSplits(Splits):
    """Each split is a table of its own, so a longer look-back leaves it fewer windows."""

    def spans(self, lookback: int, horizon: int) -> tuple[Span, Span, Span]:
        train, val, test = super().spans(lookback, horizon)
        val, test = (
            replace(val, first=self.train_end + lookback),
            replace(test, first=self.val_end + lookback),
        )
        return train, val, test


def rolling(data: Dataset, horizon: int, min_history: int) -> RollingSplits:
    """Validation and test take 15% of the observations each: more if a horizon needs it, less of many."""
    seen = data.observations
    held_out = np.clip(0.15 * seen, horizon, max(30 * horizon, 500)).clip(max=seen / 4).astype(np.int64)
    held_out = np.where(seen - 2 * held_out > min_history, held_out, 0)
    train_end, val_end = (data.rows_holding(seen - parts * held_out) for parts in (2, 1))
    return RollingSplits(train_end, val_end, data.lengths, min_history)


def by_shares(lengths: Ints, split: Shares, separate: bool = False) -> Splits:
    """The long-term protocol, or PEMS's. `split` holds shares of each series, or numbers of rows."""
    if min(split) >= 1:
        train, val, test = (np.minimum(lengths, int(end)) for end in np.cumsum(split))
        return (SeparateSplits if separate else Splits)(train, val, test)
    if min(split) <= 0 or abs(sum(split) - 1) > 1e-6:
        raise InputError(
            f"data.split={list(split)} must be three shares that sum to 1, or three numbers of rows."
        )
    if separate:  # the papers' loader rounds each border down, where TSLib's rounds the test's size down
        train, val = ((lengths * share).astype(np.int64) for share in np.cumsum(split[:2]))
        return SeparateSplits(train, val, lengths)
    train_rows, test_rows = ((lengths * share).astype(np.int64) for share in (split[0], split[2]))
    return Splits(train_rows, lengths - test_rows, lengths)


def by_last_rows(lengths: Ints, held_out: int, min_history: int) -> Splits:
    """Tests on the last `held_out` rows of each series, and validates on as many before them."""
    return Splits(
        np.maximum(lengths - 2 * held_out, 0), np.maximum(lengths - held_out, 0), lengths, min_history
    )


def require_windows(splits: Splits, split: Shares, lookback: int, horizon: int) -> None:
    """Refuses data that leaves a split without a window, and says what would fit."""
    short = splits.short_split(lookback, horizon)
    if short is None:
        return
    longest = splits.test_end.argmax()
    rows = np.diff([0, splits.train_end[longest], splits.val_end[longest], splits.test_end[longest]])
    if splits.min_history:
        raise InputError(
            f"The longest series has {rows.sum()} rows, but pred_len={horizon} needs more than "
            f"{2 * horizon + splits.min_history}. Lower pred_len."
        )
    separate = isinstance(splits, SeparateSplits)
    needs = horizon + lookback * np.array([True, separate, separate])
    message = (
        f"The {SPLIT_NAMES[short]} split has {rows[short]} rows, but seq_len={lookback} and "
        f"pred_len={horizon} need {needs[short]} there"
    )
    if max(split) < 1:
        enough = next(
            length
            for length in count(max(int((needs / split).max()) - 25, 1))
            if by_shares(np.array([length]), split, separate).short_split(lookback, horizon) is None
        )
        message += f", and {enough} rows in all"
    whole = rows.min() if separate else rows[0]  # must hold a look-back and a horizon
    fitting = min(horizon, rows[1], rows[2], whole // 2)
    if fitting < 1:
        raise InputError(f"{message}. Use a longer table, or other sizes in data.split.")
    raise InputError(
        f"{message}. seq_len={min(lookback, (whole - fitting + 1) // 2)} pred_len={fitting} would fit; "
        "`ssmcast forecast FILE --horizon H` chooses settings by itself."
    )
