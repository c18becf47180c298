"""report.html in a browser, at a desktop's and a phone's width."""

import re
import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from ssmcast import Forecaster, backtest
from ssmcast.forecast.report import content
from ssmcast.forecast.report.backtest import BacktestResults, render_backtest
from ssmcast.forecast.report.page import render_report
from ssmcast.forecast.report.results import Results

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

MARKUP = "</script><img src=x onerror=alert(1)>"
DRIVER = "<b>promo</b> $x$ %{y} &amp;"
MISSING = "This forecast is made without a model, and is less accurate. Try again online."
DESKTOP = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
TOWNS = {"North": ["Århus", "Łódź", MARKUP], "South": [f"town {number}" for number in range(25)]}


@pytest.fixture(scope="module")
def towns():
    """A hierarchy. In the smallest town each weekday drifts its own way, which the rule follows best."""
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=90)
    names = [(region, town) for region, own in TOWNS.items() for town in own]
    frames = [
        pd.DataFrame({"day": days, "region": region, "town": town, "y": random.normal(50 * size, size, 90)})
        for size, (region, town) in enumerate(names, 1)
    ]
    frames[0]["y"] = 50 + np.tile([3, -3, 2, -2, 1, -1, 0], 13)[:90] * np.arange(90) / 7
    forecaster = Forecaster(7, model="Smoothing", id=["region", "town"], totals=True)
    return Results.of(forecaster.fit(pd.concat(frames)).fitted)


@pytest.fixture(scope="module")
def revenue():
    """Billions of dollars by the hour, with a zone, a driver and an outlier."""
    random, rows = np.random.default_rng(0), 524
    promo = (random.random(rows) < 0.2).astype(int)
    values = (
        3.4e9 + 2e8 * np.sin(2 * np.pi * np.arange(rows) / 24) + 3e8 * promo + random.normal(0, 2e7, rows)
    )
    values[470] += 1.5e9
    table = pd.DataFrame(
        {
            "time": pd.date_range("2024-03-12", periods=rows, freq="h", tz="Europe/Amsterdam"),
            "revenue": [f"${value:,.0f}" for value in values[:500]] + [None] * 24,
            DRIVER: promo,
        }
    )
    results = Results.of(Forecaster(24, model="Smoothing", target="revenue", future=DRIVER).fit(table).fitted)
    return replace(results, findings=[MISSING, *results.findings], missing=[MISSING])


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """Opens a report once for each device. In the end none may have erred, or asked for anything."""
    pages, events = {}, []

    def opened(results, device):
        if (key := (id(results), id(device))) not in pages:
            file = tmp_path_factory.mktemp("page") / "report.html"
            render = render_backtest if isinstance(results, BacktestResults) else render_report
            file.write_text(render(results), encoding="utf-8")
            page = pages[key] = browser.new_page(**device)
            for event in ("pageerror", "dialog", "console"):
                page.on(event, lambda what: events.append(str(what)))
            page.on("request", lambda request: request.url == file.as_uri() or events.append(request.url))
            page.goto(file.as_uri())
            page.wait_for_selector(".ytick")
        return pages[key]

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield opened
    assert events == []


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def device(request):
    return request.param


