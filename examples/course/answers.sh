# shellcheck shell=bash
# Compiles one answer with its exercise's checks, and runs it.
# shellcheck source=examples/course/attempt.sh
source "$(dirname "${BASH_SOURCE[0]}")/attempt.sh"

tools=$build/examples/course

prepare_tools() {
  local word
  build_target exercise_tools
  compile=() headers=()
  while IFS= read -r word; do compile+=("$word"); done <"$tools/compile_command.txt"
  linking=(-shared)
  [[ $OSTYPE != darwin* ]] || linking+=(-undefined dynamic_lookup)
  ((${#sandbox[@]} == 0)) || share_headers
}

# The library's sources hold backward passes, so a sandbox gets a copy of the headers alone.
share_headers() {
  local part word
  mkdir "$scratch/headers"
  (cd "$root" && find core.hpp tensor autograd nn cuda examples/course -name '*.hpp' |
    tar -cf - -T -) | tar -C "$scratch/headers" -xf -
  for part in core.hpp tensor autograd nn cuda examples/course; do
    headers+=(--ro-bind "$scratch/headers/$part" "$root/$part")
  done
  for part in "$build/include" "$tools"/prelude.hpp{,.gch}; do headers+=(--ro-bind "$part" "$part"); done
  for word in "${compile[@]}"; do
    [[ $word != -isystem/* ]] || headers+=(--ro-bind "${word#-isystem}" "${word#-isystem}")
  done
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
  library=$tools/checks/$1-$(checksum <"$source").so
  if [[ ! $library -nt $tools/prelude.hpp.gch ]]; then
    mkdir -p "$tools/checks"
    { line_directive "$first" "$source" && plain_text "$source" | tail -n "+$first" &&
      cat "$root/examples/course/checks.inc"; } >"$2/checks.cpp"
    "${compile[@]}" "${linking[@]}" "$2/checks.cpp" -o "$library.${2##*/}" >&2 ||
      refuse "the checks of $1.cpp do not compile"
    mv "$library.${2##*/}" "$library"
  fi
  echo "$library"
}

# The first thing that an answer calls, and that would do its work for it: the engine, a plain
# backward, a twin, a kernel, a layer, the reference, or an op on the exercise's line "// Refused:".
shortcut_in() {
  local taught ours='(backward|grad|jvp|hvp|jacobian|trace_backward|gradcheck|gradgradcheck|recompute'
  taught=$(plain_text "$exercises/$1.cpp" | sed -n 's|^// Refused: *||p' | tr ' ' '|')
  ours+="|backend${taught:+|$taught})\(|(by_hand|composed|raw|Node|GPT|Block|[A-Za-z]*(Norm|Attention|Embedding))::"
  nm -u -C "$2" | sed 's/^ *[Uw] //' |
    grep -E "^(clearhead::($ours|Tensor::(set_requires_grad|grad|edge)\()|reference\(|_?dl(sym|open))" |
    sed -n '1{s/(.*//; s/^clearhead::/ch::/; p;}' || true
}

# try_answer NAME FILE SEED
# shellcheck disable=SC2034  # its callers read the status
try_answer() {
  local checks shortcut
  begin_attempt
  admit "$2" || return 0
  checks=$(checks_library "$1" "$work")
  answer_program "$2" >"$work/source" || true  # then it does not compile either
  for_compiling "$box" "${headers[@]}"
  if ! try_compiling "${compile[@]}" "${linking[@]}" -o answer.so; then
    detail=${detail#"$2:"}
    return
  fi
  shortcut=$(shortcut_in "$1" "$box/answer.so")
  if [[ -n $shortcut ]]; then
    status='refused' detail="it calls $shortcut, which does the work that this exercise asks of you"
    return
  fi
  for_running "$box" --ro-bind "$tools/check_answer" "$tools/check_answer"
  try_checking "$tools/check_answer" "$checks" "$3" "$run_seconds" "$box" "$work/verdict" \
    "${confined[@]}" "$tools/check_answer" --run ./answer.so
}
