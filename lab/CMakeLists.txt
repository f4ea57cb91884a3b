find_package(CLI11 REQUIRED)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)  # its headers alone, so nothing to link
find_package(ZLIB REQUIRED)
find_package(BZip2 REQUIRED)
find_package(LibLZMA REQUIRED)
# Debian's packages of these two have no CMake configuration that every version shares.
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ONIGURUMA_LIBRARY onig REQUIRED)
find_path(ONIGURUMA_INCLUDE_DIR oniguruma.h REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)

set(clearhead_has_lab ON PARENT_SCOPE)
add_library(clearhead STATIC)
add_library(clearhead::clearhead ALIAS clearhead)
set_target_properties(clearhead PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(clearhead
  PUBLIC clearhead_core
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<BUILD_INTERFACE:clearhead_warnings>)

# Tokenizing and reading data are the only loops here that a run waits for. Optimising the rest would
# double the time of the first build, and gain nothing.
clearhead_add_folders(clearhead lab/support lab/tokens lab/data)
clearhead_add_folders(clearhead lab/records lab/models lab/models/families lab/tasks lab/training
  lab/inference lab/runs lab/sweep lab/logging lab/foreign)
clearhead_add_folders(clearhead lab/vision lab/translation)
clearhead_add_folders(clearhead lab/report lab/charts lab/paper)
clearhead_add_folders(clearhead lab/cli lab/checks lab/claims)
foreach(group records vision report cli)
  set_source_files_properties(
    ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/clearhead.dir/Unity/unity_lab_${group}_cxx.cxx
    PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Og>)
endforeach()

# A report carries its styles and its script, so the command needs no files beside it.
foreach(asset charts/assets/chart.css charts/assets/dark.css report/assets/page.css
              report/assets/page.js)
  cmake_path(GET asset FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} variable)
  file(READ ${asset} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${asset})
endforeach()
configure_file(${PROJECT_SOURCE_DIR}/cmake/assets.cpp.in assets.cpp @ONLY)
target_sources(clearhead PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)

# The headers of libpng and libjpeg define macros that the rest of the lab should not see.
set_source_files_properties(data/image_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Reading flags is all that CLI11 and toml++ do, and optimising them would double their time to compile.
set_source_files_properties(cli/parse.cpp cli/settings_file.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
target_include_directories(clearhead SYSTEM PRIVATE
  ${TOMLPLUSPLUS_INCLUDE_DIR} ${ZSTD_INCLUDE_DIR} ${ONIGURUMA_INCLUDE_DIR} ${EXIF_INCLUDE_DIR})
target_compile_definitions(clearhead PRIVATE CLEARHEAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(clearhead PRIVATE ICU::uc ZLIB::ZLIB BZip2::BZip2 LibLZMA::LibLZMA
  PNG::PNG JPEG::JPEG ${EXIF_LIBRARY} ${ZSTD_LIBRARY} ${ONIGURUMA_LIBRARY} $<BUILD_INTERFACE:CLI11::CLI11>)

set(MPI_CXX_SKIP_MPICXX ON)
if(CLEARHEAD_MPI)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(CLEARHEAD_MPI AND MPI_CXX_FOUND)
  set_source_files_properties(training/ranks.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS CLEARHEAD_HAS_MPI)
  target_link_libraries(clearhead PRIVATE MPI::MPI_CXX)
  set(clearhead_has_mpi ON PARENT_SCOPE)
endif()

# The command, or a user's own main that calls it with further plugins and tasks.
function(clearhead_add_command target source name)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE clearhead_core_first clearhead)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

clearhead_add_command(clearhead_command cli/main.cpp clearhead)
add_executable(clearhead::command ALIAS clearhead_command)

set(CLEARHEAD_WITH "" CACHE FILEPATH "A source file whose main calls clearhead::command_main")
if(EXISTS "${CLEARHEAD_WITH}")
  clearhead_add_command(clearhead_with "${CLEARHEAD_WITH}" clearhead-with)
  set_target_properties(clearhead_with PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
