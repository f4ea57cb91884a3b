# What the checkers of the exercises and of the track share. It uses only the standard library.
add_library(course_checker STATIC array.cpp hints.cpp process.cpp student.cpp)
target_link_libraries(course_checker PUBLIC clearhead_warnings)
target_compile_features(course_checker PUBLIC cxx_std_20)
target_compile_options(course_checker PRIVATE -O1)

if(WIN32)  # the exercises need a shared library to call into the program that loads it
  return()
endif()

# An answer is compiled into a small shared library, which check_answer loads. The checker holds all
# of the core, so that trying an answer links nothing large.
add_executable(check_answer check_answer.cpp)
target_link_libraries(check_answer PRIVATE clearhead_core_first course_checker ${CMAKE_DL_LIBS})
target_compile_options(check_answer PRIVATE -O0)
set_target_properties(check_answer PROPERTIES ENABLE_EXPORTS ON)

# The command that compiles an answer, a word to a line, for answers.sh.
separate_arguments(user_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
if(CMAKE_OSX_SYSROOT)
  list(APPEND user_flags -isysroot ${CMAKE_OSX_SYSROOT})
endif()
set(fmt_folders ${clearhead_fmt_folders})
list(REMOVE_ITEM fmt_folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM fmt_folders PREPEND -isystem)
set(compile ${CMAKE_CXX_COMPILER} ${user_flags} -std=c++20 -O0 -fPIC -Wall -Werror=return-type
  -I${PROJECT_BINARY_DIR}/include -I${PROJECT_SOURCE_DIR} ${fmt_folders} ${clearhead_fmt_flags})
set(prelude ${CMAKE_CURRENT_BINARY_DIR}/prelude.hpp)
string(JOIN "\n" words ${compile} -include ${prelude})
file(GENERATE OUTPUT compile_command.txt CONTENT "${words}\n")

# GCC and Clang both take prelude.hpp.gch in place of prelude.hpp.
file(CONFIGURE OUTPUT ${prelude} CONTENT "#include \"examples/course/checks.hpp\"\n")
add_custom_command(OUTPUT ${prelude}.gch
  COMMAND ${compile} -x c++-header ${prelude} -o ${prelude}.gch -MD -MF ${prelude}.d
  DEPFILE ${prelude}.d COMMENT "Precompiling the exercises' header" VERBATIM)
add_custom_target(exercise_tools ALL DEPENDS ${prelude}.gch)
add_dependencies(exercise_tools check_answer)

if(NOT CLEARHEAD_LAB)
  return()
endif()

# Every lesson and solution as one translation unit, which a linter reads in a tenth of the time.
file(GLOB programs CONFIGURE_DEPENDS ../lessons/[0-9]*.cpp ../exercises/*.cpp)
set(whole "#include <chrono>\n#include <set>\n#include <valarray>\n#include \"examples/course/checks.hpp\"\n")
string(APPEND whole "#include \"examples/lessons/lesson.cpp\"  // NOLINT\n#include \"examples/lessons/training.hpp\"\n#define SOLUTION\n")
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  cmake_path(NORMAL_PATH program)
  string(MAKE_C_IDENTIFIER "course_${name}" name)
  string(APPEND whole "namespace ${name} {\n#include \"${program}\"  // NOLINT\n}\n")
endforeach()
file(CONFIGURE OUTPUT whole_course.cpp CONTENT "${whole}" @ONLY)
add_library(whole_course OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/whole_course.cpp)
target_link_libraries(whole_course PRIVATE clearhead clearhead_warnings)
target_compile_options(whole_course PRIVATE -O0)
set_target_properties(whole_course PROPERTIES UNITY_BUILD OFF)
