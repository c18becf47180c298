#!/usr/bin/env bash
# M4's yearly series. Further arguments are passed on: model=S4 seed=1,2,3
exec python "$(dirname "$0")/../../run.py" -m data=m4_yearly "$@"
