#!/usr/bin/env bash
# PEMS07 at four horizons. Further arguments are passed on: model=S4 seed=1,2,3
exec python "$(dirname "$0")/../../run.py" -m data=PEMS07 pred_len=12,24,48,96 "$@"
