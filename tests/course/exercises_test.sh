#!/usr/bin/env bash
# Every solution passes, and every untouched exercise compiles, runs and fails.
# shellcheck source=tests/course/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/support.sh"

mapfile -t names < <(exercise_names)
((${#names[@]} >= 10)) || fail "there are only ${#names[@]} exercises"
for version in solved unsolved; do
  mkdir -p "class/$version"
  for name in "${names[@]}"; do
    version_of "$name" $version | learners_part >"class/$version/$name.cpp"
  done
done

grade class --seed 2718
for name in "${names[@]}"; do
  has class/grades.csv "\"solved\",\"$name\",passed,1,"
  grep -qE "^\"unsolved\",\"$name\",(wrong|unwritten),0,.*(worst element|todo)" class/grades.csv ||
    fail "the untouched $name must fail on its values: $(grep "$name" class/grades.csv)"
done
