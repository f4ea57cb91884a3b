name: CI
on:
  push:
  pull_request:
  schedule:
    - cron: "0 3 * * 1"
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    # The formatter and the linters are those of this release.
    container: debian:12
    # Room for a full run with an empty cache, which a change to every file comes close to.
    timeout-minutes: 60
    env:
      CCACHE_DIR: /tmp/ccache
      CLEARHEAD_BASE: ${{ github.event.before }}
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: git config --global --add safe.directory "$PWD"
      - run: bash .ci/run ${{ github.event_name == 'schedule' && '--full' || '' }}
