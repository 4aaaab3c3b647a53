#!/usr/bin/env bash
# Installs the Python and Go peers into .installed/. Needs Python 3.11 or later, and Go 1.26.
set -euo pipefail
cd "$(dirname "$0")"
installed=$PWD/.installed

for peer in python-1 python-0.3; do
  requirements=peers/$peer/requirements.txt
  # The copy is made last, so it marks an installation that is complete and current.
  cmp -s "$requirements" "$installed/$peer/requirements.txt" && continue
  python3 -m venv --clear "$installed/$peer"
  "$installed/$peer/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$requirements"
  cp "$requirements" "$installed/$peer/"
done

go build -C peers/go -buildvcs=false -o "$installed/go/peer" .
