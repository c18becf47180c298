"""Plain data to typed dataclasses and back, with errors that name the key."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from ssmcast.errors import InputError

T = TypeVar("T")

strict = with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def parse(kind: type[T], plain: Any, prefix: str = "") -> T:
    try:
        return _adapter(kind).validate_python(plain)
    except ValidationError as error:
        fault = error.errors()[0]
        # For a union, pydantic ends the location with the branch that it tried, such as `constrained-int`.
        key = prefix + ".".join(part for part in map(str, fault["loc"]) if part.isidentifier())
        if fault["type"] == "missing":
            raise InputError(f"{key} is missing.") from None
        raise InputError(f"{key}={fault['input']!r:.80} is not valid. {fault['msg']}.") from None


def plain(value: Any) -> Any:
    """Dictionaries, lists, numbers and strings only."""
    return _adapter(type(value)).dump_python(value, mode="json", warnings=False)
