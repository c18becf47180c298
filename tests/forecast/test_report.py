import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from ssmcast import Forecaster

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_the_report_works_offline_and_shows_names_as_text(tmp_path):
    ids, days = [MARKUP, *(f"shop {number}" for number in range(14))], pd.date_range("2024-01-01", periods=90)
    frame = pd.DataFrame([(one, day) for one in ids for day in days], columns=["unique_id", "ds"])
    frame["<b>sales</b>"] = np.random.default_rng(0).normal(50, 1, len(frame))
    run = Forecaster(7, model="Linear").fit(frame.drop(index=80)).save(tmp_path)

    with sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        for event in ("pageerror", "dialog", "console", "request"):
            page.on(event, lambda _, event=event: events.append(event))
        page.goto((run.path / "report.html").as_uri())
        assert page.locator("figure").count() == 12
        page.click("#more")
        assert page.locator("path.band").count() == 2 * 15
        page.fill("#search", "script")
        assert page.locator("figcaption").all_inner_texts() == [f"{MARKUP}: <b>sales</b>"]
        assert page.locator("path.ahead").bounding_box()["width"] > 50
        assert "2024-03-31" in page.inner_text("output")
        assert page.locator("#scores td:first-child").all_inner_texts() == [
            "Naive",
            "SeasonalNaive",
            "Linear",
        ]
        assert page.locator("#findings li").all_inner_texts() == run.meta.findings != []
        assert page.locator("img, b").count() == 0
        assert events == ["request"]
