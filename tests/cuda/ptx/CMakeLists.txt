# The card's tests, on what nvcc really emits: its PTX is translated to C++, and runs in the emulator.
# It takes minutes, so it is built only for `--target cuda_ptx_check`, which also runs it.
find_package(CUDAToolkit 12 REQUIRED)
find_package(Python3 COMPONENTS Interpreter)

set(ptx ${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx)
add_custom_command(OUTPUT ${ptx}
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CLEARHEAD_CUDA_HOST_COMPILER} -std=c++20 -O2 -arch=compute_80 -lineinfo
    -I${PROJECT_SOURCE_DIR} -MD -MF kernels.d -ptx ${PROJECT_BINARY_DIR}/cuda/kernels.cu -o ${ptx}
  DEPFILE kernels.d VERBATIM)
add_custom_target(clearhead_ptx DEPENDS ${ptx})

set(parts kernels_0.cpp kernels_1.cpp kernels_2.cpp kernels_3.cpp)
add_custom_command(OUTPUT ${parts}
  COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/translate.py ${ptx} . 4
  DEPENDS ${ptx} translate.py instructions.py VERBATIM)
# PTX's integers wrap, and it fuses a product with a sum only where it says so.
set_source_files_properties(${parts} PROPERTIES
  COMPILE_OPTIONS "-O0;-w;-fwrapv;-ffp-contract=off" SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(cuda_ptx_tests EXCLUDE_FROM_ALL ${parts} machine.cpp ../library_test.cpp ../planted_test.cpp)
target_link_libraries(cuda_ptx_tests PRIVATE clearhead_emulator clearhead_cuda_tests clearhead_test_main)
target_link_options(cuda_ptx_tests PRIVATE -pie)
set_target_properties(cuda_ptx_tests PROPERTIES ENABLE_EXPORTS ON)
add_custom_target(cuda_ptx_check COMMAND cuda_ptx_tests USES_TERMINAL)
