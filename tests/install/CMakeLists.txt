# A project of someone else's. With -DFROM=URL it fetches Clearhead; otherwise it finds it installed.
cmake_minimum_required(VERSION 3.22)
project(outside CXX)
include_directories(own)
if(FROM)
  include(FetchContent)
  FetchContent_Declare(clearhead GIT_REPOSITORY "${FROM}" GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(clearhead)
else()
  find_package(clearhead REQUIRED)
endif()
add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE clearhead::clearhead)

# It was written against the released paths, so it sees none of this project's own headers.
add_executable(release_1 release_1.cpp)
set_target_properties(release_1 PROPERTIES INCLUDE_DIRECTORIES "")
target_link_libraries(release_1 PRIVATE clearhead::clearhead)
