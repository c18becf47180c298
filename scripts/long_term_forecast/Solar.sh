#!/usr/bin/env bash
# Solar at four horizons. Further arguments are passed on: model=S4 seed=1,2,3
exec python "$(dirname "$0")/../../run.py" -m data=Solar pred_len=96,192,336,720 "$@"
