# Everything that ./run needs, for macOS or a machine without root:
#
#   conda env create --file environment.yml && conda activate clearhead && ./run demo
name: clearhead
channels:
  - conda-forge
  - nodefaults
dependencies:
  - bash
  - ccache
  - cli11
  - cmake
  - coreutils
  - curl
  - cxx-compiler
  - doctest
  - fmt
  - icu
  - libarchive
  - libhwy
  - ninja
  - nlohmann_json
  - onednn
  - tomlplusplus
