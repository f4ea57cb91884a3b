#!/usr/bin/env bash
# Installs clearhead_watch with pip, and tests it against real PyTorch and transformers.
#
#   ./run build clearhead_command && tests/python/check.sh
#
# The one optional argument is the clearhead command to test. The environment is kept in
# build/pytorch. With micromamba, PyTorch is conda-forge's CPU build, a download of about 200 MB. Without
# it, pip's build is used, which on Linux brings several gigabytes of CUDA libraries.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=${CLEARHEAD_BUILD:-$root/build}
CLEARHEAD=$(realpath -e "${1:-$build/clearhead}")
environment=$build/pytorch
python=$environment/bin/python

if [[ ! -x $python ]]; then
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$environment" --channel conda-forge \
      python=3.12 pip 'pytorch=2.13=cpu_generic*'
  else
    python3 -m venv "$environment"
  fi
fi
PIP_ROOT_USER_ACTION=ignore "$python" -m pip install --quiet --no-compile "$root" \
  transformers==5.27.1 accelerate==1.16.0 tensorboard==2.22.0

cd "$root/tests/python"
CLEARHEAD=$CLEARHEAD OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1 "$python" -m unittest --buffer
