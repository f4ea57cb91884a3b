#!/usr/bin/env bash
# Checks the CUDA back end on a real card, and times it beside PyTorch, in under nine minutes.
#
#   bench/gpu.sh [start] [check] [train] [bench] [sanitize]      with no arguments, all five
#   bench/gpu.sh bundle [FILE]     packs all that for a machine with only a driver and the Toolkit
#   bench/gpu.sh budget            counts launches, bytes and registers, with no card
#
# The environment may name the programs: CLEARHEAD, CARD_TESTS, COMPUTE_SANITIZER, PYTHON and PEER.
# OUT is the folder for the results.
# Exits with 1 if anything failed, or else with 3 if something could not be run.
set -uo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
clearhead=${CLEARHEAD:-$root/build/clearhead}
card_tests=${CARD_TESTS:-$root/build/tests/cuda/cuda_card_tests}
sanitizer=${COMPUTE_SANITIZER:-compute-sanitizer}
python=${PYTHON:-python3}
peer=${PEER:-$root/bench/pytorch_gpt.py}
out=${OUT:-$root/runs/gpu}
failed=0
missing=0

# The seconds that each part may take. What one leaves over, the next may use.
declare -A allowed=([start]=30 [check]=80 [train]=60 [bench]=240 [sanitize]=110)
deadline=0

say() { echo "$*" | tee -a "$out/summary.txt"; }

# Runs a program until the deadline at most, with its errors in the part's log. 124 if it ran out.
limited() {
  ((SECONDS < deadline)) || return 124
  echo "+ $*" >>"$log"
  timeout --kill-after 2 $((deadline - SECONDS)) "$@" 2>>"$log"
}

# judge NAME STATUS: says what went wrong, if anything did.
judge() {
  case $2 in
    0) return ;;
    124 | 137) say "NOT RUN  $1: out of time" && missing=1 ;;
    *) say "FAILED   $1: $(tail -n 1 "$log")" && failed=1 ;;
  esac
  return 1
}

# step NAME COMMAND…
step() {
  "${@:2}" >>"$log"
  judge "$1" $? && say "ok       $1"
}

have() {
  command -v "$1" >/dev/null && return
  say "NOT RUN  there is no $1"
  missing=1
  return 1
}

# number KEY JSON
number() { grep -o "\"$1\": *-\?[0-9][0-9.eE+-]*" <<<"$2" | head -n 1 | cut -d : -f 2 | tr -d ' '; }

# agree KEY SHARE JSON JSON: whether the first's number is within that share of the second's.
agree() {
  local actual expected
  actual=$(number "$1" "$3") expected=$(number "$1" "$4")
  echo "$1 is ${actual:-not a number}, against ${expected:-not a number}" >>"$log"
  [[ -n $actual && -n $expected ]] &&
    awk -v a="$actual" -v e="$expected" -v share="$2" 'BEGIN { exit !((a - e) ^ 2 <= (share * e) ^ 2) }'
}

part_start() {
  local toy=(--layers 1 --width 32 --heads 1 --mlp 32 --context 16 --batch 1 --repeats 1)
  step 'the card opens, and cuBLAS loads' limited "$clearhead" bench --device cuda "${toy[@]}" || exit 1
}

part_check() {
  step 'the op table' limited "$clearhead" gradcheck --device cuda
  if have "$card_tests"; then step "the kernels' tests" limited "$card_tests"; fi
}

trained() {
  limited "$clearhead" train --out "$(mktemp -d -p "$scratch")" --steps 50 --eval-windows 48 --json "$@"
}

# trains_like SHARE JSON FLAG…: leaves its own result in `latest`.
trains_like() { latest=$(trained --device cuda "${@:3}") && agree val_loss "$1" "$latest" "$2"; }

part_train() {
  local cpu form latest
  cpu=$(trained --device cpu)
  judge 'training on the CPU' $? || return
  step "f32 ends at the CPU's loss" trains_like 0.001 "$cpu"
  for form in flash cublas; do
    step "bf16 does, in the $form form" trains_like 0.01 "$cpu" --dtype bf16 --cuda-attention "$form" &&
      step 'and repeats exactly' trains_like 0 "$latest" --dtype bf16 --cuda-attention "$form"
  done
  CLEARHEAD_CUDA_KERNELS=plain step 'bf16 does, with the plain kernels' trains_like 0.01 "$cpu" --dtype bf16
  step 'fp8 does' trains_like 0.02 "$cpu" --dtype fp8
}

