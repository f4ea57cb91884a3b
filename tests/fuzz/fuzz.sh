#!/usr/bin/env bash
# Runs libFuzzer on the readers of other people's files, under ASan and UBSan.
#
#   tests/fuzz/fuzz.sh [SECONDS [READER…]]     600 seconds each of safetensors, config and tokenizer
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:-600}
readers=("${@:2}")
((${#readers[@]})) || readers=(safetensors config tokenizer)

./run install clang libclang-rt-dev libomp-dev jq
cmake --preset fuzz >/dev/null
cmake --build build-fuzz --target "${readers[@]/#/fuzz_}"

# Short files mutate to better effect, so the seeds are cut down from the fixtures.
seed() {
  local model kind
  for model in tests/fixtures/models/*; do
    kind=${model##*/}
    case $1 in
      safetensors) cp "$model"/model*.safetensors "$2" ;;
      config) jq -c . "$model/config.json" >"$2/$kind" ;;
      tokenizer) jq -c '.model.merges = ["a a"] | .model.vocab = {a: 3, aa: 4, "Ġ": 5}' \
        "$model/tokenizer.json" >"$2/$kind" ;;
    esac
  done
  for model in tests/fixtures/families/*; do
    [[ $1 != config ]] || jq -c . "$model/config.json" >"$2/${model##*/}"
  done
  [[ $1 != tokenizer ]] ||
    jq -c '.cases[].file | .model += {type: "BPE", merges: ["a a"], unk_token: "<unk>",
      vocab: {"<unk>": 0, "<s>": 1, "</s>": 2, a: 3, aa: 4, "▁": 5, "<0x20>": 6}}' \
      tests/fixtures/tokenizer_cases.json | split -l 1 - "$2/characters-"
  [[ $1 != safetensors ]] ||
    printf '\x68\0\0\0\0\0\0\0%-104s12345678' \
      '{"__metadata__":{"a":"b"},"x":{"dtype":"F16","shape":[2,2],"data_offsets":[0,8]}}' >"$2/least"
}

for reader in "${readers[@]}"; do
  corpus=build-fuzz/corpus/$reader
  mkdir -p "$corpus"
  seed "$reader" "$corpus"
  OMP_NUM_THREADS=1 "build-fuzz/tests/fuzz/fuzz_$reader" "$corpus" -max_total_time="$seconds" \
    -timeout=10 -artifact_prefix=build-fuzz/ -print_final_stats=1
done
