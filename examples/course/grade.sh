#!/usr/bin/env bash
# ./run grade DIR --seed N    grades each folder in DIR, and writes DIR/grades.csv, and a results.json for each
#   --only NAME,NAME          these exercises or stages alone, such as roll,stage3; `track` is every stage
#   --out FILE                another place for the CSV; it is never overwritten
#   --timeout SECONDS         how long an answer may run; 10 by default
# The students' code runs unconfined, with all of your rights.
# shellcheck source=examples/course/stages.sh
source "$(dirname "${BASH_SOURCE[0]}")/stages.sh"

folder='' seed='' out='' chosen=()
while (($#)); do
  case $1 in
    --help) sed -n '2,6s/^# //p' "${BASH_SOURCE[0]}" && exit ;;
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
for name in "${chosen[@]}"; do
  if [[ $name == track ]]; then
    for i in "${!stages[@]}"; do numbers[i + 1]=1; done
  elif [[ $name =~ ^(stage-?)?([0-9]+)$ ]]; then
    name=${BASH_REMATCH[2]} && require_stage "$name" && numbers[10#$name]=1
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
for student in "$(realpath "$folder")"/*/; do
  [[ $student == */__MACOSX/ || -f $student/.grades ]] || students+=("${student%/}")
done
((${#students[@]})) || refuse "$folder holds no folders; each student needs one"

# Quoted, and with ' before anything that a spreadsheet would run as a formula.
csv_text() {
  local text=$1
  [[ $text != [-=+@$'\t\r\n']* ]] || text="'$text"
  printf '"%s"' "${text//\"/\"\"}"
}

# The shallowest file of this name, in any case: a student may hand in files, answers/ or the whole course.
find_answer() {
  find -H "$1" -mindepth 1 -name __MACOSX -prune -o -xtype f -iname "$2" -printf '%d %P\0' \
    2>/dev/null | LC_ALL=C sort -zn | sed -zn '1s/^[0-9]* //p' | tr -d '\0' || true
}

# With no --only, the track counts if anyone has handed in a part of it.
if ((${#chosen[@]} == 0)); then
  mapfile -t names < <(exercise_names)
  for i in "${!stages[@]}"; do
    [[ -n $(find_answer "$folder" "${stages[i]}.hpp") ]] || continue
    for j in "${!stages[@]}"; do numbers[j + 1]=1; done
  done
fi

json_text() { printf '"%s"' "$(printf %s "$1" | tr '\000-\037' ' ' | sed 's/[\\"]/\\&/g')"; }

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

# grade_stages NAME FIRST_OWN "STAGE…" [PART WHOLE]: the student's files from FIRST_OWN on, and the
# reference's before that. They earn PART / WHOLE of a point at most.
grade_stages() {
  local last=${3##* } files=() file='' i status=missing detail passed_checks=0 all_checks=1
  for ((i = 1; i <= last; ++i)); do
    if ((i < $2)) && has_track_solution; then
      files+=("$track/solution/${stages[i - 1]}.hpp")
    else
      file=$(find_answer "$student" "${stages[i - 1]}.hpp") detail="there is no ${stages[i - 1]}.hpp"
      [[ -n $file ]] || break
      files+=("$student/$file")
    fi
  done
  ((${#files[@]} < last)) || try_stages "$seed" '' "$3" "${files[@]}"
  add_row "$1" "$file" $((100 * passed_checks * ${4:-1} / (all_checks * ${5:-1})))
}

# Each stage stands on the reference's earlier ones, so that one bug costs once. Then all are the
# student's own, as far as they go without a gap.
grade_track() {
  local number own=()
  for number in "${!numbers[@]}"; do grade_stages "stage$number" "$number" "$number"; done
  local all=("${!numbers[@]}")
  ((${#all[@]} > 1)) || return 0
  for ((number = 1; number <= all[-1]; ++number)); do
    [[ -n $(find_answer "$student" "${stages[number - 1]}.hpp") ]] || break
    [[ -z ${numbers[number]:-} ]] || own+=("$number")
  done
  ((${#own[@]})) || own=("${all[@]}")
  grade_stages 'whole stack' 1 "${own[*]}" "${#own[@]}" "${#all[@]}"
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

say "this compiles and runs the students' code unconfined: it can do whatever your account can"
((${#names[@]} == 0)) || prepare_tools
((${#numbers[@]} == 0)) || build_target check_stage
mkdir -p "$results" && : >"$results/.grades"
# As many students at a time as there are cores.
cores=$(nproc) graders=()
for i in "${!students[@]}"; do
  if ((${#graders[@]} == cores)); then
    wait "${graders[0]}"
    graders=("${graders[@]:1}")
  fi
  grade_student "${students[i]}" "$scratch/rows.$i" &
  graders+=($!)
done
for grader in "${graders[@]}"; do wait "$grader"; done
(
  set -o noclobber
  exec >"$out"
  printf 'student,exercise,status,points,seed,file,detail\r\n'
  for i in "${!students[@]}"; do cat "$scratch/rows.$i"; done
)
echo "wrote $out, and a results.json for each student in $results"
