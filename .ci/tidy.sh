#!/usr/bin/env bash
# Runs clang-tidy on the sources and tests of a unity build, where most of the time would otherwise
# go in reading the same headers again. CUDA's kernels are read as the emulator compiles them.
#
#   .ci/tidy.sh BUILD [COMMIT]     with a commit, only enough units to read all that differs from it
set -euo pipefail
build=$(realpath "$1")
cd "$(dirname "$0")/.."

# whole_course.cpp stands for the lessons and the exercises. The rest are generated, or need NVIDIA's
# headers, which Clang 14 cannot parse. One of Highway's targets is enough: they share their source.
mkdir -p "$build/tidy"
jq 'map(select(.file | test("/examples/lessons/|/clearhead_cuda\\.dir/Unity/|/assets\\.cpp$|/nccl_header_test|/cuda/ptx/kernels_") | not))
    | map(.command += " -DHWY_COMPILE_ONLY_STATIC")' \
  "$build/compile_commands.json" >"$build/tidy/compile_commands.json"

all_units() {
  jq -r '.[].file' "$build/tidy/compile_commands.json" | sort -ur && echo "$PWD/cuda/unavailable.cpp"
}

# A unit is read if it holds a changed file that no unit before it did.
changed_units() {
  local changed unit files
  changed=$(git diff --name-only "$1" && git ls-files --others --exclude-standard)
  if grep -qxE '\.clang-tidy|\.ci/tidy\.sh' <<<"$changed"; then all_units && return; fi
  changed=$(sed -nE "s|^.*\.(cpp\|hpp\|cu\|cuh\|h)$|$PWD/&|p" <<<"$changed")
  while IFS= read -r unit && [[ -n $changed ]]; do
    files=$(files_in "$unit")
    grep -qxFf <(echo "$files") <<<"$changed" || continue
    echo "$unit"
    changed=$(grep -vxFf <(echo "$files") <<<"$changed") || true
  done < <(all_units)
}

# As the preprocessor finds them.
files_in() {
  echo "$1"
  jq -r --arg unit "$1" 'map(select(.file == $unit))[0].command // "true" | sub(" -o \\S+"; "")' \
    "$build/tidy/compile_commands.json" | sed 's/$/ -E -H -w/' | bash 2>&1 >/dev/null |
    sed -n 's/^\.\.* //p' | xargs -r -d '\n' realpath
}

# The track's library is one translation unit, in which a function that is not marked `inline` is the
# student's to write.
tidy() {
  local but=()
  [[ $2 != */examples/track/driver.cpp ]] || but=(--checks=-misc-definitions-in-headers)
  clang-tidy -p "$1/tidy" --config-file=.clang-tidy --quiet "${but[@]}" "$2"
}
export -f tidy

if [[ -n ${2:-} ]]; then changed_units "$2"; else all_units; fi |
  xargs -r -d '\n' -n 1 -P "$(nproc)" bash -c 'tidy "$@"' _ "$build" 2> >(grep -v ' generated\.$' >&2)
