#!/usr/bin/env bash
# Each folder includes only those that docs/architecture.md allows it, and the public headers include
# one another by relative paths, and no library other than fmt.
set -euo pipefail

# The directories of lab/. Each may include itself, and those in earlier rows.
rows=('support' 'tokens tasks charts' 'records' 'data models foreign' 'vision translation' 'inference training' 'report runs checks'
  'sweep claims logging' 'paper' 'cli')

# A line for each include of one of our files: the includer, the file from the root, and as written.
includes() {
  grep -rE '^#include ("|<(clearhead/)?(tensor|cuda|autograd|nn|lab|tests|examples)/.*\.hpp)' \
    clearhead.hpp core.hpp tensor cuda autograd nn lab examples |
    sed -E 's/:#include ["<]([^">]*).*/ \1/' | while read -r file written; do
    local path=${file%/*}/$written
    [[ $file == */* && -f $path ]] || path=$written
    while [[ $path =~ ^(.*/)?[^/.]+/\.\./(.*)$ ]]; do path=${BASH_REMATCH[1]}${BASH_REMATCH[2]}; done
    echo "$file $path $written"
  done
}

# strays FOLDER PATTERN: the folder's includes that do not match.
strays() { awk -v from="^$1/" -v to="^($2)" '$1 ~ from && $2 !~ to { print $1 " includes " $2 }' <<<"$all"; }

check_folders() {
  strays tensor 'tensor/'
  strays cuda 'tensor/|cuda/'
  strays autograd 'tensor/|autograd/'
  strays nn 'tensor/|autograd/|nn/'
  strays examples 'examples/'
  awk '$1 == "core.hpp" && $2 ~ "^lab/" { print $1 " includes " $2 }' <<<"$all"
  awk '$1 !~ "^tensor/cpu/" && $2 ~ "^tensor/cpu/" { print $1 " includes " $2 }' <<<"$all"
}

check_parts() {
  local allowed='tensor/|autograd/|nn/|cuda/cuda.hpp' row part entry
  for row in "${rows[@]}"; do
    for part in $row; do strays "lab/$part" "$allowed|lab/$part/"; done
    for part in $row; do allowed+="|lab/$part/"; done
  done
  for entry in lab/*; do
    [[ " ${rows[*]} CMakeLists.txt " == *" ${entry#lab/} "* ]] || echo "$entry is in no row"
  done
}

check_public_headers() {
  local headers before=''
  headers=clearhead.hpp
  while [[ $headers != "$before" ]]; do
    before=$headers
    headers=$(awk 'NF == 1 { known[$1]; print } NF == 3 && $1 in known { print $2 }' <<<"$before"$'\n'"$all" | sort -u)
  done
  xargs grep -nE '^#include <.*[./]' <<<"$headers" | grep -v '<fmt/' || true
  awk 'NF == 1 { known[$1] } NF == 3 && $1 in known' <<<"$headers"$'\n'"$all" |
    while read -r file _ written; do
      [[ -f $(dirname "$file")/$written ]] || echo "$file must include $written by a relative path"
    done
}

check() { all=$(includes) && check_folders && check_parts && check_public_headers; }

cd "$(dirname "$0")/.."
found=$(check)
[[ -z $found ]] || { echo "these are out of bounds:"$'\n'"$found" && exit 1; }

# The check must be able to fail.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R clearhead.hpp core.hpp tensor cuda autograd nn lab examples "$copy"
cd "$copy"
echo '#include "nn/gpt.hpp"' >>autograd/engine.cpp
echo '#include <omp.h>' >>tensor/shape.hpp
echo '#include "tensor/shape.hpp"' >>nn/config.hpp
echo '#include "../runs/run.hpp"' >>lab/data/corpus.cpp
echo '#include "lab/report/report.hpp"' >>lab/runs/run.cpp
touch lab/loose.cpp
[[ $(check | wc -l) -eq 6 ]] || { echo "planted faults went unseen" && exit 1; }
