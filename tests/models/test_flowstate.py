"""FlowState: the real weights against its authors' outputs, and a small random model for all else."""

import pytest
import torch
from safetensors.torch import load_file

import ssmcast
from ssmcast import pretrained
from ssmcast.config.presets import model_preset
from ssmcast.contract import ModelConfig
from ssmcast.layers import Rollout
from ssmcast.layers.CausalRevIN import causal_revin
from ssmcast.layers.OwnCycle import distinct, own_cycle
from ssmcast.models.FlowState import Model
from ssmcast.ops.cpu import s5 as kernels

CASES = ["hourly", "gaps", "monthly", "daily", "quarter_hourly"]


def build(horizon, cycles=(24, 168), **keys):
    defaults = model_preset("FlowState")["model"] | {"precision": "float32", "c_out": 1, "fine_tuned": False}
    return Model(ModelConfig(**defaults | keys, pred_len=horizon, cycles=cycles))


def wave(steps, cycle=24, seed=0, height=1.0):
    noise = torch.randn(steps, generator=torch.Generator().manual_seed(seed))
    return height * torch.sin(2 * torch.pi * torch.arange(steps) / cycle) + 0.3 * noise


def alone(model, values):
    return model(values[None, :, None]).quantiles[0, :, 0]


def close(found, expected, tolerance=1e-4):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("precision", "switch", "tolerance"),
    [("float32", "on", 1e-4), ("auto", "off", 1e-4), ("auto", "on", 0.03)],
)
def test_matches_the_authors_outputs(case, precision, switch, tolerance, golden, published, monkeypatch):
    published(pretrained.FLOWSTATE)
    monkeypatch.setenv("SSMCAST_KERNELS", switch)
    history, scale, expected = (
        golden("flowstate")[f"{case}.{key}"] for key in ("history", "scale", "quantiles")
    )
    model = build(len(expected), cycle=24 / scale.item(), precision=precision)
    close(alone(model, history), expected, tolerance * history[history.isfinite()].std().item())


def test_a_long_pass_follows_a_level_that_has_moved(published):
    published(pretrained.FLOWSTATE)
    values = wave(1400, 4) + 10 * (torch.arange(1400) >= 500)
    along = build(100, (4,), precision="auto").forecast_along([values], [torch.tensor([300, 1400])])
    assert along.point[1, -20:].mean() == pytest.approx(10, abs=0.7)


@pytest.mark.parametrize("horizon", [1, 24, 25, 48, 61])
@pytest.mark.parametrize("tile", [37, 512])
def test_one_pass_over_a_ragged_panel_equals_single_forecasts(horizon, tile, small_flowstate, monkeypatch):
    model, series = build(horizon), [wave(steps, seed=steps) for steps in (9, 300, 1, 14, 120)]
    series[1][[0, 50, 51, 299]] = torch.nan
    cutoffs = [torch.tensor(one) for one in ([3, 9], [2, 36, 37, 37, 38, 52, 300], [1], [14], [60, 100])]
    expected = [
        alone(model, values[:seen]) for values, own in zip(series, cutoffs, strict=True) for seen in own
    ]
    monkeypatch.setattr(Rollout, "CPU_TILE", tile)
    close(model.forecast_along(series, cutoffs).quantiles[:, :, 0], torch.stack(expected))


def test_no_forecast_sees_past_its_cutoff(small_flowstate):
    model, values, cutoffs = build(10, (7, 365)), wave(2000, 7), [torch.tensor([100, 1500, 2000])]
    changed = torch.cat([values[:1500], 1000 * wave(500, 11)])
    before, after = (model.forecast_along([one], cutoffs).quantiles for one in (values, changed))
    assert torch.equal(before[:2], after[:2])
    assert not torch.allclose(before[2], after[2])


