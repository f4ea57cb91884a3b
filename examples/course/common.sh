# shellcheck shell=bash
# What the course's commands share: where things are, and how an exercise's file is cut up.
# They keep to bash 3.2, and to options that both GNU's and BSD's tools have, because of macOS.
set -eo pipefail
((BASH_VERSINFO[0] < 5)) || set -u # an older bash takes an empty array for an unset variable
shopt -s nullglob

# The path from /, with links resolved. It need not exist.
absolute() {
  local path=$1 rest=''
  [[ $path == /* ]] || path=$PWD/$path
  while [[ ! -d $path ]]; do
    path=${path%/} && rest=/${path##*/}$rest && path=${path%/*}/
  done
  path=$(cd "$path" && pwd -P)
  printf '%s\n' "${path%/}$rest"
}

# The same, but relative if it is inside the working directory.
shortened() {
  local path
  path=$(absolute "$1")
  printf '%s\n' "${path#"$(pwd -P)"/}"
}

root=$(absolute "$(dirname "${BASH_SOURCE[0]}")/../..")
build=$(absolute "${CLEARHEAD_BUILD:-$root/build}")
exercises=$root/examples/exercises
checks_marker='^// ---- checks'

say() { printf 'run: %s\n' "$*" >&2; }
refuse() { say "$@" && exit 2; }

# The tests set CLEARHEAD_BUILT: they run in a finished build, which ./run need not have made.
build_target() { [[ -n ${CLEARHEAD_BUILT:-} ]] || CLEARHEAD_BUILD=$build "$root/run" build-only "$1"; }

require_number() {
  [[ $2 =~ ^[0-9]{1,18}$ ]] || refuse "$1 takes a whole number of up to 18 digits, not '$2'"
}

# Prints the comment at the top of the script.
show_help() { sed -n '/^# shellcheck/q; 2,$s/^# //p' "$0"; }

checksum() { cksum | tr -cs 0-9 - | sed 's/-$//'; }

# A file's first line, without its slashes.
title_of() { head -n 1 "$1" | tr -d '\r' | LC_ALL=C sed 's|^[^/]*// *||'; }

# In the order of the lessons, which their first lines name.
exercise_names() {
  local file
  for file in "$exercises"/*.cpp; do
    printf '%s\t%s\n' "$(title_of "$file" | cut -d: -f1)" "$(basename "$file" .cpp)"
  done | LC_ALL=C sort -k2,2n | cut -f2
}

require_exercise() {
  [[ $1 != */* && -f $exercises/$1.cpp ]] ||
    refuse "there is no exercise '$1'; the exercises are $(exercise_names | paste -sd ' ' -)"
}

# Any editor's text as UTF-8, with plain line ends and no byte-order mark.
plain_text() {
  case $(od -An -tx1 -N2 <"$1" | tr -d ' \t') in
    fffe | feff) iconv -f UTF-16 -t UTF-8 <"$1" ;;
    *) cat <"$1" ;;
  esac | LC_ALL=C sed $'1s/^\xEF\xBB\xBF//; s/\r$//'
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

# A handout has stubs, and the reference only for the stages that the teacher gave as solved.
is_handout() { [[ -d $track/stubs ]]; }
reference_for() { echo "$track/solution/${stages[$1 - 1]}.hpp"; }
has_reference() { [[ -f $(reference_for "$1") ]]; }
is_given() { is_handout && has_reference "$1"; }

require_stage() {
  if [[ ! $1 =~ ^[0-9]{1,2}$ ]] || ((10#$1 < 1 || 10#$1 > ${#stages[@]})); then
    refuse "there is no stage '$1'; they go from 1 to ${#stages[@]}"
  fi
}

# Prints the numbers of the stages in a list such as 1-4,6.
stages_in() {
  local part parts first last
  IFS=, read -ra parts <<<"$1"
  for part in "${parts[@]:-}"; do
    first=${part%%-*} last=${part#*-}
    require_stage "$first" && require_stage "$last"
    ((10#$first <= 10#$last)) || refuse "the stages '$part' are in the wrong order"
    seq $((10#$first)) $((10#$last))
  done
}

# A stage without the bodies of the student's functions, which are those not marked `inline`.
stub_of() {
  ! is_handout || { cat "$track/stubs/$1.hpp" && return; }
  awk 'in_body && /^}/ { in_body = 0 }
    in_body { next }
    !name && /^[A-Za-z].*\(/ && !/^(inline|using|template)/ {
      name = $0; sub(/\(.*/, "", name); sub(/.* /, "", name)
    }
    name && /[{].*[}]$/ { exit 1 }
    { print }
    name && /[{]$/ { print "  todo(\"" name "\");"; name = ""; in_body = 1 }' \
    "$track/solution/$1.hpp" || refuse "$1.hpp has a function of the student's on one line"
}
