"""CSV that a spreadsheet shows as it is meant: names as text, and accents intact."""

import re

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
    text = as_text(table).to_csv(index=False, float_format="%.15g", lineterminator="\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _quoted(name: object) -> object:
    return FORMULA.sub("'", name) if isinstance(name, str) else name
