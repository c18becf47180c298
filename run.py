"""`python run.py ARGS` and `python -m ssmcast ARGS` are the `ssmcast` command."""

from ssmcast.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
