add_executable(course_tests docs_test.cpp hints_test.cpp markdown.cpp)
target_link_libraries(course_tests PRIVATE clearhead course_checker clearhead_test_main)
target_compile_options(course_tests PRIVATE -O0)
target_compile_definitions(course_tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  CLEARHEAD_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures"
  CLEARHEAD_EMULATOR="${emulator}"
  CLEARHEAD_ROOT="${PROJECT_SOURCE_DIR}"
  CLEARHEAD_LESSONS="${PROJECT_BINARY_DIR}/examples/lessons")

function(clearhead_add_course_test name)
  add_test(NAME course/${name} COMMAND course_tests ${ARGN})
  set_tests_properties(course/${name} PROPERTIES FAIL_REGULAR_EXPRESSION "assertions: +0 ")
endfunction()

clearhead_add_course_test(hints --source-file=*/hints_test.cpp)
clearhead_add_course_test(docs --source-file=*/docs_test.cpp --test-suite-exclude=lessons)

file(GLOB lessons CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/lessons/[0-9]*.cpp)
foreach(source IN LISTS lessons)
  cmake_path(GET source STEM name)
  add_dependencies(course_tests ${name})
  clearhead_add_course_test(${name} --test-suite=lessons --subcase=${name})
  if(name MATCHES "^(10|11|12|15)_")  # these train or time something
    set_tests_properties(course/${name} PROPERTIES LABELS slow ENVIRONMENT OMP_NUM_THREADS=1)
  endif()
endforeach()

# These run the compiler many times. `ctest -L course` selects them.
foreach(script exercises commands track)
  add_test(NAME course/${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.sh)
  set_tests_properties(course/${script} PROPERTIES LABELS "course;slow"
    ENVIRONMENT "CLEARHEAD_BUILD=${PROJECT_BINARY_DIR};CLEARHEAD_BUILT=1")
endforeach()
