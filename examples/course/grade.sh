#!/usr/bin/env bash
# ./run grade DIR --seed N    grades each folder in DIR, and writes DIR/grades.csv, and a results.json for each
#   --only NAME,NAME          these exercises or stages alone, such as roll,stage3,stage5-8; `track` is every stage
#   --out FILE                another place for the CSV; it is never overwritten
#   --timeout SECONDS         how long an answer may run; 10 by default
#   --unconfined              runs the students' code with all of your rights, where there is no sandbox
# shellcheck source=examples/course/stages.sh
source "$(dirname "${BASH_SOURCE[0]}")/stages.sh"

folder='' seed='' out='' chosen=() wants_sandbox=true
while (($#)); do
  case $1 in
    --help) show_help && exit ;;
    --unconfined) wants_sandbox=false ;;
    --seed | --only | --out | --timeout)
      [[ -n ${2:-} ]] || refuse "$1 needs a value"
      case $1 in
        --seed) require_number --seed "$2" && seed=$2 ;;
        --only) IFS=', ' read -ra chosen <<<"$2" ;;
        --out) out=$2 ;;
        --timeout) require_number --timeout "$2" && run_seconds=$((10#$2)) ;;
      esac
      shift
      ;;
    -*) refuse "grade has no option $1; see ./run grade --help" ;;
    *)
      [[ -z $folder ]] || refuse "give one folder, not '$folder' and '$1'"
      folder=$1
      ;;
  esac
  shift
done

[[ -n $folder ]] || refuse "grade needs a folder that holds a folder for each student"
[[ -d $folder ]] || refuse "$folder is not a folder"
[[ -n $seed ]] || refuse "grade needs --seed N; choose one that the students have not seen"
((run_seconds > 0)) || refuse "--timeout must be at least 1"
names=() numbers=()
choose_whole_track() {
  local number
  for number in $(seq ${#stages[@]}); do is_given "$number" || numbers[number]=1; done
}
for name in "${chosen[@]}"; do
  if [[ $name == track ]]; then
    choose_whole_track
  elif [[ $name =~ ^(stage-?)?([0-9]+(-[0-9]+)?)$ ]]; then
    range=$(stages_in "${BASH_REMATCH[2]}")
    for number in $range; do numbers[number]=1; done
  else
    require_exercise "$name" && names+=("$name")
  fi
done
out=${out:-${folder%/}/grades.csv}
[[ ! -e $out && ! -L $out ]] || refuse "$out exists already; move it, or give --out FILE"
[[ -d $(dirname -- "$out") && -w $(dirname -- "$out") ]] || refuse "cannot write $out"
results=${out%.csv}-results
[[ ! -e $results || -f $results/.grades ]] || refuse "$results exists, and grade did not write it"

students=()
for student in "$(absolute "$folder")"/*/; do
  [[ $student == */__MACOSX/ || -f $student/.grades ]] || students+=("${student%/}")
