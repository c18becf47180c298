"""The screen by itself: what it takes out, what it leaves, and that it reads no later row."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssmcast.data_provider.dataset import Dataset
from ssmcast.data_provider.layout import Layout
from ssmcast.data_provider.tables import ReadOptions, read_series
from ssmcast.errors import InputError
from ssmcast.forecast.unusual import from_launch, screen, without_periods

# Rows, season, and the rows after which a new level is believed.
KINDS = {"D": (400, 7, 10), "B": (300, 5, 10), "W": (220, 52, 6), "MS": (60, 12, 4), "QS": (44, 4, 3)}
KINDS |= {"h": (900, 24, 40), None: (200, 1, 10)}
each_frequency = pytest.mark.parametrize("freq", KINDS)


def dataset(values, freq="D", start="2015-01-05", options=None, **dates):
    """A column for each row of `values`."""
    frame = pd.DataFrame(np.atleast_2d(values).T).add_prefix("y")
    if freq:
        frame.insert(0, "ds", pd.date_range(start, periods=len(frame), freq=freq, **dates))
    return arranged(frame, options)


def arranged(frame, options=None):
    series = read_series(frame, options or ReadOptions())
    axis = series.frequency
    layout = Layout([], series.columns, {}, series.ids, axis, axis.season, axis.cycles, None, series.reading)
    return Dataset.arrange(series, layout)


def ordinary(freq, count=12, noise=0.03, seed=0):
    """Means and values `[count, rows]`, of varied size, trend and multiplicative season."""
    (rows, season, _), rng = KINDS[freq], np.random.default_rng(seed)
    time, draw = np.arange(rows), lambda low, high: rng.uniform(low, high, (count, 1))
    shape = 1 + draw(0, 0.4) * np.sin(2 * np.pi * time / season + draw(0, 6))
    means = 10 ** draw(-3, 7) * shape * np.exp(draw(-0.3, 0.7) * time / rows)
    return means, means * rng.normal(1, noise, means.shape)


def screened(values, freq="D"):
    data = dataset(values, freq)
    return screen(data, data.lengths)


def readings(found, forecast, seen=None):
    """The likelier forecast, the other one and its chance, for each column."""
    target = np.arange(len(forecast))
    where = (0 * target, target, np.full_like(target, seen or found.data.lengths[0]))
    return found.restore(forecast, *where), *found.alternative(forecast, *where)


def kinds(found):
    return found.table().groupby("target")["kind"].agg(set).tolist()


@each_frequency
@pytest.mark.parametrize("factor", [50, 6, 0.05, -3])
def test_a_lone_outlier_is_replaced_and_listed_wherever_it_is(freq, factor):
    means, values = ordinary(freq)
    each, rows = np.arange(len(values)), np.linspace(0, values.shape[1] - 2, len(values)).astype(int)
    values[each, rows] *= factor
    found = screened(values, freq)
    usual, table = found.usual.raw.T, found.table()
    assert usual[each, rows] == pytest.approx(means[each, rows], rel=0.3)
    assert (usual != values).sum() == len(values)
    assert (found.replaced(0 * each, each, 0 * each, values.shape[1]) == (usual != values)).all()
    assert set(table["kind"]) == {"outlier"}
    assert table["actual"].tolist() == values[each, rows].tolist()
    assert table["expected"].tolist() == usual[each, rows].tolist()
    forecast, other, chance = readings(found, means[:, -3:])
    assert (forecast == means[:, -3:]).all() and np.isnan(other).all() and not chance.any()


@each_frequency
@pytest.mark.parametrize("factor", [10, 1.8])
def test_an_odd_last_value_is_a_glitch_that_may_be_a_shift(freq, factor):
    means, values = ordinary(freq)
    values[:, -1] *= factor
    found = screened(values, freq)
    forecast, other, chance = readings(found, means[:, -1:])
    assert (forecast == means[:, -1:]).all()
    assert other == pytest.approx(factor * forecast, rel=0.2)
    assert (chance > 0.1).all()
    assert "the bands allow for either level" in found.findings()[0]


@each_frequency
@pytest.mark.parametrize("factor", [1.7, 0.5])
@pytest.mark.parametrize("waits", [1, 5])
def test_a_shift_is_taken_out_of_the_history_and_put_into_the_forecast(freq, factor, waits):
    means, values = ordinary(freq)
    rows = waits * KINDS[freq][2]
    values[:, -rows:] *= factor
    found = screened(values, freq)
    latest = found.usual.raw.T[:, -3:]
    assert latest == pytest.approx(means[:, -3:], rel=0.25)
    assert readings(found, latest)[0].mean(axis=1) == pytest.approx(
        factor * means[:, -3:].mean(axis=1), rel=0.1
    )
    assert kinds(found) == [{"shift"}] * len(values)


@pytest.mark.parametrize(("level", "step"), [(100, 90), (-5, -80), (0, 80)])
def test_a_shift_by_a_sum_keeps_the_size_of_the_season(level, step):
    week = level + np.resize([20, 25, 10, 0, -10, -20, -25], 400)
    values = week + np.random.default_rng(0).normal(0, 2, 400) + step * (np.arange(400) >= 380)
    assert readings(screened(values), week[None, :7])[0][0] == pytest.approx(week[:7] + step, abs=4)


@each_frequency
def test_a_shock_that_has_passed_leaves_no_trace(freq):
    means, values = ordinary(freq)
    during = np.s_[:, -9:-5]
    values[during] *= [0.5, 0.2, 0.35, 0.6]
    found = screened(values, freq)
    assert found.usual.raw.T[during] == pytest.approx(means[during], rel=0.25)
    assert (readings(found, means)[0] == means).all()
    assert kinds(found) == [{"shock"}] * len(values)


def test_the_end_of_a_long_lockdown_is_believed_at_once():
    means, values = ordinary("D")
    values[:, -80:-2] *= 0.4
    found = screened(values)
    assert readings(found, found.usual.raw.T[:, -2:])[0] == pytest.approx(means[:, -2:], rel=0.15)


def test_a_glitch_does_not_end_a_shift_nor_hide_the_next_glitch():
    means, values = ordinary("D")
    values[:, -20:] *= 1.8
    values[:, [-60, -57, -8, -4]] *= [30, 5, 0.1, 9]
    found = screened(values)
    assert pytest.approx(means, rel=0.2) == found.usual.raw.T
    assert readings(found, means)[0] == pytest.approx(1.8 * means, rel=0.1)


@pytest.mark.parametrize("demand", [4, 12, 300])
def test_zeros_are_an_outage_until_they_have_lasted_too_long(demand):
    values = np.random.default_rng(1).poisson(demand, (1, 400)).astype(float)
    values[:, 300:] = 0
    found, level = screened(values), np.full((1, 1), float(demand))
    forecast, other, chance = readings(found, level, seen=307)
    assert (forecast, other) == (demand, 0) and 0.1 < chance < 0.5
    assert readings(found, level)[0] == 0
    assert found.usual.raw[300:328].mean() == pytest.approx(demand, rel=0.35)
    assert kinds(found) == [{"outage"}]
    assert "to 2016-02-08" in found.findings()[0] and "stays at zero" in found.findings()[0]

    values[:, 380:] = values[:, :20]
    found = screened(values)
    assert readings(found, level)[0] == demand and np.isnan(found.usual.raw[328:380]).all()


@pytest.mark.parametrize("known", [0, 400])
def test_stock_that_runs_low_and_then_out_is_an_outage(known):
    means, values = ordinary("D")
    values[:, -10:] *= [0.4, *[0] * 9]
    found = screen(dataset(values), np.array([known]))
    forecast, other, _ = readings(found, means)
    assert (forecast == means).all() and not other.any()
    assert pytest.approx(means, rel=0.2) == found.usual.raw.T


def test_blanks_after_a_spike_do_not_make_it_last():
    means, values = ordinary("D")
    values[1:, -40:] *= [3, *[np.nan] * 39]
    assert (readings(screened(values), means)[0] == means).all()


def test_a_stock_that_is_refilled_again_and_again_keeps_its_scale():
    values = np.resize(np.geomspace(100, 50, 150), 4500) * np.random.default_rng(0).normal(1, 0.01, 4500)
    assert screened(values).usual.raw.min() > 5


@pytest.mark.parametrize(
    ("freq", "rows", "peak"),
    [
        ("D", 500, lambda ds: ds.day == 1),
        ("D", 500, lambda ds: ds.is_month_end),
        ("D", 900, lambda ds: (ds.month == 12) & (ds.day == 24)),
        ("W", 130, lambda ds: ds.isocalendar().week == 47),
        ("MS", 26, lambda ds: ds.month == 12),
        ("MS", 40, lambda ds: ds.month == 3),
        ("h", 900, lambda ds: (ds.day_of_week == 4) & (ds.hour == 20)),
    ],
)
def test_a_spike_that_recurs_stays(freq, rows, peak):
    spikes = np.asarray(peak(pd.date_range("2015-01-05", periods=rows, freq=freq)), dtype=bool)
    values = np.random.default_rng(0).normal(100, 3, (5, rows)) * np.where(spikes, 6, 1)
    assert screened(values, freq).table().empty
    later = np.flatnonzero(spikes)[1:]
    assert (screen(dataset(values, freq)).usual.raw.T[:, later] == values[:, later]).all()


def test_spikes_that_come_often_stay_though_they_keep_no_calendar():
    rng = np.random.default_rng(0)
    values = rng.normal(100, 3, (8, 600)) * np.where(rng.random((8, 600)) < 0.08, 4, 1)
    assert (screened(values).usual.raw.T[:, 150:] == values[:, 150:]).all()


ORDINARY = {
    "constant": lambda rng, shape: np.full(shape, 7.0),
    "tariff": lambda rng, shape: np.where(np.arange(shape[1]) > shape[1] - 3, 12.9, 9.9) * np.ones(shape),
    "nothing": lambda rng, shape: np.zeros(shape),
    "slow mover": lambda rng, shape: rng.poisson(0.2, shape),
    "small counts": lambda rng, shape: rng.poisson(2, shape),
    "lumpy": lambda rng, shape: (rng.random(shape) < 0.15) * rng.integers(1, 9, shape) * 12,
    "random walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=1),
    "price": lambda rng, shape: np.exp(0.01 * rng.standard_t(4, shape).cumsum(axis=1)),
    "growth": lambda rng, shape: np.exp(np.linspace(0, 6, shape[1]) + rng.normal(0, 0.05, shape)),
    "line": lambda rng, shape: np.arange(shape[1]) * rng.normal(size=(shape[0], 1)),
    "noise": lambda rng, shape: rng.normal(0, 1, shape),
}


@pytest.mark.parametrize("freq", ["D", "MS"])
@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_series_are_left_alone(kind, freq):
    values = ORDINARY[kind](np.random.default_rng(0), (40, KINDS[freq][0])).astype(float)
    assert screened(values, freq).table()["target"].nunique() <= 2


def test_chance_alone_hardly_makes_an_event_in_a_large_panel_of_counts():
    rng = np.random.default_rng(2)
    counts = rng.poisson(rng.uniform(1, 15, (400, 1)), (400, 600))
    assert screened(counts).table()["target"].nunique() <= 1


@each_frequency
def test_trends_and_seasons_are_left_alone_without_a_copy(freq):
    found = screened(ordinary(freq, noise=0.08)[1], freq)
    assert found.usual.raw is found.data.raw and found.findings() == [] and found.table().empty


@pytest.mark.parametrize("usual", [lambda rng: np.full(60, 7.0), lambda rng: rng.poisson(0.3, 60) * 1.0])
def test_even_a_constant_or_a_slow_mover_loses_a_wild_value(usual):
    values = usual(np.random.default_rng(0))
    values[50] = 5000
    assert screened(values, "MS").usual.raw.max() <= 7 + 1e-9


def eventful(freq, seed):
    rng = np.random.default_rng(seed)
    values = ordinary(freq, count=4, noise=rng.choice([0.02, 0.1]), seed=seed)[1]
    for lane in values:
        for start in rng.integers(0, len(lane), 5):
            lane[start : start + rng.choice([1, 1, 4, 15, 999])] *= rng.choice([0, 0.4, 1.6, 9, -1, np.nan])
    values[:, [0, -1]] = 1
    return values


@given(st.sampled_from(list(KINDS)), st.integers(0, 999), st.floats(0.05, 0.95), st.floats(0, 1))
def test_no_later_row_changes_what_a_cutoff_sees(freq, seed, share, known):
    data = dataset(eventful(freq, seed), freq)
    seen, probe = int(share * len(data.raw)), np.ones((len(data.layout.targets), 1)) * [1.0, 2.0]
    known = np.array([int(known * seen)])
    past = replace(data, raw=np.where(np.arange(len(data.raw))[:, None] < seen, data.raw, np.nan))
    whole, part = screen(data, known), screen(replace(past, lengths=np.array([seen])), known)
    np.testing.assert_allclose(whole.usual.raw[:seen], part.usual.raw[:seen], rtol=1e-9)
    for one, other in zip(readings(whole, probe, seen), readings(part, probe, seen), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-9)
    assert (np.diff(readings(whole, probe, seen)[0]) >= 0).all()
    assert (np.isfinite(whole.usual.raw) == np.isfinite(data.raw))[data.raw != 0].all()


@given(st.integers(0, 999))
def test_neither_neighbours_nor_units_change_a_verdict(seed):
    values, dates = eventful("D", seed), pd.date_range("2015-01-05", periods=400)
    parts = [
        pd.DataFrame({"unique_id": f"s{n}", "ds": dates, "y": lane})[: 400 - 90 * n]
        for n, lane in enumerate(values)
    ]
    panel, alone = arranged(pd.concat(parts)), arranged(parts[1].assign(y=parts[1]["y"] * 1024))
    usual = screen(panel, panel.lengths).usual.raw[slice(*panel.bounds[1:3])]
    np.testing.assert_allclose(1024 * usual, screen(alone, alone.lengths).usual.raw, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("rows", [3, 5, 9])
def test_a_tiny_table_passes(rows):
    assert screened(np.arange(rows) + 5.0).table().columns.tolist() == [
        "ds",
        "target",
        "kind",
        "actual",
        "expected",
    ]


def test_zeros_before_a_launch_are_no_history_but_a_slow_movers_are():
    rng = np.random.default_rng(0)
    launched = rng.poisson([[10], [10], [0.7]], (3, 300)) * (np.arange(300) >= [[290], [3], [200]])
    closed_at_first = np.resize([0, 0, 5, 6, 7, 8, 9], (1, 300))
    data = from_launch(
        dataset(np.vstack([launched, closed_at_first, 0 * launched[:1], rng.poisson(0.1, (40, 300))]))
    )
    assert np.isnan(data.raw).sum(axis=0).tolist() == [290, 3, (launched[2] > 0).argmax(), *[0] * 42]
    assert data.lengths == 300
    assert screen(data).findings()[-1].endswith("no history: 'y0', 'y1', 'y2'.")


@pytest.mark.parametrize(
    ("freq", "period", "first", "count"),
    [
        ("MS", ("2020-03", "2020-06"), "2020-03-01", 4),
        ("ME", "2020-03-01..2020-06-01", "2020-03-31", 4),
        ("QS", "2020Q2..2021", "2020-04-01", 7),
        ("YS", (2021, 2022), "2021-01-01", 2),
        ("D", "2020-02..2020-02", "2020-02-01", 29),
        ("D", (pd.Timestamp("2020-01-03"), pd.Timestamp("2020-01-05").date()), "2020-01-03", 3),
        ("B", "2020-02..2020-02", "2020-02-03", 20),
        ("h", "2020-01-02..2020-01-02", "2020-01-02", 24),
        ("h", "2020-01-02 08:00..2020-01-02 10:00", "2020-01-02 08:00", 3),
        ("D", "2020-07-10..2030", "2020-07-10", 9),
        (None, "5..9", 5, 5),
    ],
)
def test_an_ignored_period_is_blank_up_to_the_end_of_its_last_part(freq, period, first, count):
    data = without_periods(dataset(np.arange(200) % 9 + 1.0, freq, "2020-01-01"), [period])
    blank = data.series.frequency.stamps(data.series.positions[np.isnan(data.raw[:, 0])])
    assert (blank[0], len(blank)) == (pd.Timestamp(first) if freq else first, count)
    assert data.lengths == 200


@pytest.mark.parametrize("period", ["2020-06-02..2020-06-02", "2020-06-02 04:00Z..2020-06-02 23:00-04:00"])
def test_an_ignored_time_is_local_unless_it_names_a_zone(period):
    data = without_periods(
        dataset(np.arange(99) % 9 + 1.0, "h", "2020-06-01", tz="America/New_York"), [period]
    )
    assert np.flatnonzero(np.isnan(data.raw)).tolist() == list(range(24, 48))


@pytest.mark.parametrize(
    ("freq", "ignore", "cause"),
    [
        ("D", ["2015-03"], "a first and a last time"),
        ("D", ("2015-03", "2015-06"), "a first and a last time"),
        ("D", ["2015-06..2015-03"], "ends before it starts"),
        ("D", ["03/04/2015..2015-06"], "'03/04/2015'. Write it year first"),
        ("D", ["2015-13..2016"], "'2015-13'"),
        ("D", ["2000..2030"], "cover every value"),
        (None, ["2015-03..2015-06"], "no dates"),
    ],
)
def test_a_bad_period_is_refused_with_its_cause(freq, ignore, cause):
    with pytest.raises(InputError, match=cause):
        without_periods(dataset(np.arange(50) % 9 + 1.0, freq), ignore)


def troubled(freq, seed):
    """Outliers, shifts, shocks, outages and gaps anywhere, and a peak that comes again a month later."""
    values, rng = ordinary(freq, count=24, seed=seed)[1], np.random.default_rng(seed)
    rows = values.shape[1]
    for lane in rng.integers(len(values), size=40):
        start, (length, factor) = (
            rows - int(rows ** rng.random()),  # most are recent
            [(1, 6), (rows, 1.7), (5, 2), (9, 0), (3, np.nan)][rng.integers(5)],
        )
        values[lane, start : start + length] *= factor
    values[0, rows - 40 :: 31] *= 4
    return values


@pytest.mark.parametrize("freq", ["D", "h", "MS", None])
def test_a_carry_changes_no_result_as_rows_come_and_are_revised(freq):
    values, carry, rng = troubled(freq, seed=1), {}, np.random.default_rng(0)
    for rows in values.shape[1] - rng.choice([0, 1, 1, 1, 2, 3], 12).cumsum()[::-1]:
        values[rng.integers(len(values)), rng.integers(rows)] *= rng.choice([1, 3])
        data = dataset(values[:, :rows], freq)
        carried, fresh = screen(data, data.lengths, carry=carry), screen(data, data.lengths)
        np.testing.assert_allclose(carried.usual.raw, fresh.usual.raw, rtol=1e-9)
        pd.testing.assert_frame_equal(carried.table(), fresh.table())
        ones = np.ones((len(values), 1))
        np.testing.assert_allclose(readings(carried, ones)[0], readings(fresh, ones)[0], rtol=1e-9)


def test_a_carry_spares_old_suspects_and_tells_of_each_event_once(monkeypatch):
    values, carry = ordinary("D")[1], {}
    values[0, 200] *= 6
    values[1, -2] *= 6

    def told(rows):
        data = dataset(values[:, :rows])
        return [text.split(" was")[0] for text in screen(data, data.lengths, carry=carry).findings()]

    assert [told(398), told(399), told(400)] == [["Outlier: 'y0'"], ["Outlier: 'y1'"], []]
    monkeypatch.setattr("ssmcast.forecast.unusual.sweep.judge", None)
    assert told(400) == []


def test_the_newest_row_is_judged_as_keenly_as_any():
    _, values = ordinary("h", count=1)
    for rows in range(700, 770, 7):  # one block of the search for suspects
        spiked = values[:, :rows] * np.where(np.arange(rows) == rows - 1, 1.4, 1)
        assert screened(spiked, "h").usual.raw[-1, 0] < 0.8 * spiked[0, -1]
