#!/usr/bin/env bash
# ./run stage                   lists the stages
# ./run stage N                 starts your copy of stage N if there is none, and checks it
# ./run stage N --borrow 3,4    uses the reference for those earlier stages
# ./run stage N --seed S        checks it on other random inputs
# ./run stage N --solution      checks the reference, and leaves your copy alone
# shellcheck source=examples/course/stages.sh
source "$(dirname "${BASH_SOURCE[0]}")/stages.sh"

mine=$(realpath -m --relative-base=. -- "${CLEARHEAD_ANSWERS:-$root/answers}")/track

list_stages() {
  local i state
  for i in "${!stages[@]}"; do
    state='not started'
    [[ ! -f $mine/${stages[i]}.hpp ]] || state=started
    printf '%2d  %-11s  %-32s  docs/track/%s.md\n' $((i + 1)) "$state" \
      "$(stub_of "${stages[i]}" | sed -n '1s/^[^:]*: //p')" "${stages[i]}"
  done
  printf '\n./run stage N starts one, or checks it. docs/track/README.md says how the track works.\n'
}

number='' seed=0 wants_solution=false borrowed=()
while (($#)); do
  case $1 in
    --help) sed -n '2,6s/^# //p' "${BASH_SOURCE[0]}" && exit ;;
    --solution) wants_solution=true ;;
    --seed) require_number --seed "${2:-}" && seed=$2 && shift ;;
    --borrow)
      IFS=, read -ra more <<<"${2:-}"
      for each in "${more[@]:-}"; do require_stage "$each" && borrowed[10#$each]=1; done
      shift
      ;;
    -*) refuse "stage has no option $1; it has --borrow N, --seed N and --solution" ;;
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
printf 'Stage %d. Read docs/track/%s.md\n' "$number" "$name"
if ! $wants_solution && [[ -z ${borrowed[number]:-} && ! -e $mine/$name.hpp ]]; then
  mkdir -p -- "$mine"
  (set -o noclobber && stub_of "$name" >"$mine/$name.hpp")
  printf 'Your copy is %s. Replace each todo(), and run this again.\n' "$mine/$name.hpp"
fi

files=()
for ((i = 1; i <= number; ++i)); do
  if $wants_solution || [[ -n ${borrowed[i]:-} ]]; then
    has_track_solution || refuse "this copy of the course has no reference to use"
    files+=("$track/solution/${stages[i - 1]}.hpp")
    $wants_solution || echo "Borrowing the reference for stage $i."
  else
    files+=("$mine/${stages[i - 1]}.hpp")
    [[ -f ${files[-1]} ]] ||
      refuse "stage $number is built on stage $i; start that with ./run stage $i, or give --borrow $i"
  fi
done

runs=$(realpath -m "$mine/runs")
if $wants_solution; then
  runs+=-of-the-reference
  echo "Checking the reference, in examples/track/solution/."
fi
build_target check_stage
try_stages "$seed" "$runs" "$number" "${files[@]}"
show_report 60
[[ $all_checks != 1 ]] || { echo "stage $number: $status" && exit 1; }
echo "stage $number: $status, with $passed_checks of $all_checks checks"
[[ $status == passed ]] || exit 1
if ((number < ${#stages[@]})); then echo "Next: ./run stage $((number + 1))"; fi
