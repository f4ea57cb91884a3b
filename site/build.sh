#!/usr/bin/env bash
# ./run docs [FOLDER]    builds the manual as a static site, in build/site unless you name another
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${CLEARHEAD_BUILD:-$root/build}
tools=$build/site-tools

refuse() { echo "run: $*" >&2 && exit 2; }
[[ ${1:-} != --help ]] || { sed -n '2s/^# //p' "${BASH_SOURCE[0]}" && exit; }
[[ $# -le 1 && ${1:-} != -* ]] || refuse "docs takes one folder at most"
out=$(realpath -m "${1:-$build/site}")
# MkDocs empties its folder first.
[[ ! -e $out || -f $out/search-index.js || -z $(ls -A "$out") ]] ||
  refuse "$out holds something other than the site; name a new folder"

if ! cmp -s "$root/site/requirements.txt" "$tools/requirements.txt"; then
  python3 -c 'import ensurepip' 2>/dev/null || "$root/run" install python3-venv
  python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet --disable-pip-version-check -r "$root/site/requirements.txt"
  cp "$root/site/requirements.txt" "$tools/"
fi
playground=$build/playground
if ! "$root/run" playground --no-serve; then
  echo "run: building the manual without the playground" >&2
  playground=
fi
CLEARHEAD_PLAYGROUND=$playground "$tools/bin/mkdocs" build --config-file "$root/mkdocs.yml" --site-dir "$out" >&2
echo "The manual is in $out/index.html"
