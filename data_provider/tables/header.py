"""Finds the row of column names among titles, comments, group names and units."""

from collections import Counter
from enum import Enum, auto
from functools import lru_cache
from itertools import accumulate, pairwise, takewhile

from ssmcast.data_provider.tables import vocabulary
from ssmcast.data_provider.tables.options import ReadOptions
from ssmcast.data_provider.tables.reading import Reading, count, quote
from ssmcast.data_provider.tables.time.spellings import is_date
from ssmcast.data_provider.tables.values.numbers import is_number
from ssmcast.errors import InputError

HEAD_ROWS = 500
_JUDGED_COLUMNS = 40

Row = list[str]


class Kind(Enum):
    BLANK = auto()
    NUMBER = auto()
    DATE = auto()
    WORD = auto()


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind:
    text = cell.strip()
    if not text or text.lower() in vocabulary.MISSING:
        return Kind.BLANK
    return Kind.NUMBER if is_number(text) else Kind.DATE if is_date(text) else Kind.WORD


def find_header(rows: list[Row], reading: Reading) -> tuple[list[str], int]:
    """The names of all columns, blank where there is none, and the index of the first row below them."""
    content = [row for row in rows if _width(row)]
    if not content:
        raise InputError("The file is empty.")
    content = [row for row in content if not row[0].startswith("#")] or content
    body = content[len(content) // 3 :: len(content) // 16 + 1]
    first = _first_data_row(rows, body)
    header = reading.options.header
    if header is None:
        header = _as_before(rows, reading.like) or _choose_header(rows[:first], body)
    if not 0 <= header <= len(rows):
        raise InputError(f"--header takes a row from 1 to {len(rows)}, or 0 for none, not {header}.")
    reading.conclude(header=header)
    if skipped := [row for row in rows[: header - 1 if header else first] if _width(row)]:
        reading.note(
            f"Skipped {count(len(skipped), 'row')} above the table, from {quote([_text(skipped[0])])}."
        )
    if not header:
        return [""] * max(map(len, [*body, *rows[first:]])), first
    names = _names(rows, header - 1, first)
    usual_width, _ = Counter(map(_width, body)).most_common(1)[0]
    if usual_width == len(names) + 1 and not vocabulary.is_named(names[0], vocabulary.TIME):
        names = ["", *names]  # R leaves its row names without a heading
    return names + [""] * (min(map(len, body)) - len(names) if usual_width <= len(names) else 0), header


def _as_before(rows: list[Row], like: ReadOptions) -> int:
    """The header row of an earlier file, if it names the same time columns here; else 0."""
    if not like.header or not like.time or like.header > len(rows):
        return 0
    return like.header if set(like.time) <= {cell.strip() for cell in rows[like.header - 1]} else 0


def _width(row: Row) -> int:
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)


def _text(row: Row) -> str:
    return " ".join(" ".join(row).split())


def _kinds(row: Row) -> dict[int, Kind]:
    kinds = enumerate(map(kind_of, row[:_JUDGED_COLUMNS]))
    return {index: kind for index, kind in kinds if kind is not Kind.BLANK}


def _first_data_row(rows: list[Row], body: list[Row]) -> int:
    """The first row that has dates, or else numbers, where the rows further down have them."""
    votes = Counter(pair for row in body for pair in _kinds(row).items())
    dates = [index for (index, kind), n in votes.items() if kind is Kind.DATE and 2 * n >= len(body)]
    numbers = [
        index for (index, kind), n in votes.items() if kind is Kind.NUMBER and n >= votes[index, Kind.WORD]
    ]

    def is_data(row: Row) -> bool:
        kinds = _kinds(row)
        found = [kinds[index] for index in numbers if index in kinds]
        if not kinds or row[0].startswith("#"):
            return False
        if dates:  # a line such as "From, 2024-01-01" has a date too, but no number beside it
            dated = min(dates) in kinds and is_date(row[min(dates)].strip())
            return dated and (min(dates) == 0 or Kind.NUMBER in found or not numbers)
        leads = not numbers or min(numbers) > 0 or kinds.get(0) is Kind.NUMBER
        return leads and 2 * found.count(Kind.NUMBER) > len(found) and not _counts_up(row)

    return next((index for index, row in enumerate(rows) if is_data(row)), min(1, len(rows)))


def _counts_up(row: Row) -> bool:
    """Names can be numbers too: years across the top, or the 0, 1, 2 of unnamed columns."""
    numbers = [int(cell) for cell in map(str.strip, row) if cell.isdecimal() and len(cell) <= 6]
    years = [number for number in numbers if 1800 <= number <= 2200 or 180001 <= number <= 220012]
    steps = [abs(b - a) for a, b in pairwise(years)]
    in_order = len(years) >= 3 and len(years) == len(numbers) and (steps.count(1) >= 0.75 * len(steps))
    return in_order or (len(numbers) >= max(2, len(row) - 1) and numbers == list(range(len(numbers))))


def _choose_header(above: list[Row], body: list[Row]) -> int:
    """Of the rows just above the data, the number of the one that names most columns; 0 if none does."""
    end = max((index + 1 for index, row in enumerate(above) if _width(row)), default=0)
    block = list(takewhile(lambda index: _width(above[index]), range(end - 1, max(end - 13, -1), -1)))
    used = sorted({index for row in body for index, cell in enumerate(row) if cell.strip()})

    def merit(index: int) -> tuple[bool, int, bool, int]:
        row = above[index]
        names = {row[i].strip() for i in used if i < len(row)} - vocabulary.MISSING - {""}
        values = sum(kind_of(name) is not Kind.WORD for name in row[:_JUDGED_COLUMNS] if name in names)
        about_time = any(vocabulary.is_named(name, vocabulary.TIME) for name in row[:_JUDGED_COLUMNS])
        units = sum(bool(vocabulary.UNIT.fullmatch(name.lower())) for name in names)
        unnamed_index = len(names) == len(used) - 1 and not row[0].strip()
        return (
            not row[0].startswith("#"),
            len(names) + unnamed_index,
            about_time and not values,
            -units - values,
        )

    def is_title(row: Row) -> bool:
        if row[0].startswith("#"):
            return len(row) not in set(map(len, body))
        return len(used) > 2 - (len(row) > 1 or not _is_word(row[0])) and _width(row) <= used[0] + 1

    candidates = [index for index in block if not is_title(above[index])]
    return max(candidates, key=merit) + 1 if candidates else 0


def _unless_blank(left: str, cell: str) -> str:
    return cell or left


def _is_word(cell: str) -> bool:
    return len(cell.split()) == 1


def _names(rows: list[Row], header: int, first: int) -> list[str]:
    """The header's cells. Where they repeat, the neighbouring row of the heading tells them apart."""
    names = [cell.strip() for cell in rows[header]] or [""]
    if names[0].startswith("#"):
        names = [names[0].lstrip("# "), *names[1:]]
    repeated = {name for name, n in Counter(names).items() if name and n > 1}
    for other in (header - 1, header + 1):
        if repeated and 0 <= other < first and len(rows[other]) == len(names) and _width(rows[other]) > 1:
            groups = accumulate((cell.strip() for cell in rows[other]), _unless_blank)
            pairs = [
                (group, name) if other < header else (name, group)
                for group, name in zip(groups, names, strict=True)
            ]
            return [
                " ".join(pair) if name in repeated else name for pair, name in zip(pairs, names, strict=True)
            ]
    return names
