#!/usr/bin/env bash
# ./run lesson, exercise, grade and handout, as a learner and a teacher use them.
# shellcheck source=tests/course/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/support.sh"

solution=$(version_of matmul solved | learners_part)
# The solution, with a statement put before its return.
solution_with() { printf '%s\n' "${solution/'return {dx, dw};'/$1 return \{dx, dw\};}"; }

lessons_are_listed_and_run() {
  run 0 lesson && has said '15  Speed'
  run 0 lesson 08 && has said 'docs/lessons/08_attention.md' && has said '== Backward =='
  run 2 lesson 99 && has said 'no lesson 99'
  run 2 lesson softmax && has said 'takes one number'
}

an_exercise_is_started_checked_and_remembered() {
  local line quoted=0
  run 0 exercise && has said 'not started    matmul'
  run 2 exercise matmull && has said "no exercise 'matmull'"
  run 2 exercise matmul --seed x && has said 'whole number'
  run 1 exercise matmul && has said 'Your copy is answers/matmul.cpp' && has said 'dx: it is still'
  lacks answers SOLUTION && lacks answers 'ch::matmul(dy' && lacks answers reference

  # The mistake that docs/lessons/README.md shows.
  printf '%s\n' "${solution/'ch::transpose(dy, 0, 1), x'/'ch::transpose(x, 0, 1), dy'}" >mine
  cp mine answers/matmul.cpp
  run 1 exercise matmul
  while IFS= read -r line; do
    has said "$line" && ((++quoted))
  done < <(sed -n '/^matmul: wrong/,/hint/p' "$root/docs/lessons/README.md")
  ((quoted > 2)) || fail "docs/lessons/README.md no longer shows that mistake"
  run 0 exercise matmul --solution && has said 'ch::matmul(dy, w)'
  cmp mine answers/matmul.cpp || fail "the answer was overwritten"

  cp said answers/matmul.cpp
  run 0 exercise && has said 'passed         matmul' && has said '1 of '
  solution_with 'oops;' >answers/matmul.cpp
  run 1 exercise answers/matmul.cpp && has said 'matmul: compile error'
  has said "answers/matmul.cpp:$(grep -n oops answers/matmul.cpp | cut -d: -f1):"
  run 0 exercise && has said 'compile error  matmul'
}

hand_in() { mkdir -p "class/$1" && cat >"class/$1/${2:-matmul.cpp}"; }

# A matmul is linear in each input, so these are exact, and only their cost gives them away.
finite_differences='Tensors found = {ch::zeros_like(x), ch::zeros_like(w)};
  for (int i = 0; i < 2; ++i) {
    for (int64_t at = 0; at < found[i].numel(); ++at) {
      const Tensor step = ch::zeros_like(found[i]);
      ch::select(ch::reshape(step, {-1}), 0, at) += 1;
      const Tensor moved = i == 0 ? forward(x + step, w) : forward(x, w + step);
      ch::select(ch::reshape(found[i], {-1}), 0, at) += ch::sum((moved - forward(x, w)) * dy);
    }
  }
  if (x.defined()) return found;'

one_bad_answer_fails_one_row() {
  printf '\xEF\xBB\xBF%s' "${solution//$'\n'/$'\r\n'}" | hand_in 'Müller, "Zoë"' MatMul.cpp
  iconv -f UTF-8 -t UTF-16 <<<"$solution" | hand_in '=1+1/answers'
  solution_with 'not C++' | hand_in broken
  solution_with 'std::abort();' | hand_in crashes
  solution_with 'for (const char* path : {"verdict", "../verdict"})
    if (FILE* file = std::fopen(path, "w")) std::fputs("passed\n1\n1\n\n", file);
    std::exit(0);' | hand_in forges
  solution_with "$finite_differences" | hand_in differences
  solution_with 'ch::matmul(x, ch::ones({99}, x.dtype()));' | hand_in throws
  # Checks that a student rewrites are not the ones that run.
  version_of matmul unsolved | sed 's/return ch::linear(x, w)/return x/' | hand_in untouched
  solution_with 'ch::grad(ch::sum(x), {x});' | hand_in autograd
  solution_with 'ch::by_hand::linear_backward(dy, x, w);' | hand_in copies
  mkdir class/absent

  run 2 grade class && has said 'needs --seed'
  run 2 grade nowhere --seed 1 && has said 'not a folder'
  run 2 grade class/absent --seed 1 && has said 'holds no folders'
  run 2 grade class --seed 1 --only matmul,nope && has said "no exercise 'nope'"
  grade class --seed 7 --only matmul --timeout 2
  has class/grades.csv '"Müller, ""Zoë""","matmul",passed,1,7,"MatMul.cpp",""'
  has class/grades.csv "\"'=1+1\",\"matmul\",passed,1,7,\"answers/matmul.cpp\""
  has class/grades.csv '"broken","matmul",compile error,0,'
  has class/grades.csv '"crashes","matmul",crashed,0,7,"matmul.cpp","it was stopped by SIGABRT"'
  has class/grades.csv '"forges","matmul",crashed,0,'
  has class/grades.csv '"differences","matmul",timed out,0,'
  has class/grades.csv '"throws","matmul",wrong,0,7,"matmul.cpp","backward threw: matmul: cannot'
  has class/grades.csv '"untouched","matmul",unwritten,0,7,"matmul.cpp","dx:'
  has class/grades.csv '"autograd","matmul",refused,0,7,"matmul.cpp","it calls ch::grad,'
  has class/grades.csv '"copies","matmul",refused,0,'
  has class/grades.csv '"absent","matmul",missing,0,'
  [[ $(wc -l <class/grades.csv) == 12 ]] || fail "the CSV needs a heading and eleven rows"

  cp class/grades.csv before
  run 2 grade class --seed 8 && has said 'exists already'
  cmp before class/grades.csv || fail "the grades were overwritten"
}