def test_a_pass_reads_each_step_once_in_bounded_tiles(small_flowstate, monkeypatch):
    tiles, launch = [], kernels.launch

    def counting(name, scratch, **arguments):
        tiles.extend([len(arguments["u"])] if name == "s5.scan" else [])
        launch(name, scratch, **arguments)

    monkeypatch.setattr(kernels, "launch", counting)
    build(24).forecast_along([wave(9000)], [torch.arange(5000, 9001, 8)])
    assert (sum(tiles), max(tiles)) == (2 * (2048 + 4000), Rollout.CPU_TILE)


def from_the_end(model, series, states=None):
    states = states or [{} for _ in series]
    return model.forecast_on(series, [len(one) for one in series], states).quantiles[:, :, 0]


@pytest.mark.parametrize("horizon", [3, 10])
def test_going_on_from_a_state_equals_reading_anew(horizon, small_flowstate):
    model, values = build(horizon, (4,)), [wave(500, 4, seed) + torch.arange(500) / 50 for seed in range(4)]
    values[1][[0, 50, 51, 339]], values[2][:335] = torch.nan, torch.nan
    states = [{} for _ in values]
    for rows in (1, 2, 5, 6, 330, 331, 331, 340, 361, 362, 363, 420, 400):
        series = [one[: max(rows - 7 * (index == 3), 1)] for index, one in enumerate(values)]
        close(from_the_end(model, series, states), from_the_end(model, series))
        if rows <= 331:  # the context
            close(from_the_end(model, series), torch.stack([alone(model, one) for one in series]))
        values[0][rows // 2] += 1


def test_going_on_reads_only_the_latest_steps_until_the_context_jumps(small_flowstate, monkeypatch):
    model, values, states, steps, launch = build(24), wave(2500), [{}], [], kernels.launch

    def counting(name, scratch, **arguments):
        steps[-1] += len(arguments["u"]) / 2 if name == "s5.scan" else 0  # two layers
        launch(name, scratch, **arguments)

    monkeypatch.setattr(kernels, "launch", counting)
    for rows in (2048, 2049, 2176, 2177, 2178):
        steps.append(0)
        from_the_end(model, [values[:rows]], states)
    assert steps == [2048, 1 + 3, 127 + 3, 2177 - 256, 1 + 3]


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("auto", 0.05)])
def test_kernels_agree_with_plain_torch(precision, tolerance, small_flowstate, three_threads, monkeypatch):
    monkeypatch.setattr(Rollout, "CPU_TILE", 8192)  # enough work for all threads
    model, x = build(30, precision=precision), torch.stack([wave(2000, seed=i) for i in range(4)])[..., None]
    fused = model(x).quantiles
    monkeypatch.setenv("SSMCAST_KERNELS", "off")
    close(fused, model(x).quantiles, tolerance)


@pytest.mark.parametrize(("factor", "shift"), [(1e-7, 0), (1e9, 0), (3, 100)])
def test_units_do_not_matter(factor, shift, small_flowstate):
    model, values = build(30), wave(100)
    close((alone(model, values * factor + shift) - shift) / factor, alone(model, values), 1e-3)


@pytest.mark.parametrize(
    ("values", "expected"), [([7.0], 7), ([7.0] * 50, 7), ([torch.nan] * 50, 0), ([torch.inf, 7.0], 7)]
)
def test_a_history_without_variation_is_continued(values, expected, small_flowstate):
    close(alone(build(30), torch.tensor(values)), torch.full((30, 9), float(expected)), 1e-9)


def test_forward_forecasts_the_last_channels_and_ignores_padding(small_flowstate):
    x = torch.stack([wave(80, seed=i) for i in range(6)]).view(2, 3, 80).mT
    observed = (torch.arange(80) >= 30)[None, :, None].expand_as(x)
    mean, median = (build(5, c_out=2, point=point)(x, observed=observed) for point in ("mean", "median"))
    close(mean.quantiles[1, :, 0], alone(build(5), x[1, 30:, 1]))
    assert (mean.quantiles.diff(dim=-1) >= 0).all()
    assert torch.equal(mean.point, mean.quantiles.mean(-1))
    assert torch.equal(median.point, median.quantiles[..., 4])


