#!/usr/bin/env bash
# The track, as a student and a teacher use it.
# shellcheck source=tests/course/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/support.sh"

# planted STAGE FROM TO: the reference, with one mistake.
planted() {
  local text
  text=$(<"$track/solution/${stages[$1 - 1]}.hpp")
  [[ $text == *"$2"* ]] || fail "stage $1 no longer has '$2'"
  printf '%s\n' "${text/"$2"/"$3"}"
}

the_reference_passes_every_check() {
  "$build/examples/track/check_stage" "$build/examples/track/track_solution" 1 60 . runs {1..12} >said
  [[ $(sed -n 3p verdict) == passed && $(head -n 1 verdict) -gt 40 ]] || fail "$(cat said)"
  run 0 report runs/stage-10 runs/stage-11 --out both.html --json && has said 'Attention collapse'
  (($(cat "$track"/solution/* | wc -l) < 700)) || fail "the reference has grown past 700 lines"
}

a_stage_is_started_and_borrowed() {
  run 2 stage 13 && has said "no stage '13'"
  run 2 stage 2 && has said 'give --borrow 1'
  run 1 stage 2 --borrow 1 && has said 'Borrowing the reference for stage 1' && has said unwritten
  has answers/track/02_broadcasting.hpp 'todo("expand")'
  lacks answers 'x.strides[axis] = 0'
}

every_stub_compiles() {
  local name
  mkdir stubs
  for name in "${stages[@]}"; do stub_of "$name" >"stubs/$name.hpp"; done
  "$(<"$build/examples/track/compiler.txt")" -std=c++20 -fsyntax-only -Istubs -DSTAGE=12 \
    '-DLAST_STAGE="12_tiles.hpp"' "$track/driver.cpp"
}

one_bug_costs_once() {
  mkdir -p class/ada
  planted 1 'x.offset += start' 'x.offset = start' >class/ada/01_views.hpp
  cp "$track/solution/02_broadcasting.hpp" class/ada
  run 0 grade class --seed 5 --only stage1,stage2,stage3
  has class/grades.csv '"ada","stage1",wrong,0.80,5,"01_views.hpp","slice:'
  has class/grades.csv '"ada","stage2",passed,1,'
  has class/grades.csv '"ada","stage3",missing,0,'
  has class/grades.csv '"ada","whole stack",wrong,0.60,'
  has class/grades-results/ada/results.json '{"name": "stage1", "score": 0.80, "max_score": 1,'
}

a_leak_from_the_future_is_caught() {
  planted 9 -HUGE_VAL -1e9 >answers/track/09_attention.hpp
  run 1 stage 9 --borrow 1,2,3,4,5,6,7,8 && has said 'FAILED  no leak from the future'
  has said 'with 2 of 3 checks'
}

the_reference_passes_every_check
a_stage_is_started_and_borrowed
every_stub_compiles
one_bug_costs_once
a_leak_from_the_future_is_caught
