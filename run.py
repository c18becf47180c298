"""`python run.py ARGS` is the `ssmcast` command, without installing anything."""

from ssmcast.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
