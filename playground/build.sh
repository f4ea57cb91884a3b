#!/usr/bin/env bash
# ./run playground [--no-serve]    builds the playground into build/playground, and serves it on localhost
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${CLEARHEAD_BUILD:-$root/build}
mkdir -p "$build"
build=$(cd "$build" && pwd)
out=$build/playground objects=$build/playground-objects installed=$build/emscripten
version=4.0.9

say() { echo "run: $*" >&2; }
refuse() { say "$@" && exit 2; }
quietly() { "$@" >"$build/playground.log" 2>&1 || { cat "$build/playground.log" >&2 && return 1; }; }

[[ ${1:-} != --help ]] || { sed -n '2s/^# //p' "${BASH_SOURCE[0]}" && exit; }
[[ $# == 0 || $* == --no-serve ]] || refuse "playground takes no option but --no-serve"

# Debian 12 and Ubuntu 24.04 have Emscripten 3.1, whose C++ library lacks parts of C++20.
is_recent() { [[ $("$1/em++" -dumpversion 2>/dev/null) =~ ^([0-9]+) ]] && ((BASH_REMATCH[1] >= 4)); }

# Prints the folder that holds em++ and emcmake.
find_or_install_emscripten() {
  local folder installer
  for folder in "$installed/bin" "${EMSDK:-/nonexistent}/upstream/emscripten" \
    "$(dirname "$(command -v em++ || echo /nonexistent/em++)")"; do
    if PATH=$folder:$PATH is_recent "$folder"; then echo "$folder" && return; fi
  done
  for installer in micromamba mamba conda; do
    command -v "$installer" >/dev/null || continue
    say "installing Emscripten $version into $installed, with $installer"
    quietly "$installer" create --yes --prefix "$installed" --override-channels \
      --channel conda-forge "emscripten=$version" || break
    echo "$installed/bin" && return
  done
  refuse "the playground needs Emscripten 4 or later. Install it with emsdk or Homebrew and put em++" \
    "on the PATH, or install conda or micromamba, with which this command installs it. See docs/playground.md."
}

emscripten=$(find_or_install_emscripten)
command -v ccache >/dev/null && export CMAKE_CXX_COMPILER_LAUNCHER=ccache

if [[ ! -f $objects/build.ninja ]]; then
  say "building in $objects; the first time takes about a minute"
  PATH=$emscripten:$PATH quietly emcmake cmake -S "$root/playground" -B "$objects" -G Ninja \
    "-DCMAKE_PREFIX_PATH=${CONDA_PREFIX:-}"
fi
PATH=$emscripten:$PATH quietly cmake --build "$objects" \
  --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}"

rm -rf "$out"
mkdir "$out"
cp "$root"/playground/page/*.{html,css,js} "$objects"/clearhead.{js,wasm} "$out"
say "the playground is in $out"
[[ $# == 0 ]] || exit 0

say "building the manual, for the page's links to the lessons"
quietly "$root/site/build.sh" || say "the playground works without the manual, but those links will not"
exec python3 "$root/playground/serve.py" "$out" "$build/site"
