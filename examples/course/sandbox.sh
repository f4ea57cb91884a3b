# shellcheck shell=bash
# Confines a student's code with bubblewrap, both while it is compiled and while it runs. It sees
# the system's programs and libraries, and a folder of its own. It has no network.
# shellcheck source=examples/course/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

compiler=${CXX:-c++} compile_seconds=120
sandbox=() sealing=()

# start_confining FOLDER…: those folders stay hidden, even if they are inside a system folder.
# Fails, with bubblewrap's message, on a system that does not allow a sandbox.
start_confining() {
  local folder hidden compiler_prefix
  compiler_prefix=$(dirname "$(dirname "$(realpath "$(command -v "$compiler")")")")
  sandbox=(env -i "PATH=$PATH" "LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}" LC_ALL=C CCACHE_DISABLE=1
    bwrap --unshare-all --unshare-user --cap-drop ALL --die-with-parent --new-session
    --proc /proc --dev-bind /dev/null /dev/null)
  local masks=()
  for folder in /usr /bin /lib /lib64 /etc/alternatives /etc/ld.so.cache "$compiler_prefix" \
    ${CONDA_PREFIX:+"$CONDA_PREFIX"}; do
    [[ $folder != / ]] || continue
    sandbox+=(--ro-bind-try "$folder" "$folder")
    for hidden in "$@"; do
      [[ $hidden != "$folder"/* ]] || masks+=(--tmpfs "$hidden") sealing+=(--remount-ro "$hidden")
    done
  done
  sandbox+=("${masks[@]}")
  sealing+=(--remount-ro /)
  "${sandbox[@]}" "${sealing[@]}" prlimit --nproc=256 timeout 10 true
}

# The next two set `confined` to the words that go before a command, or to none if there is no
# sandbox. Their arguments are a folder, and then bubblewrap's options for whatever else is needed.

# The compiler may write in the folder.
# shellcheck disable=SC2034  # its callers read `confined`
for_compiling() {
  confined=()
  ((${#sandbox[@]} == 0)) || confined=("${sandbox[@]}" --bind "$1" "$1" --chdir "$1" "${@:2}"
    --setenv TMPDIR "$1" "${sealing[@]}" timeout "$compile_seconds")
}

# A program may write only to the file `answer`.
# shellcheck disable=SC2034
for_running() {
  confined=()
  ((${#sandbox[@]} == 0)) || confined=("${sandbox[@]}" --ro-bind "$1" "$1" --chdir "$1" "${@:2}"
    --bind "$1/answer" "$1/answer" "${sealing[@]}" prlimit --nproc=256)
}
