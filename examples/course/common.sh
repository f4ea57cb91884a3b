# shellcheck shell=bash
# What the course's four commands share: where things are, and how an exercise's file is cut up.
set -euo pipefail
shopt -s nullglob

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath -m "${CLEARHEAD_BUILD:-$root/build}")
exercises=$root/examples/exercises
checks_marker='^// ---- checks'

say() { printf 'run: %s\n' "$*" >&2; }
refuse() { say "$@" && exit 2; }

# The tests set CLEARHEAD_BUILT: they run in a finished build, which ./run need not have made.
build_target() { [[ -n ${CLEARHEAD_BUILT:-} ]] || CLEARHEAD_BUILD=$build "$root/run" build-only "$1"; }

require_number() {
  [[ $2 =~ ^[0-9]{1,18}$ ]] || refuse "$1 takes a whole number of up to 18 digits, not '$2'"
}

# A file's first line, without its slashes.
title_of() { sed -n '1{s/\r$//; s|^[^/]*// *||; p}' "$1"; }

# In the order of the lessons, which their first lines name.
exercise_names() {
  local file
  for file in "$exercises"/*.cpp; do
    printf '%s\t%s\n' "$(title_of "$file" | cut -d: -f1)" "$(basename "$file" .cpp)"
  done | LC_ALL=C sort -V | cut -f2
}

require_exercise() {
  [[ $1 != */* && -f $exercises/$1.cpp ]] ||
    refuse "there is no exercise '$1'; the exercises are $(exercise_names | paste -sd ' ')"
}

# Any editor's text as UTF-8, with plain line ends and no byte-order mark.
plain_text() {
  case $(od -An -tx1 -N2 <"$1") in
    *'ff fe' | *'fe ff') iconv -f UTF-16 -t UTF-8 <"$1" ;;
    *) cat <"$1" ;;
  esac | LC_ALL=C sed '1s/^\xEF\xBB\xBF//; s/\r$//'
}

# version_of NAME solved|unsolved: the file with one branch of each "#ifdef SOLUTION". It fails on
# any other use of that word, since a solution might then be handed out.
version_of() {
  plain_text "$exercises/$1.cpp" | awk -v wanted="$2" '
    /^#ifdef SOLUTION *$/ && !depth { depth = 1; branch = "solved"; next }
    /SOLUTION/                      { unclear = 1 }
    depth && /^ *# *if/             { ++depth }
    depth == 1 && /^#else/          { branch = "unsolved"; next }
    depth && /^ *# *endif/          { if (--depth == 0) next }
    !depth || branch == wanted      { print }
    END                             { exit unclear || depth }' ||
    refuse "$1.cpp must mark its solution with #ifdef SOLUTION, #else and #endif, and no other way"
}

has_solution() { grep -q '^#ifdef SOLUTION' "$exercises/$1.cpp"; }
learners_part() { LC_ALL=C sed "\\|$checks_marker|,\$d"; }

track=$root/examples/track
stages=()
for page in "$root"/docs/track/[0-9]*.md; do stages+=("$(basename "$page" .md)"); done

has_track_solution() { [[ -d $track/solution ]]; }

require_stage() {
  if [[ ! $1 =~ ^[0-9]{1,2}$ ]] || ((10#$1 < 1 || 10#$1 > ${#stages[@]})); then
    refuse "there is no stage '$1'; they go from 1 to ${#stages[@]}"
  fi
}

# A stage without the bodies of the student's functions, which are those not marked `inline`.
stub_of() {
  has_track_solution || { cat "$track/stubs/$1.hpp" && return; }
  awk 'in_body && /^}/ { in_body = 0 }
    in_body { next }
    !name && /^[A-Za-z].*\(/ && !/^(inline|using|template)/ {
      name = $0; sub(/\(.*/, "", name); sub(/.* /, "", name)
    }
    name && /\{.*\}$/ { exit 1 }
    { print }
    name && /\{$/ { print "  todo(\"" name "\");"; name = ""; in_body = 1 }' \
    "$track/solution/$1.hpp" || refuse "$1.hpp has a function of the student's on one line"
}