def boxes(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map(one => one.getBoundingClientRect().toJSON())")


def overlap(a, b):
    return (
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    )


def days_in_view(page):
    low, high = page.locator(".plot").first.evaluate("plot => plot.layout.xaxis.range")
    return (pd.Timestamp(high) - pd.Timestamp(low)) / pd.Timedelta(days=1)


def names(page, within="#series"):
    return page.locator(f"{within} tbody th").all_inner_texts()


def test_the_page_opens_with_the_verdict_and_no_finding_stands_twice(visit, revenue, device):
    page = visit(revenue, device)
    assert page.inner_text("[role=alert]") == MISSING
    (alert,), (headline,) = boxes(page, "[role=alert]"), boxes(page, "#verdict h2")
    assert alert["bottom"] < headline["top"] and headline["bottom"] - alert["top"] < 400
    assert re.search(r"repeats the last 24 hours.*off by \$\d", page.inner_text("#verdict"), re.DOTALL)
    text = page.inner_text("body")
    assert len(revenue.findings) > 2 and [text.count(one) for one in revenue.findings] == [1] * len(
        revenue.findings
    )


def test_axes_are_whole_legible_and_apart(visit, revenue, device):
    page = visit(revenue, device)
    first = "article > figure"
    ticks = page.locator(f"{first} .ytick").all_text_contents()
    assert len(ticks) > 2 and all(re.fullmatch(r"\$[3-5](\.\d)?B", tick) for tick in ticks)
    assert page.text_content(f"{first} .g-xtitle") == "Time in Europe/Amsterdam"
    (plot,), labels = (
        boxes(page, f"{first} .plot"),
        boxes(page, f"{first} :is(.xtick, .ytick, .g-xtitle, .legend) text"),
    )
    assert all(
        plot["left"] <= box["left"] and box["right"] <= plot["right"] and box["height"] > 11 for box in labels
    )
    assert not any(overlap(*pair) for pair in combinations(labels, 2))
    assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"]


def test_a_chart_shows_the_start_the_unusual_and_the_effects_with_names_as_text(visit, revenue, device):
    page = visit(revenue, device)
    assert page.text_content(".annotation") == "Forecast starts"
    assert {"Unusual: outlier", "80% and 95% bands", DRIVER} < set(
        page.locator(".legendtext").all_text_contents()
    )
    assert page.locator(".effects .bars .point").count() >= 24
    page.locator("summary").first.click()
    row, first = page.locator("details tbody tr").first, revenue.ahead.forecast.iloc[0]
    assert row.inner_text().split("\t") == [
        f"{first['ds']:%Y-%m-%d %H:%M}",
        *(f"${first[name]:,.0f}" for name in ("forecast", "lo_80", "hi_80", "lo_95", "hi_95")),
    ]
    assert row.bounding_box()["height"] < 40  # no number is broken across lines


def test_keys_read_values_and_zoom_and_so_does_the_mouse(visit, revenue):
    page = visit(revenue, DESKTOP)
    plot, whole = page.locator(".plot").first, days_in_view(page)
    plot.press("End")
    plot.press("ArrowLeft")
    expect(page.locator("output").first).to_contain_text(
        f"${revenue.ahead.forecast['forecast'].iloc[-2]:,.0f}"
    )
    plot.press("+")
    assert days_in_view(page) == pytest.approx(whole / 2, rel=0.05)
    plot.press("Escape")
    assert days_in_view(page) == whole
    plot.drag_to(plot, source_position={"x": 300, "y": 100}, target_position={"x": 500, "y": 100}, force=True)
    assert days_in_view(page) < whole / 3
    plot.press("Escape")


def test_a_tap_reads_a_value_and_buttons_zoom(visit, revenue):
    page = visit(revenue, PHONE)
    whole = days_in_view(page)
    assert page.locator(".plot").first.evaluate("plot => plot.layout.dragmode") is False  # a swipe scrolls
    assert page.get_by_label("Zoom out").first.bounding_box()["height"] >= 44
    page.locator(".plot").first.tap(position={"x": 150, "y": 100})
    expect(page.locator("output").first).to_contain_text(re.compile(r"2024-03-\d\d \d\d:00 Actual \$[345],"))
    page.get_by_label("Zoom out").first.tap()
    assert days_in_view(page) > 1.5 * whole
    page.get_by_label("Reset").first.tap()
    assert days_in_view(page) == whole


def test_charts_follow_dark_mode_and_fit_on_paper(visit, revenue):
    page = visit(revenue, DESKTOP)

    def brightness(selector, part):
        colour = page.evaluate(f"getComputedStyle(document.querySelector('{selector}')).{part}")
        return np.mean([int(number) for number in re.findall(r"\d+", colour)])

    page.emulate_media(color_scheme="dark")
    assert brightness("body", "backgroundColor") < 40 and brightness(".ytick text", "fill") > 200
    page.emulate_media(media="print")
    assert brightness("body", "backgroundColor") == 255 and brightness(".ytick text", "fill") < 60
    width = "document.querySelector('.main-svg').width.baseVal.value"
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = {width})")
    page.pdf(format="A4")
    assert page.evaluate("printed") < 700 < page.evaluate(width)
    page.emulate_media(media="screen", color_scheme="light")