say_time() {
  say "$(awk -v name="$1" -v ms="$(number step_ms "$2")" -v tokens="$(number tokens_per_s "$2")" \
    'BEGIN { printf "time     %-44s %10.3f ms %10.0f tokens/s", name, ms, tokens }')"
}

# time_ours NAME DTYPE FLAG…: the third step must be the CPU's, or for a large model the plain kernels'.
time_ours() {
  local name="$1 $2" result expected share=0.05 command=("$clearhead" bench --json "${@:3}")
  local reference=(--device cpu)
  [[ $* != *base* ]] || reference=(--device cuda --dtype bf16)
  [[ $2 != fp8 ]] || share=0.15
  result=$(limited "${command[@]}" --device cuda --dtype "$2" --profile) &&
    expected=$(CLEARHEAD_CUDA_KERNELS=plain limited "${command[@]}" "${reference[@]}" --repeats 1) &&
    agree loss 0.002 "$result" "$expected" && agree grad_norm "$share" "$result" "$expected"
  judge "$name" $? || return
  say_time "$name" "$result"
  echo "{\"name\":\"$name\",${result#\{}" >>"$out/kernels.jsonl"
}

# time_peer NAME FLAG…: it fails by itself if its loss is wrong.
time_peer() {
  local result
  result=$(limited "$python" "$peer" step --device cuda "${@:2}")
  judge "$1" $? && say_time "$1" "$result"
}

part_bench() {
  local row preset dtype batch rows=("tiny bf16 12" "small bf16 8" "base bf16 32" "tiny f32 12" "small f32 8")
  time_ours GPT-2 bf16 --preset base --family gpt2 --mlp 3072 --vocabulary 50257 --batch 32
  for row in "${rows[@]}" "base fp8 32"; do
    read -r preset dtype batch <<<"$row"
    time_ours "$preset" "$dtype" --preset "$preset" --batch "$batch"
  done
  if ! limited "$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
    say "NOT RUN  $python has no PyTorch that can use the card"
    missing=1
    return
  fi
  for row in "${rows[@]}"; do
    read -r preset dtype batch <<<"$row"
    local flags=(--preset "$preset" --dtype "$dtype" --batch "$batch" --graph)
    time_peer "$preset $dtype, PyTorch compiled, one graph" "${flags[@]}" --compile ||
      time_peer "$preset $dtype, PyTorch eager, one graph" "${flags[@]}"
  done
}

# Only our own kernels are watched, and one small step shows first that the sanitizer works here.
part_sanitize() {
  have "$sanitizer" || return
  local tool toy=(--device cuda --dtype bf16 --layers 1 --batch 3 --repeats 1)
  local watched=("$sanitizer" --error-exitcode 1 --target-processes all --kernel-name kns=clearhead --tool)
  step 'memcheck, a step' limited "${watched[@]}" memcheck "$clearhead" bench "${toy[@]}" || return
  for tool in racecheck synccheck; do
    step "$tool, a step" limited "${watched[@]}" "$tool" "$clearhead" bench "${toy[@]}"
  done
  have "$card_tests" || return
  for tool in memcheck racecheck; do
    step "$tool, the kernels' tests" limited "${watched[@]}" "$tool" "$card_tests" --test-suite=tuned,attention,kernels
  done
}

case ${1:-} in
  bundle) exec "$root/bench/gpu_bundle.sh" "${@:2}" ;;
  budget) exec "$root/bench/gpu_budget.py" ;;
esac
(($#)) || set -- start check train bench sanitize
for part in "$@"; do
  [[ -v allowed[$part] ]] || { sed -n '4,6s/^#//p' "$0" >&2 && exit 2; }
done
mkdir -p "$out" && : >"$out/summary.txt" && have "$clearhead" && scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
say "card     $(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null || echo 'nvidia-smi shows none')"
for part in "$@"; do
  log=$out/$part.log
  : >"$log"
  [[ $part != bench ]] || : >"$out/kernels.jsonl"
  ((deadline += allowed[$part]))
  case $part in
    start) part_start ;;
    check) part_check ;;
    train) part_train ;;
    bench) part_bench ;;
    sanitize) CLEARHEAD_CUDA_CACHE=off part_sanitize ;;
  esac
done
say "done in $SECONDS s; the results are in $out"
if ((failed)); then exit 1; elif ((missing)); then exit 3; fi
