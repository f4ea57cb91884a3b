# shellcheck shell=bash
# What the tests of the course's commands share. Each works in a folder with an awkward name.
# shellcheck source=examples/course/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../examples/course/common.sh"

playground=$(mktemp -d "${TMPDIR:-/tmp}/clearhead's \"é\", test XXXXXX")
trap 'rm -rf "$playground"' EXIT
cd "$playground"
export CLEARHEAD_ANSWERS=$playground/answers

fail() { printf 'FAILED: %s\n' "$*" >&2 && exit 1; }

# run STATUS ARGUMENTS…: ./run must exit with that status. What it says goes to the file `said`.
run() {
  local code=0
  "$root/run" "${@:2}" >said 2>&1 || code=$?
  ((code == $1)) || fail "./run ${*:2} gave $code, not $1: $(cat said)"
}

has() { grep -aqF -- "$2" "$1" || fail "$1 lacks '$2': $(cat "$1")"; }
lacks() { ! grep -raF -- "$2" "$1" || fail "$1 has '$2'"; }

# Some containers allow no sandbox. The tests then check all but what the sandbox prevents.
has_sandbox() { bwrap --unshare-all --ro-bind / / --proc /proc true 2>/dev/null; }
grade() { if has_sandbox; then run 0 grade "$@"; else run 0 grade "$@" --unconfined; fi; }
