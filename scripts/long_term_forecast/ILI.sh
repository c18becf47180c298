#!/usr/bin/env bash
# ILI at four horizons. Further arguments are passed on: model=S4 seed=1,2,3
exec python "$(dirname "$0")/../../run.py" -m data=ILI pred_len=24,36,48,60 "$@"
