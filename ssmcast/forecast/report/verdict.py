"""Whether to trust a forecast, in plain words. The page and the terminal both open with this."""

import math
from dataclasses import dataclass, replace

import pandas as pd

from ssmcast.config.traits import baselines
from ssmcast.forecast.report.amounts import amount, counted, error_unit, percent
from ssmcast.forecast.report.results import TOTAL, Results
from ssmcast.forecast.report.standards import (
    TIE,
    Tone,
    by_squares,
    coverage_tone,
    error_tone,
    relative_error,
    rule,
)

ONE_SIDED = 0.5  # bias over error; at this, three quarters of the error lie on one side
FEW_TESTS = 3  # forecasts that do not overlap; fewer may all be luck
FEW_STEPS = 12  # in all tested forecasts; with fewer, one miss decides whether a band held
TOLD_APART = 3  # series get a sentence each; more are summed up
LEADING_SHARE = 0.1  # of a panel's series: the largest, which an average over all of them drowns
UNTESTED_SHARE = 0.1  # of the series; a few new ones do not put the whole test in doubt


@dataclass(frozen=True)
class Remark:
    tone: Tone
    text: str
    exception: str = ""  # the series that it shows to have done poorly


def verdict(results: Results) -> list[Remark]:
    """The headline, then its reasons."""
    errors, bands, limits = _errors(results), _bands(results), _limits(results)
    tone = error_tone(max(_ratios(results)))
    outcome = {"good": "beat", "doubt": "did no better than", "bad": "did worse than"}[tone]
    held = bands.tone in ("good", "plain")
    link = "and" if held == (tone == "good") else "but"
    text = f"The forecast {outcome} a simple rule, {link} its bands {'held' if held else 'were too narrow'}."
    doubts = []
    if tone == "good" and (exceptions := [remark.exception for remark in errors if remark.exception]):
        doubts.append(f"It is weak for {' and '.join(exceptions)}.")
    if any(limit.tone == "doubt" for limit in limits):
        doubts.append("The test was limited.")
    tone = "bad" if "bad" in (tone, bands.tone) else "doubt" if doubts or not held else tone
    return [Remark(tone, " ".join([text, *doubts])), *_against_the_rule(results), *errors, bands, *limits]


def _ratios(results: Results) -> tuple[float, float]:
    """The forecast's error over the seasonal baseline's, and over the plain one's."""
    own, plain = (
        relative_error(results, scores)
        for scores in (results.metrics["test"], results.metrics["baselines"][baselines().plain])
    )
    return own, own / plain if plain else own


def _against_the_rule(results: Results) -> list[Remark]:
    (seasonal, plain), scores = _ratios(results), results.scores.dropna(subset="mae")
    error = "error in a typical series" if len(scores) > 1 else "error"
    error = "root mean square error" if by_squares(results) else error
    text = (
        f"{results.test}, its {error} was {_compared(seasonal)} that of a rule that simply {rule(results)}."
    )
    loses = scores["loses"][~scores["slow"]]
    if len(scores) > 1 and loses.any():
        others = " that are not slow movers" * (len(loses) < len(scores))
        text += f" It lost to that rule in {loses.sum():,} of the {len(loses):,} series{others}."
    remarks = [Remark(error_tone(seasonal), text)]
    if plain > seasonal and error_tone(plain) != "good":
        text = f"Its error was {_compared(plain)} that of repeating the last value, a better rule here."
        remarks.append(Remark(error_tone(plain), text))
    return remarks


def _compared(ratio: float) -> str:
    if round(ratio, 2) == 1:
        return "the same as"
    if math.isinf(ratio):
        return "larger than"
    if ratio >= 2:
        return f"{amount(ratio, '')} times"
    return f"{percent(abs(1 - ratio))} {'smaller' if ratio < 1 else 'larger'} than"