def test_any_series_can_be_found_and_leads_to_its_chart(visit, towns, device):
    page = visit(towns, device)
    for typed, found in (("  ARHUS ", "North/Århus"), ("lodz", "North/Łódź"), ("script", f"North/{MARKUP}")):
        page.fill("#search", typed)
        assert names(page) == [found]
    page.locator("#series tbody a").press("Enter")
    expect(page.locator("article h2")).to_have_text(f"North/{MARKUP}")
    expect(page.locator("article h2")).to_be_in_viewport()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"]
    page.go_back()
    page.fill("#search", "")
    page.locator("#series").get_by_text("Show more").click()
    assert sorted(names(page)) == sorted(towns.scores["name"])


def test_the_table_sorts_and_shows_those_that_lost(visit, towns):
    page, scores = visit(towns, DESKTOP), towns.scores
    heading = page.locator("#series").get_by_role("button", name="Error vs. rule")
    worst_first = list(scores.sort_values("relative_mae", ascending=False)["name"])
    heading.click()
    assert names(page) == worst_first[:25]
    heading.click()
    assert names(page) == worst_first[::-1][:25]
    page.check("#losing")
    assert set(names(page)) == set(scores["name"][scores["relative_mae"] > 1]) >= {"North/Århus"}
    page.uncheck("#losing")


def test_one_goes_from_the_total_down_to_its_parts_and_back(visit, towns, device):
    page = visit(towns, device)
    title = page.locator("article h2")
    expect(title).to_have_text("Total")
    assert names(page, ".parts") == ["South", "North"]
    page.locator(".parts").get_by_text("North").click()
    expect(title).to_have_text("North/*")
    assert sorted(names(page, ".parts")) == sorted(TOWNS["North"])
    page.locator(".parts").get_by_text("Łódź").click()
    expect(title).to_have_text("North/Łódź")
    assert page.locator("nav a").all_inner_texts() == ["Total", "North/*"]
    page.locator("nav a").first.click()
    expect(title).to_have_text("Total")


def test_a_panel_too_large_for_the_page_keeps_its_largest_and_its_worst(visit, towns, monkeypatch):
    assert len(render_report(towns).encode()) + content.DATA_BYTES < 14_500_000
    monkeypatch.setattr(content, "TABLE_BYTES", 2000)
    monkeypatch.setattr(content, "DATA_BYTES", 14_000)
    page = visit(replace(towns), DESKTOP)
    listed, charted = names(page), page.locator("#series tbody a").all_inner_texts()
    assert {"Total", "South/*", "North/Århus"} <= set(charted) < set(listed) < set(towns.scores["name"])
    assert f"The page lists the {len(listed)} largest and worst" in page.inner_text("#series")


def test_a_backtests_page_shows_its_errors_by_step_and_by_cutoff(visit):
    days, random = pd.date_range("2024-01-01", periods=90), np.random.default_rng(0)
    table = pd.concat(
        pd.DataFrame({"shop": shop, "day": days[-rows:], "y": random.normal(50, 5, rows)})
        for shop, rows in {MARKUP: 90, "old": 90, "too new for any cutoff": 3}.items()
    )
    result = backtest(table, 7, 4, step=3, effort="fast", model="Smoothing")
    page = visit(result.results, PHONE)
    expect(page.locator("#cutoffs .ytick").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    for name, scores in {"steps": result.by_step, "cutoffs": result.by_cutoff}.items():
        drawn = page.eval_on_selector(f"#{name} .plot", "plot => plot.data[0].y")
        np.testing.assert_allclose(drawn, scores.mae, atol=1e-3)
    drawn = page.eval_on_selector(
        "article:has(h2:text-is('old')) .plot", "plot => plot.data.find(line => line.name == 'Forecast').y"
    )
    latest = result.forecasts.query("unique_id == 'old'").forecast[-7:]
    np.testing.assert_allclose(drawn[-7:], latest, atol=1e-2)
    expect(page.get_by_text("This series was not tested.")).to_be_visible()
