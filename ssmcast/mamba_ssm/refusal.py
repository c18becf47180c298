"""The answer to an argument that mamba-ssm has and ssmcast lacks."""

from typing import Any

from ssmcast.errors import InputError


def refuse(callee: str, **arguments: Any) -> None:
    """Each argument must be None or False."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise InputError(
                f"ssmcast's {callee} does not support {name}. Leave it out, or install mamba-ssm."
            )
