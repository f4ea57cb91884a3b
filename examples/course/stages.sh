# shellcheck shell=bash
# Compiles some stages of the track with the driver, and has another process check the last.
# shellcheck source=examples/course/answers.sh
source "$(dirname "${BASH_SOURCE[0]}")/answers.sh"

# prepare_checker STAGE: sets `checker` to a program that can check every stage up to that one.
# The first three need only the compiler, so a student can begin before anything is built.
prepare_checker() {
  local sources
  if (($1 > 3)) || [[ -n ${CLEARHEAD_BUILT:-} ]]; then
    build_target check_stage
    checker=$build/examples/track/check_stage
    return
  fi
  checker=$build/check_arrays/$(cat "$root"/examples/course/*pp "$track"/checker/* | checksum)
  [[ ! -x $checker ]] || return 0
  mkdir -p "${checker%/*}"
  sources=$(printf '#include "examples/%s.cpp"\n' course/{array,hints,process,student} \
    track/checker/{array_checks,check_stage})
  "$compiler" -std=c++20 -DARRAYS_ONLY "-I$root" -x c++ - -o "$checker-$$.exe" <<<"$sources" ||
    refuse "$compiler cannot compile the checker, which needs C++20; set CXX to a newer compiler"
  mv "$checker-$$.exe" "$checker"
}

# try_stage SEED RUN FILE…: the files are stages 1, 2 and so on. A stage that trains leaves its run
# in the folder RUN, unless that is empty.
try_stage() {
  local seed=$1 run=$2 files=("${@:3}") i level=-O0
  begin_attempt
  # The stages are compiled as one text, so the headers by which they include each other are empty.
  for i in "${!files[@]}"; do
    admit "${files[i]}" || return 0
    : >"$box/${stages[i]}.hpp"
    line_directive 1 "${files[i]}" >>"$work/source"
    plain_text "${files[i]}" | LC_ALL=C sed 's/^ *# *pragma  *once//' >>"$work/source" || true
  done
  mkdir "$box/track" "$box/course"
  cp "$track"/{driver.cpp,requests.hpp,training.hpp} "$box/track"
  cp "$root/examples/course/message.hpp" "$box/course"
  { line_directive 1 driver && echo '#include "track/driver.cpp"'; } >>"$work/source"
  ((${#files[@]} < 4)) || level=-O1  # these are given large inputs
  ((${#files[@]} < 10)) || level=-O3 # these train a GPT
  for_compiling "$box"
  try_compiling "$compiler" -std=c++20 "$level" -Wall -Werror=return-type -D_GLIBCXX_ASSERTIONS \
    "-DSTAGE=${#files[@]}" -o driver || return 0
  for_running "$box"
  try_checking "$checker" "${#files[@]}" "$seed" "$run_seconds" "$box" "$work/verdict" "$run" \
    "${confined[@]}" ./driver
}
