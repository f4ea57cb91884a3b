# Compiles the core to WebAssembly. build.sh configures this with Emscripten's toolchain.
cmake_minimum_required(VERSION 3.22)
project(clearhead_playground LANGUAGES CXX)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)

# Only the headers of the three libraries are needed. Each is linked into a folder of its own,
# because the rest of the system's headers are not for WebAssembly.
set(libraries ${PROJECT_BINARY_DIR}/libraries)
file(MAKE_DIRECTORY ${libraries})
foreach(header fmt/format.h hwy/highway.h nlohmann/json.hpp)
  cmake_path(GET header PARENT_PATH name)
  find_path(${name}_HEADERS ${header} PATHS /usr/local/include /usr/include /opt/homebrew/include
    NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ${name}_HEADERS)
    message(FATAL_ERROR "There is no ${header}. Install fmt, Highway and nlohmann_json; see docs/install.md.")
  endif()
  file(CREATE_LINK ${${name}_HEADERS}/${name} ${libraries}/${name} SYMBOLIC)
endforeach()

add_executable(clearhead experiment.cpp exports.cpp ${root}/cuda/unavailable.cpp)
set_target_properties(clearhead PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(experiment.cpp exports.cpp ${root}/cuda/unavailable.cpp
  PROPERTIES UNITY_GROUP playground)

function(add_unit name)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${root}/${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "/cpu_backend\\.cpp$")
    target_sources(clearhead PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()
add_unit(autograd tensor autograd autograd/ops)
add_unit(nn nn nn/ops nn/attention nn/experts nn/optim)
add_unit(cpu tensor/cpu)

# The time of a training step is in the kernels, so the rest is compiled to be small.
set(kernels ${root}/tensor/cpu/cpu_backend.cpp)
target_sources(clearhead PRIVATE ${kernels})
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "-O2;-fno-math-errno")
target_compile_features(clearhead PRIVATE cxx_std_20)
target_compile_options(clearhead PRIVATE -Os -msimd128 -fopenmp-simd -Wno-pass-failed)
target_compile_definitions(clearhead PRIVATE NDEBUG FMT_HEADER_ONLY HWY_COMPILE_ONLY_STATIC)
target_include_directories(clearhead PRIVATE ${root})
target_include_directories(clearhead SYSTEM PRIVATE ${libraries})

# conda-forge's Emscripten has a wasm-opt that is too old for -O2. Its C library comes built only
# with assertions, and building the other would take longer than everything else.
target_link_options(clearhead PRIVATE -O1 -sASSERTIONS=1 --no-entry -sEXPORT_ES6 -sENVIRONMENT=worker
  -sFILESYSTEM=0 -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -sEXPORTED_RUNTIME_METHODS=ccall,HEAPF64)
