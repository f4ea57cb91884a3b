# Decides whether CUDA can be built, with which host compiler, and for which GPUs.

# Each nvcc accepts only some versions of GCC and Clang, so each candidate is tried on a small
# kernel. Sets CLEARHEAD_CUDA_HOST_COMPILER, or else `problem`.
function(clearhead_find_host_compiler)
  set(candidates ${CMAKE_CUDA_HOST_COMPILER} $ENV{CUDAHOSTCXX})
  if(NOT candidates)
    set(candidates ${CMAKE_CXX_COMPILER} g++ /usr/bin/g++ g++-14 g++-13 g++-12 g++-11)
  endif()
  set(trial ${CMAKE_CURRENT_BINARY_DIR}/trial.cu)
  file(WRITE ${trial} "#include <cuda_bf16.h>\n#include <cmath>\n#include <type_traits>\n"
    "__global__ void trial(__nv_bfloat16* x) { *x = expf(*x); }\n")
  set(first_error "")
  foreach(candidate IN LISTS candidates)
    unset(compiler)
    find_program(compiler ${candidate} NO_CACHE)
    if(NOT compiler)
      continue()
    endif()
    execute_process(
      COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${compiler} -std=c++20 -c ${trial} -o ${trial}.o
      RESULT_VARIABLE status OUTPUT_VARIABLE said ERROR_VARIABLE said)
    if(status EQUAL 0)
      set(CLEARHEAD_CUDA_HOST_COMPILER ${compiler} CACHE FILEPATH "The compiler that nvcc uses" FORCE)
      return()
    elseif(NOT first_error)
      if(said MATCHES "[^\n]*(error|fatal)[^\n]*")
        set(said "${CMAKE_MATCH_0}")
      endif()
      set(first_error " With ${compiler}, it said: ${said}")
    endif()
  endforeach()
  string(CONCAT problem "nvcc ${CUDAToolkit_VERSION} accepts none of the host compilers that were "
    "tried. Set CUDAHOSTCXX to one that it supports, and configure with -DCLEARHEAD_CUDA=ON."
    "${first_error}")
  set(problem "${problem}" PARENT_SCOPE)
endfunction()

# sm_100 and sm_120 would add half as much again to the kernels' build, so `auto` adds each only
# if this machine has such a GPU. Machine code also runs on GPUs with a higher minor version.
function(clearhead_choose_architectures result)
  set(chosen ${CLEARHEAD_CUDA_ARCHITECTURES})
  if(chosen MATCHES "^(auto|all)$")
    execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE supported)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
      OUTPUT_VARIABLE present ERROR_QUIET TIMEOUT 20)
    set(chosen 75 80 90)
    foreach(major 10 12)
      if(supported MATCHES "sm_${major}0" AND
         (CLEARHEAD_CUDA_ARCHITECTURES STREQUAL "all" OR present MATCHES "(^|\n)${major}\\."))
        list(APPEND chosen ${major}0)
      endif()
    endforeach()
  endif()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

set(problem "")
if(CLEARHEAD_CUDA OR NOT DEFINED CLEARHEAD_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND AND NOT CLEARHEAD_CUDA_HOST_COMPILER)
    clearhead_find_host_compiler()
  endif()
endif()
set(cuda_works ${CUDAToolkit_FOUND})
if(problem AND CLEARHEAD_CUDA)
  message(FATAL_ERROR "${problem}")
elseif(problem)
  message(STATUS "Building without CUDA: ${problem}")
  set(cuda_works OFF)
endif()
option(CLEARHEAD_CUDA "Build the CUDA back end" ${cuda_works})
set(CLEARHEAD_CUDA_ARCHITECTURES auto CACHE STRING
  "The GPUs to build for: auto, all, native, or a list such as 75;80;90")
