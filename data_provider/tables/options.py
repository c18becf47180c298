"""The reader's conclusions, each of which the user can override. Imports no pandas: `--help` needs it."""

from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral
from typing import Any
from zoneinfo import available_timezones

from ssmcast.errors import InputError, unknown

_time_zones = cache(available_timezones)


def _option(meaning: str, metavar: str | None = None, **parsing: Any) -> Any:
    return field(default=None, metadata={"help": meaning, "metavar": metavar, **parsing})


def _several(meaning: str, metavar: str) -> Any:
    return _option(f"{meaning}; repeat for several, or 'none'", metavar, action="append")


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a conclusion to the reader. Each field's metadata describes its command-line option."""

    time: tuple[str, ...] | None = _several("the column that holds the time", "COL")
    id: tuple[str, ...] | None = _several("the column that tells the series apart", "COL")
    freq: str | None = _option("the step between rows, such as 15min, h, D, B, W, MS or QS", "STEP")
    duplicates: str | None = _option(
        "how rows that fall on one step are combined", choices=("mean", "sum", "first", "last")
    )
    missing: tuple[str, ...] | None = _several("a value that stands for 'missing': -999, or COL=-999", "CODE")
    date_order: str | None = _option("the order of day, month and year", choices=("dmy", "mdy", "ymd"))
    date_format: str | None = _option(
        "a strptime format, or unix-s, unix-ms, unix-us, unix-ns, excel or steps", "FORMAT"
    )
    decimal: str | None = _option("the decimal mark: . or ,", "MARK", choices=(".", ","))
    sep: str | None = _option("the separator: one character, 'tab' or 'space'", "CHAR")
    encoding: str | None = _option("the text encoding, if not UTF-8, UTF-16 or Windows-1252", "NAME")
    header: int | None = _option("the row that holds the column names, from 1; 0 for none", "ROW", type=int)
    sheet: str | None = _option(
        "a sheet of a workbook, a file in an archive, or the number of a table in a file", "NAME"
    )
    layout: str | None = _option(
        "whether time runs down the rows or across the columns", choices=("down", "across")
    )
    timezone: str | None = _option("the zone whose clock the data follows, such as Europe/London", "ZONE")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, choices = getattr(self, option.name), option.metadata.get("choices")
            if value is None:
                continue
            if choices and value not in choices:
                raise unknown(f"value of {option.name}", str(value), choices)
            if "action" in option.metadata:
                names = tuple(map(str, value if isinstance(value, list | tuple) else [value]))
                object.__setattr__(self, option.name, () if names == ("none",) else names)
            elif "type" not in option.metadata:
                object.__setattr__(self, option.name, str(value))  # a sheet may be called 2024
            elif not isinstance(value, Integral):
                raise InputError(f"{option.name}={value!r} is not valid. Give a whole number.")
        if self.timezone is not None and self.timezone not in (zones := _time_zones()):
            raise unknown("time zone", self.timezone, sorted(zones))
