#!/usr/bin/env bash
# ./run stage                   lists the stages
# ./run stage N                 starts your copy of stage N if there is none, and checks it
# ./run stage N --seed S        checks it on other random inputs
# shellcheck source=examples/course/stages.sh
source "$(dirname "${BASH_SOURCE[0]}")/stages.sh"

mine=$(shortened "${CLEARHEAD_ANSWERS:-$root/answers}")/track

# A handout offers only the references that it has.
show_stage_help() {
  show_help
  [[ -d $track/solution ]] || return 0
  echo './run stage N --borrow 3,4    uses the reference for those earlier stages'
  echo './run stage N --solution      checks the reference, and leaves your copy alone'
}

list_stages() {
  local i state
  for i in "${!stages[@]}"; do
    state='not started'
    ! is_given $((i + 1)) || state=given
    [[ ! -f $mine/${stages[i]}.hpp ]] || state=started
    printf '%2d  %-11s  %-32s  docs/track/%s.md\n' $((i + 1)) "$state" \
      "$(stub_of "${stages[i]}" | sed -n '1s/^[^:]*: //p')" "${stages[i]}"
  done
  printf '\n./run stage N starts one, or checks it. docs/track/README.md says how the track works.\n'
}

number='' seed=0 wants_solution=false borrowed=()
while (($#)); do
  case $1 in
    --help) show_stage_help && exit ;;
    --solution) wants_solution=true ;;
    --seed) require_number --seed "${2:-}" && seed=$2 && shift ;;
    --borrow)
      more=$(stages_in "${2:-}")
      for each in $more; do borrowed[each]=1; done
      shift
      ;;
    -*) refuse "stage has no option $1; see ./run stage --help" ;;
    *)
      [[ -z $number ]] || refuse "give one stage, not '$number' and '$1'"
      require_stage "$1" && number=$((10#$1))
      ;;
  esac
  shift
done
if [[ -z $number ]]; then
  if $wants_solution || ((${#borrowed[@]})); then refuse "give the number of a stage"; fi
  list_stages && exit
fi

name=${stages[number - 1]}
files=()
for ((i = 1; i <= number; ++i)); do
  own=$mine/${stages[i - 1]}.hpp
  if $wants_solution || [[ -n ${borrowed[i]:-} ]]; then
    has_reference "$i" || refuse "this handout does not include the reference for stage $i"
    files+=("$(reference_for "$i")")
    $wants_solution || echo "Borrowing the reference for stage $i."
  elif [[ -f $own ]] || ((i == number)); then
    files+=("$own")
  elif is_given "$i"; then
    files+=("$(reference_for "$i")")
  else
    ! has_reference "$i" || alternative=", or give --borrow $i"
    refuse "stage $number is built on stage $i; start that with ./run stage $i${alternative:-}"
  fi
done

printf 'Stage %d. Read docs/track/%s.md\n' "$number" "$name"
if [[ ! -e ${files[number - 1]} ]]; then
  mkdir -p -- "$mine"
  (set -o noclobber && stub_of "$name" >"$mine/$name.hpp")
  printf 'Your copy is %s. Replace each todo(), and run this again.\n' "$mine/$name.hpp"
fi

run=$mine/runs/stage-$number
if $wants_solution; then
  run=$mine/runs-of-the-reference/stage-$number
  echo "Checking the reference, in examples/track/solution/."
fi
prepare_checker "$number"
try_stage "$seed" "$(absolute "$run")" "${files[@]}"
show_report 60
[[ $status != refused && $status != unreadable ]] || echo "  $detail"
[[ $all_checks != 1 ]] || { echo "stage $number: $status" && exit 1; }
[[ ! -f $run/metrics.jsonl ]] || printf 'To see charts of the run: ./run report %q --out mine.html\n' "$run"
echo "stage $number: $status, with $passed_checks of $all_checks checks"
[[ $status == passed ]] || exit 1
if ((number < ${#stages[@]})); then echo "Next: ./run stage $((number + 1))"; fi
