cmake_minimum_required(VERSION 3.22)
project(clearhead VERSION 0.1.0 LANGUAGES CXX)

option(CLEARHEAD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(CLEARHEAD_ONEDNN "Multiply matrices with oneDNN, where it is installed" ON)
option(CLEARHEAD_MPI "Spread training over MPI, where it is installed" ON)
option(CLEARHEAD_ONLY_AVX2 "Build the CPU kernels once, for processors with AVX2" OFF)
option(CLEARHEAD_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2)  # in someone else's project too, or the kernels would be uselessly slow
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
find_program(CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# -O3 takes longer to compile and gains nothing: the inner loops are vectorised by hand.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)

# Ahead of any that a parent project has, which may hold an nn/module.hpp of its own.
include_directories(BEFORE ${PROJECT_SOURCE_DIR})

add_library(clearhead_warnings INTERFACE)
target_compile_options(clearhead_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wswitch-enum;$<$<BOOL:${CLEARHEAD_WERROR}>:-Werror>>")

add_library(clearhead STATIC)
add_library(clearhead::clearhead ALIAS clearhead)
target_compile_features(clearhead PUBLIC cxx_std_20)
target_link_libraries(clearhead
  PUBLIC fmt::fmt
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<BUILD_INTERFACE:clearhead_warnings>)

# In a unity build the folders of one call are one translation unit, which more than halves the time.
set_target_properties(clearhead PROPERTIES UNITY_BUILD_MODE GROUP)
function(clearhead_add_folders)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    string(MAKE_C_IDENTIFIER ${ARGV0} group)
    target_sources(clearhead PRIVATE ${sources})
    set_source_files_properties(${sources} TARGET_DIRECTORY clearhead PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

clearhead_add_folders(tensor)
clearhead_add_folders(autograd autograd/ops)
clearhead_add_folders(nn nn/ops nn/attention nn/experts nn/optim nn/remedies)
add_subdirectory(tensor/cpu)
add_subdirectory(lab)
add_subdirectory(cuda)
include(cmake/headers.cmake)
include(cmake/install.cmake)

if(CLEARHEAD_TESTS)
  # All of the library, ahead of a program's own objects. Tests are not optimised, and the linker
  # would otherwise give the library their slow copies of the templates that both use.
  add_library(clearhead_whole INTERFACE)
  target_link_libraries(clearhead_whole INTERFACE clearhead)
  if(APPLE)
    target_link_options(clearhead_whole INTERFACE -Wl,-force_load,$<TARGET_FILE:clearhead>)
  else()
    target_link_options(clearhead_whole INTERFACE
      -Wl,--whole-archive $<TARGET_FILE:clearhead> -Wl,--no-whole-archive)
  endif()
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(docs/figures/source)
  add_subdirectory(tests)
endif()
