"""CSV that a spreadsheet shows as it is meant: names as text, and accents intact."""

import re

import numpy as np
import pandas as pd

# What a spreadsheet would take for a formula. A plain negative number is harmless.
FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])(?!-\d+(?:\.\d+)?$)")


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """With a leading quote on every name, in a cell or a heading, that would run as a formula."""
    table = table.copy(deep=False)
    for column in filter(lambda name: table[name].dtype.kind == "O", table.columns):
        table[column] = table[column].map({name: _quoted(name) for name in table[column].unique()})
    return table.rename(columns=_quoted)


def csv_bytes(table: pd.DataFrame) -> bytes:
    table = as_text(table)
    for column in table.select_dtypes("float"):
        table[column] = _spelled(table[column])
    text = table.to_csv(index=False, lineterminator="\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _spelled(numbers: pd.Series) -> pd.Series:
    """Each distinct one once: `float_format` takes a minute for the tables of a large panel."""
    places, distinct = numbers.factorize()
    texts = np.array([*map("{:.15g}".format, distinct.tolist()), ""], dtype=object)  # a blank's place is -1
    return pd.Series(texts[places], numbers.index, dtype=object)


def _quoted(name: object) -> object:
    return FORMULA.sub("'", name) if isinstance(name, str) else name
