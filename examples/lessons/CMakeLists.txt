# A lesson's time goes in the library, so it is not optimised, and with the precompiled header an
# edited one is running again in a few seconds.
add_library(lesson_support STATIC lesson.cpp)
target_link_libraries(lesson_support PUBLIC clearhead_core_first clearhead_warnings)
target_compile_options(lesson_support PRIVATE -O0)
target_precompile_headers(lesson_support PRIVATE lesson.hpp)

file(GLOB lessons CONFIGURE_DEPENDS [0-9]*.cpp)
foreach(source IN LISTS lessons)
  cmake_path(GET source STEM name)
  clearhead_library_for(${source} library)
  if(NOT TARGET ${library})
    continue()
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE lesson_support ${library})
  # The precompiled header serves only code that is compiled as it was: with -fPIC, not -fPIE.
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF POSITION_INDEPENDENT_CODE OFF)
  if(name MATCHES "_speed$")
    # Vectors only where the lesson asks for them, and a · b + c as one instruction.
    target_compile_options(${name} PRIVATE
      -fPIC -O2 -fno-tree-vectorize -fno-tree-slp-vectorize -ffp-contract=fast)
  else()
    target_compile_options(${name} PRIVATE -fPIC -O0)
    target_precompile_headers(${name} REUSE_FROM lesson_support)
  endif()
endforeach()
