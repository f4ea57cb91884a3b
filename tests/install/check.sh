#!/usr/bin/env bash
# Installs a finished build, and packages it, and uses each from outside the checkout.
#
#   tests/install/check.sh [--fetch]     --fetch tries FetchContent too, which builds it all again
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
build=${CLEARHEAD_BUILD:-$root/build}
compiler=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")
scratch=$(mktemp -d "${TMPDIR:-/tmp}/clearhead install XXXXXX")
trap 'rm -rf "$scratch"' EXIT
cp -R "$here" "$scratch/project"
cp "$root/tests/compatibility/release_1.cpp" "$scratch/project"
cd "$scratch"

build_outside() {
  cmake -S project -B "$1" -G Ninja "-DCMAKE_CXX_COMPILER=$compiler" "${@:2}" >/dev/null
  cmake --build "$1" --parallel "$(nproc)" >build.log || { cat build.log && exit 1; }
  "$1/outside"
  "$1/release_1"
}

try_demo() { "$1" demo --steps 5 --out "$(mktemp -d demoXXXXXX)" 2>&1 | grep report.html; }

cmake --install "$build" --prefix "$scratch/installed" >/dev/null
cpack --config "$build/CPackConfig.cmake" -G TGZ -B packages >/dev/null
mkdir unpacked
tar -xf packages/*.tar.gz -C unpacked --strip-components 1
for prefix in installed unpacked; do
  if grep -rlF "$root" "$prefix/include" "$prefix"/lib*/cmake; then
    echo "those files refer to the checkout" && exit 1
  fi
  build_outside "against $prefix" "-DCMAKE_PREFIX_PATH=$scratch/$prefix"
  try_demo "$prefix/bin/clearhead"
done

if [[ ${1:-} == --fetch ]]; then
  build_outside fetched "-DFROM=file://$root"
  rm -rf fetched/_deps/clearhead-src
  try_demo fetched/_deps/clearhead-build/clearhead
fi