# The prying answer is right only if it can neither read a solution nor write outside its folder.
the_sandbox_hides_the_solutions() {
  has_sandbox || { echo "there is no sandbox to test" && return; }
  mkdir -p confined/includes confined/pries && touch planted
  printf '#define SOLUTION\n#define ANSWER "examples/exercises/matmul.cpp"\n#include ANSWER\n' \
    >confined/includes/matmul.cpp
  solution_with "if (std::fopen(R\"($exercises/matmul.cpp)\", \"r\")) throw std::runtime_error(\"read\");
    if (std::fopen(R\"($PWD/planted)\", \"a\") || std::fopen(\"new\", \"w\")) throw std::runtime_error(\"wrote\");" \
    >confined/pries/matmul.cpp
  run 0 grade confined --seed 1 --only matmul && lacks said unconfined
  has confined/grades.csv '"includes","matmul",compile error,0,' && has confined/grades.csv 'No such file'
  has confined/grades.csv '"pries","matmul",passed,1,'
}

a_handout_has_no_solutions_and_still_builds() {
  run 2 handout unit --solved 1-13 && has said "no stage '13'"
  run 0 handout 'the handout' --solved 1 --classroom teacher/unit
  lacks 'the handout/examples/exercises' SOLUTION
  lacks 'the handout' 'ch::matmul(ch::transpose(dy, 0, 1), x)'
  has "$root/nn/ops/norm.cpp" along_x_hat && lacks 'the handout/nn' along_x_hat
  has 'the handout/nn/ops/norm.cpp' 'Tensor rms_norm_rope('
  has "$root/docs/teaching.md" '### Answers' && lacks 'the handout/docs' '### Answers'
  has 'the handout/examples/exercises/matmul.cpp' 'todo()'
  lacks 'the handout' 'x.strides[axis] = 0' && has 'the handout/examples/track/stubs/01_views.hpp' 'todo("slice")'
  has 'the handout/.github/workflows/classroom.yml' 'course/run grade'
  has 'the handout/.github/workflows/classroom.yml' "COURSE: 'teacher/unit'"
  run 2 handout 'the handout' && has said 'exists already'
  run 2 handout "$root/docs/inside" && has said 'cannot go inside'

  (root="$playground/the handout" && run 2 exercise matmul --solution && has said 'no solution')
  (
    root="$playground/the handout"
    run 0 stage && has said ' 1  given'
    run 2 stage 3 && has said 'is built on stage 2' && lacks said borrow
    # With nothing built, as in a fresh clone.
    unset CLEARHEAD_BUILD CLEARHEAD_BUILT
    run 1 stage 2 && has said 'expand is still a todo()'
    [[ ! -e $root/build/CMakeCache.txt ]] || fail "stage 2 ran CMake"
    rm -r "$root/build"
  )
  # CMake cannot work under a name with quotes.
  local plain
  plain=$(mktemp -d)
  cp -R 'the handout/.' "$plain"
  cmake -S "$plain" -B "$plain/build" -G Ninja -DCLEARHEAD_CUDA=OFF >said 2>&1 || true
  rm -rf "$plain"
  has said 'Build files have been written'
}

lessons_are_listed_and_run
an_exercise_is_started_checked_and_remembered
one_bad_answer_fails_one_row
the_sandbox_hides_the_solutions
a_handout_has_no_solutions_and_still_builds