def _errors(results: Results) -> list[Remark]:
    """Each amount is of one series, since another may be in another unit."""
    scores = results.scores.dropna(subset="mae")
    scores, remarks = scores[~scores["slow"]], _of_slow_movers(scores[scores["slow"]])
    if len(scores) <= TOLD_APART:
        return [_of_one(results, one, f"'{one['name']}'") for _, one in scores.iterrows()] + remarks
    if len(shares := scores["wape"].dropna()):
        which = "other series" if remarks else "series"
        text = f"In half of the {which}, it was off by at most {percent(shares.median())} of their size."
        remarks.append(Remark("plain", text))
    if scores["target"].nunique() == 1:
        leading = scores.nlargest(max(int(LEADING_SHARE * len(scores)), 1), "size")
        largest = leading.iloc[0]
        if results.ahead.totals and largest["name"] == TOTAL:
            remarks.append(_of_one(results, largest, "the total"))
        else:  # only an example, and one series among many may be weak by chance
            remarks.append(
                replace(_of_one(results, largest, f"the largest, '{largest['name']}',"), exception="")
            )
        if len(leading) > 1 and leading["relative_mae"].fillna(1).median() > 1 + TIE:
            text = (
                f"It lost to the rule in {leading['loses'].sum():,} of the {len(leading):,} largest series."
            )
            remarks.append(Remark("doubt", text, "most large series"))
    return remarks


def _of_slow_movers(scores: pd.DataFrame) -> list[Remark]:
    """By their total, for each target."""
    remarks = []
    for target, own in scores.groupby("target", sort=False):
        real, forecast = own["size"].sum(), max((own["size"] + own["bias"]).sum(), 0)
        unit, where = own["unit"].iloc[0], f" in {len(own):,} series" if "unique_id" in own else ""
        text = (
            f"'{target}' is a slow mover{where}: often zero, so that only its total can be right. The "
            f"forecast came to {amount(forecast, unit)} a step, and the real values to {amount(real, unit)}."
        )
        remarks.append(Remark("plain", text))
    return remarks


def _of_one(results: Results, scores: pd.Series, name: str) -> Remark:
    error, bias, unit = scores["mae"], scores["bias"], error_unit(scores["unit"])
    among_others, level = len(results.scores) > 1, min(results.ahead.config.levels)
    text = f"{f'For {name} it' if among_others else 'It'} was off by {amount(error, unit)} on average"
    if scores["relative_mae"] > 0:
        text += f" (the rule by {amount(error / scores['relative_mae'], unit)})"
    elif scores["loses"]:
        text += " (the rule not at all)"
    text += f", on values of about {amount(scores['size'], scores['unit'])}."
    if abs(bias) > ONE_SIDED * error:
        text += f" It was mostly too {'high' if bias > 0 else 'low'}."
    if not among_others:
        return Remark("plain", text)
    if narrow := coverage_tone(level, share := scores[f"coverage_{level:g}"]) == "bad":
        text += f" Its {level:g}% band covered only {percent(share)}."
    if narrow or scores["relative_mae"] > 1 + TIE:
        return Remark("doubt", text, name)
    return Remark("plain", text)


def _bands(results: Results) -> Remark:
    first, *others = levels = sorted(results.ahead.config.levels)
    shares = {level: results.metrics["test"][f"coverage_{level:g}"] for level in levels}
    text = f"The {first:g}% band covered {percent(shares[first])} of the real values"
    text += "".join(f", the {level:g}% band {percent(shares[level])}" for level in others) + "."
    tones = [coverage_tone(level, share) for level, share in shares.items()]
    if "bad" in tones or "doubt" in tones:
        return Remark(
            "bad" if "bad" in tones else "doubt", f"{text} Expect more surprises than they suggest."
        )
    if tones[0] == "good" or results.ahead.slow.any():  # a band of whole numbers holds more than its level
        return Remark("good", text)
    return Remark("plain", f"{text} They may be wider than needed.")


def _limits(results: Results) -> list[Remark]:
    remarks, scores = [Remark("doubt", text) for text in results.tested.untested], results.scores
    blank = scores["mae"].isna()
    tests = scores["place"][~blank].nunique()
    if tests < FEW_TESTS and (tests := tests * results.tested.backtest["cutoff"].nunique()) < FEW_TESTS:
        room = counted(max(tests, 1), "separate tests")
        remarks.append(Remark("doubt", f"It rests on only {room}, so these figures are rough."))
    elif (windows := results.metrics["test"]["windows"]) * results.ahead.config.pred_len < FEW_STEPS:
        remarks.append(Remark("doubt", f"Only {windows} forecasts were tested, so these figures are rough."))
    if blank.any():
        text = f"{blank.sum():,} of the {len(scores):,} series had too few recent values for a test."
        remarks.append(Remark("doubt" if blank.mean() > UNTESTED_SHARE else "plain", text))
    return remarks
