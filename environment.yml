# Everything that ./run needs, for macOS or a machine without root:
#
#   conda env create --file environment.yml && conda activate clearhead && ./run demo
name: clearhead
channels:
  - conda-forge
  - nodefaults
dependencies:
  - bash
  - bzip2
  - ccache
  - cli11
  - cmake
  - coreutils
  - curl
  - cxx-compiler
  - doctest
  - fmt
  - icu
  - libexif
  - libhwy
  - libjpeg-turbo
  - liblzma-devel
  - libpng
  - ninja
  - nlohmann_json
  - onednn
  - oniguruma
  - tomlplusplus
  - zlib
  - zstd
