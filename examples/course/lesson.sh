#!/usr/bin/env bash
# ./run lesson      lists the lessons
# ./run lesson N    builds and runs one
# shellcheck source=examples/course/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

lessons=("$root"/examples/lessons/[0-9]*.cpp)

if [[ $# == 0 || $1 == --help ]]; then
  for file in "${lessons[@]}"; do
    name=$(basename "$file" .cpp)
    printf '%2d  %-58s docs/lessons/%s.md\n' "$((10#${name%%_*}))" "$(title_of "$file")" "$name"
  done
  printf '\n./run lesson N runs one. docs/lessons/README.md says how the course works.\n'
  exit
fi

[[ $# == 1 && $1 =~ ^[0-9]{1,2}$ ]] || refuse "lesson takes one number; ./run lesson lists them"
chosen=("$root/examples/lessons/$(printf %02d "$((10#$1))")"_*.cpp)
((${#chosen[@]})) || refuse "there is no lesson $1; ./run lesson lists them"
name=$(basename "${chosen[0]}" .cpp)
build_target "$name"
printf 'Lesson %d. %s\nRead docs/lessons/%s.md beside examples/lessons/%s.cpp\n' \
  "$((10#$1))" "$(title_of "${chosen[0]}")" "$name" "$name"
exec "$build/examples/lessons/$name"
