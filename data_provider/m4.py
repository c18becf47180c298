"""The M4 competition's files: one series a row, its id first, and no dates."""

from pathlib import Path

import numpy as np
import pandas as pd

from ssmcast.data_provider.frequency_names import parse_frequency
from ssmcast.data_provider.series import SeriesSet
from ssmcast.data_provider.tables import ReadOptions
from ssmcast.errors import InputError


def read_m4(train: Path, test: Path, options: ReadOptions) -> SeriesSet:
    """Each training series, followed by its test horizon."""
    try:
        history, horizon = (pd.read_csv(path, index_col=0) for path in (train, test))
        table = np.hstack([history.to_numpy(np.float64), horizon.loc[history.index].to_numpy(np.float64)])
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{train} and {test} are no pair of M4 files. Delete them to fetch them again."
        ) from error
    present = ~np.isnan(table)
    return SeriesSet(
        values=table[present][:, None],
        columns=["value"],
        labels={},
        ids=history.index.astype(str).tolist(),
        bounds=np.append(0, present.sum(axis=1).cumsum()),
        positions=present.cumsum(axis=1)[present] - 1,
        frequency=parse_frequency(options.freq or "h"),
        findings=[],
        reading=ReadOptions(),
    )
