"""Which series go into which shard."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency import Ints
from ssmcast.data_provider.tables import limits

SHARD_CELLS = 2_500_000  # a shard is then a sample of a thousand daily series
HORIZON_CELLS = 20  # what a step that is forecast weighs in rows of history, with its backtest and quantiles
FEWEST_SERIES = 16  # of a shard, however long they are: what they share is learnt from the first
TESTABLE_ROWS = 12  # each shard needs a series that is long enough to hold some rows out


def deal(names: Sequence[str], rows: Ints, horizon: int, filled: Iterable[Ints] = ()) -> Ints:
    """Each series' shard. They get like shares of long and short series, and are otherwise mixed by chance.

    So any shard is a fair sample of the panel, whatever the order of the file. The first must also know every
    column: for each, `filled` counts the series' values, and if it has none, it gets the one with the most.
    """
    limits.check("series", len(names))
    wanted = round((rows.sum() + HORIZON_CELLS * horizon * len(rows)) / SHARD_CELLS)
    shards = min(wanted, len(rows) // FEWEST_SERIES, np.count_nonzero(rows >= TESTABLE_ROWS))
    if shards <= 1:
        return np.zeros_like(rows)
    chance = pd.util.hash_array(np.array(names, dtype=object))
    order = np.lexsort((chance, -np.log2(rows).astype(int), rows < TESTABLE_ROWS))
    dealt = order.argsort() % shards
    for counts in filled:
        if not counts[dealt == 0].any():
            dealt[order[counts[order].argmax()]] = 0
    return dealt


def named_rows(keys: pd.DataFrame) -> tuple[Ints, list[str]]:
    """Each row's series as a number, from the columns that tell them apart; and a name for each number."""
    numbers = keys.groupby(list(keys), sort=False, dropna=False, observed=True).ngroup().to_numpy()
    some_row = np.zeros(numbers.max() + 1, np.int64)
    some_row[numbers] = np.arange(len(numbers))
    parts = (map(str, column.tolist()) for _, column in keys.iloc[some_row].items())
    return numbers, list(map("/".join, zip(*parts, strict=True)))
