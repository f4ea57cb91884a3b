# shellcheck shell=bash
# Compiles one answer with its exercise's checks, and runs it.
# shellcheck source=examples/course/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

tools=$build/examples/course
scratch=$(realpath "$(mktemp -d)")
trap 'jobs -pr | xargs -r kill; rm -rf "$scratch"' EXIT

compile_seconds=120
run_seconds=10

prepare_tools() {
  build_target exercise_tools
  mapfile -t compile <"$tools/compile_command.txt"
}

# Makes the compiler's messages name this file and line.
line_directive() {
  printf '\n#line %s "%s"\n' "$1" "$(printf %s "$2" | tr '\n\r' '  ' | sed 's/[\\"]/\\&/g')"
}

# An answer is compiled by itself, so that its undefined symbols show what it calls.
answer_program() {
  line_directive 1 "$1"
  plain_text "$1" | learners_part
  line_directive 1 "$root/examples/course/answer.inc"
  cat "$root/examples/course/answer.inc"
}

# The checks always come from the course's own file, whatever the answer holds. Prints their library.
checks_library() {
  local source=$exercises/$1.cpp first library
  first=$(grep -n -m1 "$checks_marker" "$source" | cut -d: -f1) ||
    refuse "$1.cpp has no line that starts with // ---- checks"
  library=$tools/checks/$1-$(sha256sum <"$source" | cut -c-16).so
  if [[ ! $library -nt $tools/prelude.hpp.gch ]]; then
    mkdir -p "$tools/checks"
    { line_directive "$first" "$source" && plain_text "$source" | tail -n "+$first" &&
      cat "$root/examples/course/checks.inc"; } >"$2/checks.cpp"
    "${compile[@]}" -shared "$2/checks.cpp" -o "$library.$BASHPID" >&2 ||
      refuse "the checks of $1.cpp do not compile"
    mv "$library.$BASHPID" "$library"
  fi
  echo "$library"
}

# The first thing that an answer calls, and that would do its work for it: the engine, a plain
# backward, a twin, a kernel, a layer, the reference, or an op on the exercise's line "// Refused:".
shortcut_in() {
  local taught ours='(backward|grad|jvp|hvp|jacobian|trace_backward|gradcheck|gradgradcheck|recompute'
  taught=$(plain_text "$exercises/$1.cpp" | sed -n 's|^// Refused: *||p' | tr ' ' '|')
  ours+="|backend${taught:+|$taught})\(|(by_hand|composed|raw|Node|GPT|Block|[A-Za-z]*(Norm|Attention|Embedding))::"
  nm --undefined-only --demangle "$2" | sed 's/^ *[Uw] //' |
    grep -E "^(clearhead::($ours|Tensor::(set_requires_grad|grad|edge)\()|reference\(|dl(sym|open))" |
    sed -n '1{s/(.*//; s/^clearhead::/ch::/; p}' || true
}

# Guards against accidents, not against malice: 4 GiB of memory, 64 MiB in any file.
limited() (
  cd "$1"
  ulimit -c 0 -f 65536 2>/dev/null || true  # a lower limit is already in force
  [[ ${compile[*]} == *-fsanitize=* ]] || ulimit -d 4194304 2>/dev/null || true
  # The shell's own notice of a crash is dropped: try_answer words it better.
  { timeout --kill-after=2 "${@:2}" </dev/null 2>&1 || exit; } 2>/dev/null
)

# try_compiling FOLDER COMMAND…: if it fails, it sets status and detail.
try_compiling() {
  local code=0
  LC_ALL=C limited "$1" "$compile_seconds" "${@:2}" >>"$report" 2>&1 || code=$?
  if ((code == 124)); then
    status='timed out' detail="it took over $compile_seconds s to compile"
  elif ((code != 0)); then
    status='compile error' detail=$(grep -a -m1 'error\|undefined' "$report" || true)
  fi
  return "$code"
}

show_report() {
  awk -v most="$1" 'NR <= most; END { if (NR > most) print "  (and " NR - most " more lines)" }' "$report"
}

# try_answer NAME FILE SEED: sets status, detail (one line), and report (a file of what was said).
# shellcheck disable=SC2034  # its callers read them
try_answer() {
  local work checks shortcut code=0
  work=$(mktemp -d -p "$scratch")
  report=$work/report
  : >"$report"
  if [[ ! -r $2 ]]; then
    status='unreadable' detail='there is no permission to read the file'
    return
  fi
  checks=$(checks_library "$1" "$work")
  answer_program "$2" >"$work/answer.cpp" || true  # then it does not compile either
  if ! try_compiling "$work" "${compile[@]}" -shared answer.cpp -o answer.so; then
    detail=${detail#"$2:"}
    return
  fi
  shortcut=$(shortcut_in "$1" "$work/answer.so")
  if [[ -n $shortcut ]]; then
    status='refused' detail="it calls $shortcut, which does the work that this exercise asks of you"
    return
  fi

  limited "$work" "$run_seconds" "$tools/check_answer" ./answer.so "$checks" "$3" "$work/verdict" \
    >>"$report" 2>&1 || code=$?
  if ((code == 124)); then
    status='timed out' detail="it ran for over $run_seconds s"
  elif ((code > 128 && code < 160)); then
    status='crashed' detail="it was stopped by SIG$(kill -l "$code")"
  elif ((code != 0)) || [[ ! -f $work/verdict ]]; then
    status='crashed' detail="it ended the program early, with status $code"
  else
    { read -r status && read -r detail; } <"$work/verdict"
  fi
}
