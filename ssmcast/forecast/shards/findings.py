"""The findings of many shards, in a few lines."""

import re
from collections import defaultdict

# What differs between findings of one kind: all after a colon, names in quotes, numbers, and plurals.
PARTICULARS = re.compile(r": .*|'[^']*'|[\d.,]+|s\b", re.DOTALL)


def summarised(by_shard: list[list[str]]) -> list[str]:
    """The first of each kind. Its counts are those of its shard, unless every shard has just that finding."""
    kinds: dict[str, list[str]] = defaultdict(list)
    for findings in by_shard:
        for finding in findings:
            kinds[PARTICULARS.sub("", finding)].append(finding)
    lines: list[str] = []
    for first, *others in kinds.values():
        distinct = dict.fromkeys([first, *others])
        if len(distinct) * len(by_shard) == 1 + len(others) and all(one in by_shard[0] for one in distinct):
            lines += distinct
        else:
            more = f" The panel has {len(others):,} more of this kind." * bool(others)
            lines.append(f"{first} (In one of {len(by_shard):,} shards.{more})")
    return lines
