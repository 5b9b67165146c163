#!/bin/sh
# Usage: sh build.sh FOLDER
set -eu
python -B -m shuttle --help >/dev/null
cp -R shuttle "$1"
