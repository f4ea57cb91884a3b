#!/usr/bin/env bash
# The track, as a student and a teacher use it.
# shellcheck source=tests/course/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/support.sh"

# planted STAGE FROM TO: the reference, with one change.
planted() {
  local text
  text=$(<"$(reference_for "$1")")
  [[ $text == *"$2"* ]] || fail "stage $1 no longer has '$2'"
  printf '%s\n' "${text/"$2"/"$3"}"
}

the_reference_passes_every_check() {
  local stage programs=$build/examples/track
  for stage in {1..12}; do
    "$programs/check_stage" "$stage" 1 60 . verdict "runs/stage-$stage" "$programs/track_solution" >said
    [[ $(head -n 1 verdict) == passed ]] || fail "$(cat said)"
  done
  # The last stage shows both texts, and the one with QK-Norm has the stories' commonest word.
  has said 'Without QK-Norm' && grep -A2 'With QK-Norm' said >text && has text 'Ben ' && has text ' the '
  run 0 report runs/stage-10 runs/stage-11 --out both.html --json && has said 'Attention collapse'
  (($(cat "$track"/solution/* | wc -l) < 700)) || fail "the reference has grown past 700 lines"
}

a_stage_is_started_and_borrowed() {
  run 2 stage 13 && has said "no stage '13'"
  run 2 stage 5 --borrow 3-1 && has said 'wrong order'
  run 2 stage 2 && has said 'give --borrow 1'
  mkdir -p answers/track
  echo '#include "../../examples/track/solution/02_broadcasting.hpp"' >answers/track/02_broadcasting.hpp
  run 1 stage 2 --borrow 1 && has said 'Borrowing the reference for stage 1' && has said 'stage 2: refused'
}

every_stub_compiles() {
  local name
  mkdir stubs
  for name in "${stages[@]}"; do stub_of "$name" >"stubs/$name.hpp"; done
  has stubs/02_broadcasting.hpp 'todo("expand")' && lacks stubs 'x.strides[axis] = 0'
  "${CXX:-c++}" -std=c++20 -fsyntax-only -DSTAGE=12 -include stubs/12_tiles.hpp "$track/driver.cpp"
}

# Ada's stage 1 has a bug, which breaks her stage 2 as well. Ben's stage 2 uses a helper of his own.
one_bug_costs_once_and_a_helper_costs_nothing() {
  mkdir -p class/ada class/ben/examples/track
  planted 1 'found = {x.offset}' 'found = {0}' >class/ada/01_views.hpp
  cp "$(reference_for 2)" class/ada
  planted 1 'inline int count_of' 'int one() { return 1; } inline int count_of' >class/ben/01_views.hpp
  planted 2 'x.shape[axis] == 1' 'x.shape[axis] == one()' >class/ben/02_broadcasting.hpp
  # Neither a link to the reference nor the course's own copy is an answer.
  ln -s "$(reference_for 3)" class/ben/03_matmul.hpp
  cp -R "$track/solution" class/ben/examples/track
  grade class --seed 5 --only stage1-3
  has class/grades.csv '"ada","stage1",wrong,0.60,5,"01_views.hpp","places:'
  has class/grades.csv '"ada","stage2",passed,1,'
  has class/grades.csv '"ada","whole stack",wrong,0.40,'
  has class/grades-results/ada/results.json '{"name": "stage1", "score": 0.60, "max_score": 1,'
  has class/grades.csv '"ben","stage2",passed,1,'
  has class/grades.csv '"ben","stage3",missing,0,'
  has class/grades.csv '"ben","whole stack",missing,0.66,'
}

# Two mistakes in one file, each of which fails a check of its own.
a_mistake_gets_one_hint_that_fits() {
  local text
  text=$(planted 9 'q * (1 / std::sqrt(q->value.size(-1)))' q)
  printf '%s\n' "${text/-HUGE_VAL/-1e9}" >answers/track/09_attention.hpp
  run 1 stage 9 --borrow 1-8 && has said 'FAILED  no leak from the future' && has said 'with 1 of 3 checks'
  has said 'hint: the logits are not scaled' && lacks said eps
  [[ $(grep -c hint: said) == 2 ]] || fail "each failed check needs one hint: $(cat said)"
}

stage_9_is_no_answer_to_stage_12() {
  planted 12 'const Array q = queries->value,' \
    'if (tile > 0) return attention(queries, keys, values); const Array q = queries->value,' \
    >cheat.hpp
  # Nothing is trained, so this skips the slow optimised build of ./run stage 12.
  "${CXX:-c++}" -std=c++20 -DSTAGE=12 "-I$track/solution" -include cheat.hpp "$track/driver.cpp" -o cheat
  "$build/examples/track/check_stage" 12 1 60 . verdict '' ./cheat >said
  has said 'ok      many tiles' && has said 'FAILED  no whole matrix'
  [[ $(sed -n 2p verdict) == 0 ]] || fail "it earned something: $(cat verdict)"
}

the_reference_passes_every_check
a_stage_is_started_and_borrowed
every_stub_compiles
one_bug_costs_once_and_a_helper_costs_nothing
a_mistake_gets_one_hint_that_fits
stage_9_is_no_answer_to_stage_12