def test_statistics_forget_only_past_the_context():
    values = torch.cat([torch.arange(100.0), torch.full((900,), 500.0)])[None]
    _, mean, _ = causal_revin(values, 100)
    assert mean[0, [0, 1, 100, 1000]].tolist() == pytest.approx([0, 0, 49.5, 500], abs=0.01)


@pytest.mark.parametrize(
    ("values", "cycles", "expected"),
    [
        (wave(200, 7), (7, 365), 7),
        (wave(200, 7).index_fill(0, torch.tensor(90), 1e6), (7, 365), 7),
        (wave(200, 365, height=9), (7, 365), 365),
        (wave(200, height=0).cumsum(0), (7, 365), 365),
        (wave(20, 365), (7, 365), 7),
        (wave(200, 365).index_fill(0, torch.arange(0, 200, 7), torch.nan), (7, 365), 7),
        (wave(2000, 50), (24, 50, 168), 50),
        (wave(2000, height=0), (24, 168), 24),
    ],
    ids=["week", "outlier", "year", "random walk", "short", "closed on Sundays", "beat", "hourly noise"],
)
def test_the_scale_follows_the_series_own_cycle(values, cycles, expected):
    assert own_cycle(values, distinct(cycles)) == expected


def test_each_series_of_a_panel_gets_its_own_scale(small_flowstate):
    series = [wave(200, 7), wave(200, 365), wave(150, 7)]
    found = build(9, (7, 365)).forecast_along(series, [torch.tensor([len(one)]) for one in series])
    expected = [alone(build(9, cycle=cycle), one) for cycle, one in zip((7, 365, 7), series, strict=True)]
    close(found.quantiles[:, :, 0], torch.stack(expected))


def test_frozen_weights_are_no_part_of_the_model(small_flowstate):
    random_state = torch.get_rng_state()
    frozen, tuned = build(30), build(30, fine_tuned=True)
    assert not frozen.state_dict()
    assert len(tuned.state_dict()) == len(load_file(small_flowstate))
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("steps", [60, 1700])
def test_fine_tuning_starts_from_the_published_weights_and_reaches_all(steps, small_flowstate):
    tuned = build(30, fine_tuned=True)
    quantiles = alone(tuned, wave(steps))
    close(quantiles, alone(build(30), wave(steps)))
    quantiles.square().sum().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in tuned.parameters())


def test_only_a_fine_tuned_run_stores_weights(small_flowstate, table, small):
    overrides = [*small(table(), "FlowState"), "train.epoch_steps=10"]
    frozen, tuned = ssmcast.train(*overrides, "train.epochs=0"), ssmcast.train(*overrides)
    assert tuned.metrics["test"]["mse"] < frozen.metrics["test"]["mse"]
    sizes = [(run.path / "model.safetensors").stat().st_size for run in (frozen, tuned)]
    assert sizes[0] < small_flowstate.stat().st_size / 10 < sizes[1] / 5
    forecasts = [ssmcast.Forecaster.load(run.path).predict(table())["forecast"] for run in (frozen, tuned)]
    assert (forecasts[0] - forecasts[1]).abs().max() > 0.01


@pytest.mark.parametrize("key", ["point=mode", "precision=half", "cycle=0.5", "cycle=week"])
def test_a_bad_key_is_named(key, small_flowstate, table, small):
    with pytest.raises(ssmcast.InputError, match=f"model.{key.partition('=')[0]}"):
        ssmcast.train(*small(table(), "FlowState"), f"model.{key}")


@pytest.mark.gpu
@pytest.mark.parametrize("fine_tuned", [False, True])
def test_a_gpu_gives_the_same_forecasts(fine_tuned, small_flowstate):
    model, series = build(61, (7, 365), fine_tuned=fine_tuned), [wave(900, 7), wave(40, 365)]
    cutoffs = [torch.tensor([100, 900]), torch.tensor([40])]
    expected = model.forecast_along(series, cutoffs).quantiles
    found = model.cuda().forecast_along([one.cuda() for one in series], cutoffs).quantiles
    close(found, expected.cuda(), 1e-3)
