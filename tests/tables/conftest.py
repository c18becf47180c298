import numpy as np
import pytest

from ssmcast.data_provider.tables import ReadOptions, read_series


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    """Reads a text as a file, and checks on the way that the stored conclusions read it in the same way."""

    def read(content, like=None, **options):
        path = save(content)
        earlier = {"like": like.reading, "frequency": like.frequency} if like else {}
        series = read_series(path, ReadOptions(**options), **earlier)
        again = read_series(path, series.reading, **earlier)
        np.testing.assert_array_equal(again.values, series.values)
        np.testing.assert_array_equal(again.positions, series.positions)
        assert (again.columns, again.ids, again.frequency) == (series.columns, series.ids, series.frequency)
        return series

    return read
