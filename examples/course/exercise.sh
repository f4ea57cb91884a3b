#!/usr/bin/env bash
# ./run exercise                   shows your progress
# ./run exercise NAME              starts answers/NAME.cpp if there is none, and checks it
# ./run exercise NAME --seed N     checks it on other random inputs
# ./run exercise NAME --solution   prints a solution, and leaves your answer alone
# shellcheck source=examples/course/answers.sh
source "$(dirname "${BASH_SOURCE[0]}")/answers.sh"

answers=$(shortened "${CLEARHEAD_ANSWERS:-$root/answers}")

# A status is remembered for as long as neither the answer nor the exercise changes.
memo_for() {
  echo "$tools/progress/$(cat -- "$answers/$1.cpp" "$exercises/$1.cpp" | checksum)"
}

check() {
  local memo
  memo=$(memo_for "$1")
  prepare_tools
  try_answer "$1" "$answers/$1.cpp" "$2"
  mkdir -p "$tools/progress"
  [[ $status == 'timed out' ]] || echo "$status" >"$memo"
}

show_progress() {
  local name names=() passed=0 next=
  for name in $(exercise_names); do names+=("$name"); done
  for name in "${names[@]}"; do
    if [[ ! -f $answers/$name.cpp ]]; then
      status='not started'
    elif [[ -f $(memo_for "$name") ]]; then
      status=$(<"$(memo_for "$name")")
    else
      check "$name" 0
    fi
    if [[ $status == passed ]]; then ((++passed)); else next=${next:-$name}; fi
    printf '%-13s  %-15s  %s\n' "$status" "$name" "$(title_of "$exercises/$name.cpp")"
  done
  printf '\n%d of %d passed.%s\n' "$passed" "${#names[@]}" "${next:+ Next: ./run exercise $next}"
}

start() {
  local text
  text=$(version_of "$1" unsolved | learners_part)
  mkdir -p -- "$answers"
  (set -o noclobber && printf '%s\n' "$text" >"$answers/$1.cpp")
  printf 'Your copy is %s. Edit it, and run this again.\n\n' "$answers/$1.cpp"
}

name='' seed=0 wants_solution=false
while (($#)); do
  case $1 in
    --help) show_help && exit ;;
    --solution) wants_solution=true ;;
    --seed) require_number --seed "${2:-}" && seed=$2 && shift ;;
    -*) refuse "exercise has no option $1; it has --seed N and --solution" ;;
    *)
      [[ -z $name ]] || refuse "give one exercise, not '$name' and '$1'"
      name=$(basename -- "$1" .cpp)
      ;;
  esac
  shift
done

if [[ -z $name ]]; then
  ! $wants_solution || refuse "--solution needs the name of an exercise"
  show_progress
  exit
fi
require_exercise "$name"
if $wants_solution; then
  has_solution "$name" || refuse "this copy of the course has no solution to $name"
  version_of "$name" solved | learners_part
  exit
fi

[[ -e $answers/$name.cpp ]] || start "$name"
[[ -f $answers/$name.cpp ]] || refuse "$answers/$name.cpp is not a file"
check "$name" "$seed"
echo "$name: $status"
show_report 40
case $status in
  passed) echo "  Its values and gradients are right. ./run exercise shows what is next." ;;
  unreadable | refused) echo "  $detail" && exit 1 ;;
  *) exit 1 ;;
esac
