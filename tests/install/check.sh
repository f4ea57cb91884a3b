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
cp "$root/examples/my_task.cpp" "$scratch/project"
cd "$scratch"

build_outside() {
  cmake -S project -B "$1" -G Ninja "-DCMAKE_CXX_COMPILER=$compiler" "${@:2}" >/dev/null
  cmake --build "$1" --parallel "$(nproc)" >build.log || { cat build.log && exit 1; }
  "$1/of_the_core"
}

try_lab() {
  "$1/outside"
  "$1/my_task" train --task my_task --steps 2 --out "$1/run" 2>&1 | grep accuracy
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
  try_demo "$prefix/bin/clearhead"
done
diff -r installed/include unpacked/include
build_outside "against the package" "-DCMAKE_PREFIX_PATH=$scratch/unpacked"
try_lab "against the package"

# The core alone, where CMake may find none of the lab's libraries. It is not optimised, to save time.
hidden=()
for package in CLI11 ICU ZLIB BZip2 LibLZMA MPI OpenMP; do hidden+=("-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON"); done
cmake -S "$root" -B core -G Ninja "-DCMAKE_CXX_COMPILER=$compiler" -DCMAKE_BUILD_TYPE=None --no-warn-unused-cli \
  -DCLEARHEAD_{LAB,TESTS,OPENMP,ONEDNN,CUDA}=OFF -DCMAKE_CXX_FLAGS=-DHWY_COMPILE_ONLY_STATIC "${hidden[@]}" >/dev/null
cmake --build core --parallel "$(nproc)" >build.log || { cat build.log && exit 1; }
cmake --install core --prefix "$scratch/only the core" >/dev/null
[[ ! -e "only the core/include/clearhead/lab" ]]
build_outside "against the core" "-DCMAKE_PREFIX_PATH=$scratch/only the core" --no-warn-unused-cli "${hidden[@]}"

if [[ ${1:-} == --fetch ]]; then
  build_outside fetched "-DFROM=file://$root"
  try_lab fetched
  rm -rf fetched/_deps/clearhead-src
  try_demo fetched/_deps/clearhead-build/clearhead
fi
