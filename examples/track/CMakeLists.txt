# The checker links Clearhead. A student's code is compiled by stages.sh, and never does.
file(GLOB sources CONFIGURE_DEPENDS checker/*.cpp)
add_executable(check_stage ${sources})
target_link_libraries(check_stage PRIVATE clearhead_core_first course_checker)
target_compile_options(check_stage PRIVATE -O0)
set_target_properties(check_stage PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/stubs)  # a handout has those in place of the solution
  add_executable(track_solution driver.cpp)
  target_link_libraries(track_solution PRIVATE clearhead_warnings)
  target_compile_features(track_solution PRIVATE cxx_std_20)
  target_compile_options(track_solution PRIVATE
    -O3 -include ${CMAKE_CURRENT_SOURCE_DIR}/solution/12_tiles.hpp)
  target_compile_definitions(track_solution PRIVATE STAGE=12)
  set_target_properties(track_solution PROPERTIES UNITY_BUILD OFF)
endif()