done
((${#students[@]})) || refuse "$folder holds no folders; each student needs one"

# Quoted, and with ' before anything that a spreadsheet would run as a formula.
csv_text() {
  local text=$1 quote='"'
  [[ $text != [-=+@$'\t\r\n']* ]] || text="'$text"
  printf '"%s"' "${text//$quote/$quote$quote}"
}

# The shallowest file of this name, in any case: a student may hand in files, answers/ or the whole
# course. The course's own solutions do not count, and nor do links, which might lead to them.
find_answer() {
  local path slashes
  (cd "$1" && find . \( -name __MACOSX -o -path '*/examples/track' -o -path '*/examples/exercises' \) \
    -prune -o -type f -iname "$2" -print0) 2>/dev/null | while IFS= read -r -d '' path; do
    slashes=${path//[^\/]/}
    [[ $path == *$'\n'* ]] || printf '%04d%s\n' "${#slashes}" "${path#./}"
  done | LC_ALL=C sort | LC_ALL=C sed -n '1s/^....//p' || true
}

# With no --only, the track counts if anyone has handed in a part of it.
if ((${#chosen[@]} == 0)); then
  for name in $(exercise_names); do names+=("$name"); done
  for name in "${stages[@]}"; do
    for student in "${students[@]}"; do
      [[ -z $(find_answer "$student" "$name.hpp") ]] || { choose_whole_track && break 2; }
    done
  done
fi

json_text() { printf '"%s"' "$(printf %s "$1" | tr '\000-\037' ' ' | LC_ALL=C sed 's/[\\"]/\\&/g')"; }

# add_row NAME FILE HUNDREDTHS: for the student that is being graded.
add_row() {
  local points
  points=$(printf '%d.%02d' $(($3 / 100)) $(($3 % 100))) && points=${points%.00}
  detail=$(printf %s "${detail:0:300}" | iconv -c -f UTF-8 -t UTF-8 2>/dev/null || true)
  printf '%s,%s,%s,%s,%s,%s,%s\r\n' "$(csv_text "${student##*/}")" "$(csv_text "$1")" "$status" \
    "$points" "$seed" "$(csv_text "$2")" "$(csv_text "$detail")"
  tests+=("$(printf '{"name": %s, "score": %s, "max_score": 1, "status": "%s", "output": %s}' \
    "$(json_text "$1")" "$points" "$([[ $status == passed ]] && echo passed || echo failed)" \
    "$(json_text "$status${detail:+: $detail}")")")
  ((total += $3)) || true
}

grade_exercise() {
  local file status=missing detail="there is no $1.cpp"
  file=$(find_answer "$student" "$1.cpp")
  [[ -z $file ]] || try_answer "$1" "$student/$file" "$seed"
  add_row "$1" "$file" "$([[ $status == passed ]] && echo 100 || echo 0)"
}

# Sets scores[N], in hundredths, with statuses[N] and details[N]. The stage is tried first on the
# student's own earlier stages, as ./run stage does. So that one bug costs once, it is then tried with
# the reference in place of those that fail, and last in place of them all. The best result counts.
grade_stage() {
  local number=$1 base i file files tried=''
  [[ -z ${scores[number]:-} ]] || return 0
  scores[number]=0 statuses[number]=missing details[number]="there is no ${stages[number - 1]}.hpp"
  [[ -n ${handed_in[number]} ]] || return 0
  for base in own working reference; do
    files=()
    for ((i = 1; i <= number; ++i)); do
      file=${handed_in[i]:+$student/${handed_in[i]}}
      if ((i < number)) && has_reference "$i"; then
        [[ $base != working ]] || grade_stage "$i"
        [[ $base == own || ($base == working && ${statuses[i]} == passed) ]] || file=''
        file=${file:-$(reference_for "$i")}
      fi
      [[ -n $file ]] || { details[number]="it is built on ${stages[i - 1]}.hpp, which is missing" && return; }
      files+=("$file")
    done
    [[ $tried != *"<${files[*]}>"* ]] || continue
    tried+="<${files[*]}>"
    try_stage "$seed" '' "${files[@]}"
    local score=$((100 * passed_checks / all_checks))
    [[ $base != own ]] || own_scores[number]=$score own_statuses[number]=$status own_details[number]=$detail
    if [[ $base == own ]] || ((score > scores[number])); then
      scores[number]=$score statuses[number]=$status details[number]=$detail
    fi
    [[ $status != passed ]] || break
  done
}

# The mean of the first tries, as far as the student's stages go without a gap.
grade_whole_stack() {
  local number sum=0 status=passed detail='' file=''
  for number in "${!numbers[@]}"; do
    if [[ $status == passed ]]; then
      status=${own_statuses[number]:-missing} detail=${own_details[number]-${details[number]}}
    fi
    [[ -n ${own_scores[number]:-} ]] || break
    sum=$((sum + own_scores[number])) file=${handed_in[number]}
  done
  add_row 'whole stack' "$file" $((sum / ${#numbers[@]}))
}

grade_track() {
  local number handed_in=() scores=() statuses=() details=() own_scores=() own_statuses=() own_details=()
  ((${#numbers[@]})) || return 0
  for number in $(seq ${#stages[@]}); do
    handed_in[number]=$(find_answer "$student" "${stages[number - 1]}.hpp")
  done
  for number in "${!numbers[@]}"; do
    grade_stage "$number"
    status=${statuses[number]} detail=${details[number]}
    add_row "stage$number" "${handed_in[number]}" "${scores[number]}"
  done
  ((${#numbers[@]} == 1)) || grade_whole_stack
}

grade_student() {
  local student=$1 name tests=() total=0
  {
    for name in "${names[@]}"; do grade_exercise "$name"; done
    grade_track
  } >"$2"
  mkdir -p "$results/${student##*/}"
  (IFS=, && printf '{"tests": [%s]}\n' "${tests[*]}") >"$results/${student##*/}/results.json"
  name=$(printf '%2d.%02d' $((total / 100)) $((total % 100)))
  printf '%s of %d  %s\n' "${name%.00}" "${#tests[@]}" "${student##*/}"
}

if $wants_sandbox; then
  command -v bwrap >/dev/null || "$root/run" install-only bubblewrap || true
  start_confining "$root" "$build" "$scratch" "$(absolute "$folder")" ||
    refuse "grade needs bubblewrap's sandbox, which does not work here; see docs/teaching.md#the-sandbox"
else
  say "this compiles and runs the students' code unconfined: it can do whatever your account can"
fi
((${#names[@]} == 0)) || prepare_tools
((${#numbers[@]} == 0)) || prepare_checker "$(printf '%s\n' "${!numbers[@]}" | tail -n 1)"
mkdir -p "$results" && : >"$results/.grades"
cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) started=()
# Starts a command once a core is free.
start() {
  if ((${#started[@]} == cores)); then
    wait "${started[0]}"
    started=("${started[@]:1}")
  fi
  "$@" &
  started+=($!)
}
finish() {
  for job in "${started[@]}"; do wait "$job"; done
  started=()
}

# The checks are compiled first, or every core would compile the same ones for its own student.
for name in "${names[@]}"; do start checks_library "$name" "$(mktemp -d "$scratch/XXXXXX")" >/dev/null; done
finish
for i in "${!students[@]}"; do start grade_student "${students[i]}" "$scratch/rows.$i"; done
finish
(
  set -o noclobber
  exec >"$out"
  printf 'student,exercise,status,points,seed,file,detail\r\n'
  for i in "${!students[@]}"; do cat "$scratch/rows.$i"; done
)
echo "wrote $out, and a results.json for each student in $results"
