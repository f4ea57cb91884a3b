# shellcheck shell=bash
# One attempt to compile a student's code and check it, for an exercise or for a stage.
# An attempt sets status, detail (one line), passed_checks, all_checks and report (a file).
# shellcheck disable=SC2034  # the commands read those
# shellcheck source=examples/course/sandbox.sh
source "$(dirname "${BASH_SOURCE[0]}")/sandbox.sh"

scratch=$(absolute "$(mktemp -d)")
trap 'kill $(jobs -pr) 2>/dev/null || true; rm -rf "$scratch"' EXIT

run_seconds=10

# The student's code gets the folder `box`. The report and the verdict are kept outside it.
begin_attempt() {
  work=$(mktemp -d "$scratch/XXXXXX")
  box=$work/box report=$work/report passed_checks=0 all_checks=1
  mkdir "$box"
  : >"$report"
}

# Says why a file cannot be tried, and then fails.
admit() {
  local line
  if [[ ! -r $1 ]]; then
    status='unreadable' detail="there is no permission to read ${1##*/}"
    return 1
  fi
  line=$(plain_text "$1" | LC_ALL=C grep -aE -m1 \
    '^[[:space:]]*#[[:space:]]*include[[:space:]]*["<][^">]*(solution/|exercises/|\.cpp[">])') || true
  [[ -z $line ]] || status='refused' detail="it includes code that is not its own: $line"
  [[ -z $line ]]
}

# Makes the compiler's messages name this file and line.
line_directive() {
  printf '\n#line %s "%s"\n' "$1" "$(printf %s "$2" | tr '\n\r' '  ' | LC_ALL=C sed 's/[\\"]/\\&/g')"
}

# Runs a command in the box, with at most 4 GiB of memory and 64 MiB in any file.
limited() (
  cd "$box"
  ulimit -c 0 -f 65536 2>/dev/null || true  # a lower limit is already in force
  [[ ${compile[*]:-} == *-fsanitize=* ]] || ulimit -v 4194304 2>/dev/null || true
  exec "$@" >>"$report" 2>&1
)

# try_compiling COMMAND…: compiles $work/source, which is piped in, so that no file in the box
# holds the text of a reference stage.
try_compiling() {
  local code=0
  # shellcheck disable=SC2002
  cat "$work/source" | LC_ALL=C limited "${confined[@]}" "$@" -x c++ - || code=$?
  if ((code == 124)); then
    status='timed out' detail="it took over $compile_seconds s to compile"
  elif ((code != 0)); then
    status='compile error' detail=$(grep -aE -m1 'error|undefined' "$report" || true)
  fi
  return "$code"
}

# try_checking CHECKER…: only the checker, which holds no student's code, writes $work/verdict.
try_checking() {
  local code=0
  limited "$@" </dev/null || code=$?
  if ((code != 0)); then
    status='crashed' detail="the checks ended with status $code: $(tail -n 1 "$report" | head -c 300)"
  else
    { read -r status && read -r passed_checks && read -r all_checks && read -r detail; } <"$work/verdict"
  fi
}

show_report() {
  awk -v most="$1" 'NR <= most; END { if (NR > most) print "  (and " NR - most " more lines)" }' "$report"
}
