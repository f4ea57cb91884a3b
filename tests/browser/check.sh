#!/usr/bin/env bash
# Opens a report and the manual's site in headless Chromium, and uses them as a reader would.
#
#   ./run install chromium nodejs && ./run build clearhead_command && tests/browser/check.sh
#
# The one optional argument is the clearhead command to test.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(realpath -m "${CLEARHEAD_BUILD:-$here/../../build}")
clearhead=$(realpath "${1:-$build/clearhead}")
for program in "${CHROMIUM:-chromium}" node; do
  command -v "$program" >/dev/null ||
    { echo "check.sh: there is no $program; ./run install chromium nodejs" >&2 && exit 2; }
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

node "$here/make_folders.mjs"
"$clearhead" train --out runs/trained --layers 2 --width 16 --heads 2 --mlp 16 --context 16 \
  --batch 64 --steps 8 >/dev/null 2>train.log || { cat train.log >&2 && exit 1; }
"$clearhead" report sweep runs --out report.html --charts charts >/dev/null
timeout 120 node "$here/use_page.mjs"

"$here/../../run" docs site >/dev/null
"$here/../../run" handout handout >/dev/null
CLEARHEAD_BUILD=$build handout/run docs handout-site >/dev/null
timeout 120 node "$here/use_site.mjs" "$build"
