# check.sh adds this to the project, to build the core's main tests without the lab, and to optimise
# only the kernels.
function(clearhead_add_platform_targets)
  target_compile_options(clearhead_cpu PRIVATE ${KERNEL_FLAGS})
  set(tests tensor/tensor tensor/edges tensor/safetensors autograd/engine nn/optim nn/oracle
    lab/op_table)
  list(TRANSFORM tests REPLACE ".+" "tests/\\0_test.cpp")
  add_executable(core_tests EXCLUDE_FROM_ALL
    ${tests} lab/checks/op_checks.cpp lab/checks/op_table.cpp tests/main.cpp)
  target_link_libraries(core_tests PRIVATE clearhead_core nlohmann_json::nlohmann_json)
  target_include_directories(core_tests PRIVATE tests/platforms/include ${DOCTEST_FOLDER})
  target_compile_definitions(core_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
    CLEARHEAD_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
  set_target_properties(core_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  set_source_files_properties(tests/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
cmake_language(DEFER CALL clearhead_add_platform_targets)
