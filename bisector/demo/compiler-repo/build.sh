#!/bin/sh
# Usage: sh build.sh FOLDER
set -eu
python -B -m weft --help >/dev/null
PYTHONPATH=. python -B tests/rewrites.py
cp -R weft "$1"
