#!/usr/bin/env bash
# Builds the playground, uses it in headless Chromium, and compares its losses with the native build's.
#
#   ./run install chromium nodejs node-typescript && ./run build clearhead_command && tests/playground/check.sh
#
# The one optional argument is the clearhead command to compare with.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath -m "${CLEARHEAD_BUILD:-$root/build}")
clearhead=$(realpath "${1:-$build/clearhead}")
for program in "${CHROMIUM:-chromium}" node tsc; do
  command -v "$program" >/dev/null ||
    { echo "check.sh: there is no $program; ./run install chromium nodejs node-typescript" >&2 && exit 2; }
done

tsc --project "$root/playground/page"
"$root/run" playground --no-serve

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
timeout 600 node "$root/tests/playground/use_playground.mjs" "$build/playground" "$clearhead"
