"""Commands that need more than a plain install say how to get it."""

from importlib.util import find_spec

from ssmcast.errors import InputError


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(f"This command needs the extra `{extra}`. Run `pip install {' '.join(missing)}`.")
