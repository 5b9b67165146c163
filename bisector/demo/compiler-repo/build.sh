#!/bin/sh
# Usage: sh build.sh FOLDER
set -eu
python -B -m weft --help >/dev/null
python -B -m tests.rewrites
cp -R weft "$1"
