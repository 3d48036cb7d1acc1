#!/usr/bin/env bash
# What Binder does, without Docker: install from binder/ alone, run postBuild, drive the gallery.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet "$(dirname "$0")/../.." "$work/repository"
cd "$work/repository"

"${PYTHON:-python3.12}" -m venv "$work/environment"
export PATH="$work/environment/bin:$PATH"
pip install --quiet --requirement binder/requirements.txt
HOME="$work" binder/postBuild

if binder/start tdaxai warm 2>&1 | grep compiling; then
  echo "postBuild left the cache cold." >&2
  exit 1
fi
pip install --quiet nbval playwright
binder/start pytest --no-skips tests/browser/test_servers.py
