#!/usr/bin/env bash
# bench/gpu.sh, on the emulated card, with a toy model.
#
#   script_test.sh EMULATED_COMMAND
set -euo pipefail
script=$(dirname "$0")/../../bench/gpu.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export OUT=$scratch/out PYTHON=false OMP_NUM_THREADS=1

# The command with few steps and a toy for a model, whose gradients are wrong in f32.
cat >"$scratch/command" <<'COMMAND'
#!/usr/bin/env bash
flags=$(sed -E 's/--(mlp|vocabulary|batch|repeats|layers|width|heads|context) [0-9]+//g; s/--preset [a-z]+//' <<<"$*")
wrong=''
[[ $flags != *'cuda --dtype f32'* ]] || wrong='s/"grad_norm":/"grad_norm":9/'
# shellcheck disable=SC2086
"$EMULATED" $flags --layers 1 --width 16 --heads 1 --mlp 16 --context 8 --batch 2 --repeats 1 | sed "$wrong"
COMMAND
chmod +x "$scratch/command"

status=0
EMULATED=$1 CLEARHEAD=$scratch/command "$script" start bench || status=$?
[[ $status == 1 ]]
for line in '^ok .*cuBLAS loads' '^time +GPT-2 bf16' '^time +base fp8' '^FAILED +tiny f32: grad_norm is 9' '^NOT RUN .*PyTorch'; do
  grep -qE "$line" "$OUT/summary.txt" || { echo "the summary lacks $line" && exit 1; }
done
[[ $(grep -c '^time' "$OUT/summary.txt") == 5 ]]
[[ $(grep -c '"op":"flash dq"' "$OUT/kernels.jsonl") == 5 ]]
