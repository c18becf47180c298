#!/usr/bin/env bash
# SMamba on the ETT sets and Weather at four horizons. Further arguments are passed on: data=ILI pred_len=24
exec python "$(dirname "$0")/../../run.py" -m model=SMamba data=ETTh1,ETTh2,ETTm1,ETTm2,Weather pred_len=96,192,336,720 "$@"
