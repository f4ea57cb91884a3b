#!/usr/bin/env bash
# ./run handout DIR         copies the library and the course into a new folder, without the solutions
#   --solved 1-4            includes the reference for these stages, so that students can begin after them
#   --classroom OWNER/NAME  your own GitHub repository of the handout, whose grader the workflow will run
# shellcheck source=examples/course/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

folder='' solved='' repository=''
while (($#)); do
  case $1 in
    --help) show_help && exit ;;
    --solved) solved+=" $(stages_in "${2:-}")" || exit; shift ;;
    --classroom)
      [[ ${2:-} =~ ^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$ ]] || refuse "--classroom takes OWNER/NAME, not '${2:-}'"
      repository=$2 && shift
      ;;
    -*) refuse "handout has no option $1; see ./run handout --help" ;;
    *)
      [[ -z $folder ]] || refuse "give one folder, not '$folder' and '$1'"
      folder=$1
      ;;
  esac
  shift
done
[[ -n $folder ]] || refuse "handout needs the name of one new folder"
for number in $solved; do
  has_reference "$number" || refuse "this handout does not include the reference for stage $number"
done
out=$(absolute "$folder")
[[ ! -e $out || (-d $out && -z $(ls -A "$out")) ]] || refuse "$folder exists already; name a new folder"

# What goes in is listed, so that history, answers and grades that lie in the checkout stay out.
parts=()
for part in .ci .clang-format .clang-tidy .gitattributes .gitignore CMakeLists.txt CMakePresets.json LICENSE \
  README.md CHANGELOG.md CONTRIBUTING.md environment.yml pyproject.toml clearhead.hpp core.hpp mkdocs.yml run \
  autograd bench cmake cuda docs examples lab nn playground python site tensor tests; do
  [[ $out/ != "$(absolute "$root/$part")"/* ]] || refuse "the handout cannot go inside $part/"
  [[ ! -e $root/$part ]] || parts+=("$part")
done

draft=$(mktemp -d)
trap 'rm -rf "$draft"' EXIT
tar -C "$root" -cf - --exclude='*~' --exclude='.#*' --exclude='#*#' --exclude='.*.sw?' --exclude=examples/exercises \
  --exclude=examples/track/solution --exclude=tests/course --exclude=tests/nn/by_hand_test.cpp --exclude=examples/attention_by_hand.cpp \
  --exclude='docs/teaching.md*' "${parts[@]}" | tar -C "$draft" -xf -
mkdir "$draft/examples/exercises"
for file in "$exercises"/*.cpp; do
  name=$(basename "$file" .cpp)
  version_of "$name" unsolved >"$draft/examples/exercises/$name.cpp"
done
mkdir -p "$draft/examples/track/stubs" "$draft/.github/workflows"
for name in "${stages[@]}"; do stub_of "$name" >"$draft/examples/track/stubs/$name.hpp"; done
for number in $solved; do
  mkdir -p "$draft/examples/track/solution"
  cp "$(reference_for "$number")" "$draft/examples/track/solution"
done
sed "s|COURSE: ''|COURSE: '$repository'|" "$root/examples/course/classroom.yml" \
  >"$draft/.github/workflows/classroom.yml"
sed -i.old '\|^/answers/$|s|.*|/answers/track/runs*/|' "$draft/.gitignore" && rm "$draft/.gitignore.old"
# The plain backwards are answers too. Each keeps its signature, and its body becomes a refusal.
for file in "$root"/nn/ops/*.cpp; do
  awk '/^Tensors? by_hand::/ { in_head = 1; print "#pragma GCC diagnostic ignored \"-Wunused-parameter\"" }
    in_body && /^}/   { in_body = 0 }
    !in_body          { print }
    in_head && /[{]$/  { in_head = 0; in_body = 1; print "  refuse(\"a handout has no plain backwards\");" }' \
    "$file" >"$draft/nn/ops/$(basename "$file")"
done
sed 's/is_included = true/is_included = false/' "$root/nn/ops.hpp" >"$draft/nn/ops.hpp"
sed '/^<!-- answers -->/,/^<!-- end of answers -->/d' "$root/docs/teaching.md" \
  >"$draft/docs/teaching.md"

mkdir -p "$out"
cp -R "$draft/." "$out"
echo "wrote $folder: the course with $(exercise_names | grep -c '') exercises and ${#stages[@]} stages."
if [[ -n $solved ]]; then echo "It has the reference for these stages: $(xargs <<<"$solved")"; fi
