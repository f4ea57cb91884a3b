add_executable(draw_figures EXCLUDE_FROM_ALL diagrams.cpp plots.cpp vision.cpp main.cpp)
target_link_libraries(draw_figures PRIVATE clearhead_core_first clearhead clearhead_warnings
  nlohmann_json::nlohmann_json)
target_compile_options(draw_figures PRIVATE -O0)
set_target_properties(draw_figures PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
