"""Dates in any language are read, or refused by name."""

import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date

from ssmcast.errors import InputError

DAYS = pd.date_range("2023-12-20", periods=40, freq="10D")
MONTHS = pd.date_range("2022", periods=24, freq="MS")
LANGUAGES = "de fr es pt ru pl cs hr fi hu tr el lt vi hi he ar ja ko zh ca"


def stamps_of(series):
    return series.frequency.stamps(series.positions).tolist()


@pytest.mark.parametrize("language", LANGUAGES.split())
@pytest.mark.parametrize("form", ["full", "d MMM y"])
def test_days_newest_first(read, language, form):
    if form == "d MMM y" and language in ("ja", "ko", "zh"):
        form = "medium"
    rows = [f'"{format_date(day, form, language)}";{n}\n' for n, day in enumerate(DAYS)]
    series = read("x;y\n" + "".join(rows[::-1]))
    assert (stamps_of(series), series.values[:, 0].tolist()) == (DAYS.tolist(), list(range(40)))


@pytest.mark.parametrize("language", ["de", "ru", "tr", "fi", "cs"])
@pytest.mark.parametrize("shape", ["with the year", "beside the year", "across", "across with the year"])
def test_months(read, language, shape):
    months = pd.date_range("2020", periods=48, freq="MS")
    names, with_year = (
        [format_date(month, form, language) for month in months] for form in ("LLLL", "LLL y")
    )
    table = {
        "with the year": pd.DataFrame({"a": with_year, "y": range(48)}),
        "beside the year": pd.DataFrame({"a": months.year, "b": names, "y": range(48)}),
        "across": pd.DataFrame(np.arange(48).reshape(4, 12), range(2020, 2024), names[:12]).reset_index(
            names="a"
        ),
        "across with the year": pd.DataFrame([["Ulm", *range(100, 148)]], columns=["a", *with_year]),
    }[shape]
    series = read(table.to_csv(index=False))
    assert (stamps_of(series), np.diff(series.values[:, 0]).tolist()) == (months.tolist(), [1] * 47)


@pytest.mark.parametrize(
    "form",
    [
        "{} xyzzy 2024",
        "{}/1/2567",
        "令和6年1月{}日",
        "\u0662\u0660\u0662\u0664/\u0661/{}",
        "1445-07-{}",
        "112/01/{}",
        "令和{}年1月",
        "{} Jan",
        "{} января",
        "2024 day {}",
        "{}.01.",
        "01/{}",
    ],
)
def test_what_looks_like_dates_is_not_passed_over(read, form):
    text = "x,y\n" + "".join(f"{form.format(day)},{day * 3}\n" for day in range(24, 10, -1))
    with pytest.raises(InputError, match=r"in column 'x'.*--time none"):
        read(text)
    assert read(text, time="none").values[0, -1] == 72


def test_a_language_that_shares_its_first_months_with_english(read):
    series = read("datum,v\n30 jan. 2023,1\n28 feb. 2023,2\n1 mars 2023,3\n", freq="D")
    assert stamps_of(series)[-1] == pd.Timestamp("2023-03-01")


def test_a_month_that_differs_between_languages(read):
    with pytest.raises(InputError, match="'listopada' is not the same month"):
        read("x,y\n1 listopada 2024,1\n2 listopada 2024,2\n")


@pytest.mark.parametrize("name", ["Set {}", "Lot 20{}", "item_{}"])
def test_codes_are_no_months(read, name):
    series = read(
        "date,item,y\n" + "".join(f"2024-01-0{d},{name.format(n)},1\n" for d in (1, 2) for n in (11, 12, 13))
    )
    assert series.ids == [name.format(n) for n in (11, 12, 13)]


def test_months_as_a_german_spreadsheet_writes_them(read):
    series = read("Monat;y\nJan 24;1\nFeb 24;2\nMrz 24;3\nApr 24;4\nMai 24;5\n")
    assert stamps_of(series) == pd.date_range("2024", periods=5, freq="MS").tolist()


def test_a_refusal_points_to_the_encoding_if_that_is_the_cause(read):
    raw = "Дата;y\n1 января 2024;1\n2 января 2024;2\n".encode("cp1251")
    with pytest.raises(InputError, match="--encoding"):
        read(raw)
    assert str(read(raw, encoding="cp1251").frequency) == "daily"


def test_a_year_with_its_cyrillic_abbreviation(read):
    assert stamps_of(read("x;y\n" + "".join(f"{day:%d.%m.%Y} \u0433.;1\n" for day in DAYS))) == DAYS.tolist()


def test_months_in_turkish_capitals(read):
    rows = (f"{format_date(month, 'LLLL y', 'tr').replace('i', 'İ').upper()};1\n" for month in MONTHS)
    assert stamps_of(read("x;y\n" + "".join(rows))) == MONTHS.tolist()


@pytest.mark.parametrize("language", ["th", "ar_SY"])
def test_no_month_is_dropped_for_its_name(read, language):
    rows = (f"{format_date(month, 'MMM y', language)};1\n" for month in MONTHS)
    with pytest.raises(InputError, match=r"2022' in row \d+ of 'x' is not a date"):
        read("x;y\n" + "".join(rows))


def test_a_summary_between_months_is_no_unknown_month(read):
    rows = (f"{month:%b %Y},1\n" + f"Annual {month:%Y},12\n" * (month.month == 12) for month in MONTHS)
    assert read("x,y\n" + "".join(rows)).values.sum() == 24


def test_a_sentence_with_a_year_in_it_is_no_date(read):
    rows = (f"This reading was taken by hand after the storm of {1990 + n},{n * n}\n" for n in range(9))
    assert str(read("note,y\n" + "".join(rows)).frequency) == "row numbers"
