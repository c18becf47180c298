"""Which models take part, for which series, and that a stored run follows the same procedure."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ssmcast
from ssmcast import Forecaster, pretrained
from ssmcast.config.traits import traits_of
from ssmcast.forecast import options


def shops(count, rows=70):
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=rows)
    week = 20 + 3 * (np.arange(rows) % 7)
    return pd.concat(
        pd.DataFrame({"shop": f"s{n}", "day": days, "y": (n + 1) * (week + random.normal(size=rows))})
        for n in range(count)
    )


def test_a_costly_model_serves_the_largest_series_that_its_budget_allows(monkeypatch, published):
    published(pretrained.FLOWSTATE)
    normal = options.Options().budget
    monkeypatch.setattr(options, "_effort", lambda name: replace(normal, seconds=0.02))
    fitted = Forecaster(7).fit(shops(8))
    blend = fitted.fitted.selection.predictor.fitted.network
    costly = [member.traits.pretrained for member in blend.members.values()].index(True)
    served = (blend.model.weights[:, costly].sum(dim=1) > 0).tolist()
    assert 0 < sum(served) < 8 and served == [*sorted(served[:-1]), False]
    assert any(f"the {sum(served)} largest of the 8 series" in finding for finding in fitted.findings)
    rows = fitted.predict()
    np.testing.assert_allclose(
        rows.forecast, np.outer(np.arange(1, 9), 20 + 3 * np.arange(7)).ravel(), rtol=0.1
    )
    assert (rows.lo_80 < rows.forecast).all() and (rows.forecast < rows.hi_80).all()


def test_every_series_of_a_large_panel_has_scores_of_its_own(monkeypatch):
    monkeypatch.setattr("ssmcast.forecast.cutoffs.MOST_ROWS", 10)
    scores = Forecaster(7, effort="fast").fit(shops(40)).scores
    assert len(scores) == 40 and scores.notna().all(axis=None)
    assert scores.mae.corr(scores["size"]) > 0.7


def test_a_number_that_only_describes_the_series_is_not_forecast():
    table = shops(3).assign(area=lambda rows: rows.shop.str[1].astype(int) * 100.0 + 50)
    fitted = Forecaster(2, model="Naive", id="shop").fit(table)
    assert set(fitted.predict().target) == {"y"} and "'area'" in " ".join(fitted.findings)


def test_several_id_columns_come_back_under_their_names():
    table = shops(4).assign(region=lambda rows: np.where(rows.shop < "s2", "north", "south"))
    rows = Forecaster(2, model="Naive", id=["region", "shop"]).fit(table).predict()
    assert (
        list(rows.columns[-2:]) == ["region", "shop"]
        and (rows.unique_id == rows.region + "/" + rows.shop).all()
    )


def test_evaluate_follows_the_procedure_of_predict(tmp_path):
    random = np.random.default_rng(0)
    promo = random.random(330) < 0.3
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=330), "promo": promo * 1})
    table["y"] = 20 + 50 * promo + random.normal(size=330)
    known = table[:301].assign(y=table.y[:300])
    run = Forecaster(1, future="promo", model="Smoothing").fit(known).save(tmp_path)
    test = ssmcast.evaluate(run.path, table)["test"]
    assert test["windows"] == 30 and test["mae_units"] < 1.5


def test_what_onnx_cannot_hold_is_refused_by_name(tmp_path, refusal, published):
    published(pretrained.FLOWSTATE)
    message = refusal("export", Forecaster(2).fit(shops(1)).save(tmp_path).path)
    assert "FlowState" in message and "--effort fast" in message


def test_the_fast_effort_takes_no_pretrained_model():
    with pytest.raises(ssmcast.InputError, match="never downloads"):
        Forecaster(2, model="FlowState", effort="fast").fit(shops(1))


def test_the_fast_effort_waits_for_no_kernel_and_loses_nothing_by_that(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("ssmcast.ops.cpu.kernel.trial_fault", pytest.fail)
        lean = Forecaster(7, effort="fast").fit(shops(2)).predict()
    monkeypatch.delitem(traits_of("PatchSSM").closed_form_keys, "e_layers")
    pd.testing.assert_frame_equal(lean, Forecaster(7, effort="fast").fit(shops(2)).predict())
