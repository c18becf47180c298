"""The Python API neither depends on the caller's global state nor changes it."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch

import ssmcast

WEEKS = pd.DataFrame({"y": 20 + np.arange(90) % 7 + np.random.default_rng(0).normal(size=90)})


def forecast(seed=1):
    return ssmcast.Forecaster(3, model="PatchSSM", effort="fast", seed=seed).fit(WEEKS).predict(WEEKS)


@contextmanager
def float64_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, float64_default, lambda: torch.autocast("cpu")]
)
def test_a_fit_is_the_same_in_any_mode_of_torch(mode, table, small):
    usual, trained = forecast(), ssmcast.train(*small(table())).metrics["test"]
    with mode():
        pd.testing.assert_frame_equal(forecast(), usual)
        assert ssmcast.train(*small(table())).metrics["test"] == trained


def test_fits_in_threads_equal_serial_ones():
    with ThreadPoolExecutor(3) as pool:
        for seed, rows in enumerate(list(pool.map(forecast, range(3)))):
            pd.testing.assert_frame_equal(rows, forecast(seed))


def test_the_callers_generators_go_on_undisturbed(table, small):
    def draws(work):
        random.seed(5), np.random.seed(5), torch.manual_seed(5)
        work()
        return random.random(), np.random.random(), float(torch.rand(1))

    def everything():
        run = ssmcast.train(*small(table()))
        ssmcast.Forecaster.load(run.path).predict(table())
        ssmcast.evaluate(run.path)
        forecast()

    assert draws(everything) == draws(lambda: None)


def test_importing_draws_no_random_number(tmp_path):
    code = f"""
import random, numpy, torch
states = lambda: (random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist())
before = states()
import ssmcast
ssmcast.read_table, ssmcast.ops, ssmcast.Forecaster
ssmcast.train("model=Naive", "runs={tmp_path}")
assert states() == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_unknown_keyword_is_refused():
    fitted = ssmcast.Forecaster(3, model="Naive").fit(WEEKS)
    for call in (
        lambda: fitted.predict(h=7),
        lambda: fitted.predict(WEEKS, h=7),
        lambda: ssmcast.Forecaster(3, h=7),
    ):
        with pytest.raises(ssmcast.InputError, match="'h'"):
            call()
    with pytest.raises(ssmcast.InputError, match="Pass that table"):
        fitted.predict(sep=";")
