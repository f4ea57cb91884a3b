# shellcheck shell=bash
# Compiles some stages of the track with the driver, and has another process check them.
# shellcheck source=examples/course/answers.sh
source "$(dirname "${BASH_SOURCE[0]}")/answers.sh"

# try_stages SEED RUNS "STAGE…" FILE…: the files are stages 1, 2 and so on. Sets status, detail,
# report, passed_checks and all_checks.
# shellcheck disable=SC2034  # its callers read them
try_stages() {
  local seed=$1 runs=$2 wanted files=("${@:4}") work i code=0 level=-O1
  read -ra wanted <<<"$3"
  work=$(mktemp -d -p "$scratch")
  report=$work/report passed_checks=0 all_checks=1
  : >"$report"
  for i in "${!files[@]}"; do
    if [[ ! -r ${files[i]} ]]; then
      status='unreadable' detail="there is no permission to read ${files[i]##*/}"
      return
    fi
    { line_directive 1 "${files[i]}" && plain_text "${files[i]}"; } >"$work/${stages[i]}.hpp" || true
  done
  ((${#files[@]} < 10)) || level=-O3 # these train a GPT
  try_compiling "$work" "$(<"$build/examples/track/compiler.txt")" -std=c++20 "$level" -Wall \
    -Werror=return-type -D_GLIBCXX_ASSERTIONS -I. "-DSTAGE=${#files[@]}" \
    "-DLAST_STAGE=\"${stages[${#files[@]} - 1]}.hpp\"" "$track/driver.cpp" -o driver || return 0

  limited "$work" $((run_seconds * 200)) "$build/examples/track/check_stage" ./driver "$seed" \
    "$run_seconds" . "$runs" "${wanted[@]}" >>"$report" || code=$?
  if ((code != 0)); then
    status='crashed' detail="the checks ended with status $code: $(tail -n 1 "$report")"
  else
    { read -r passed_checks && read -r all_checks && read -r status && read -r detail; } <"$work/verdict"
  fi
}
