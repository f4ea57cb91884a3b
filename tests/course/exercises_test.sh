#!/usr/bin/env bash
# Every solution passes, and every untouched exercise compiles, runs and fails.
# shellcheck source=tests/course/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/support.sh"

mapfile -t names < <(exercise_names)
((${#names[@]} >= 10)) || fail "there are only ${#names[@]} exercises"
# Two students take turns to have the solution, so that they take equally long to grade.
mkdir -p class/0 class/1
for i in "${!names[@]}"; do
  version_of "${names[i]}" solved | learners_part >"class/$((i % 2))/${names[i]}.cpp"
  version_of "${names[i]}" unsolved | learners_part >"class/$((1 - i % 2))/${names[i]}.cpp"
done

grade class --seed 2718
for i in "${!names[@]}"; do
  name=${names[i]}
  has class/grades.csv "\"$((i % 2))\",\"$name\",passed,1,"
  grep -qE "^\"$((1 - i % 2))\",\"$name\",(wrong|unwritten),0,.*(worst element|todo)" class/grades.csv ||
    fail "the untouched $name must fail on its values: $(grep "$name" class/grades.csv)"
done
