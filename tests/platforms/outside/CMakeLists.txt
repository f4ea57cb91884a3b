# A project that uses an installed core whose libraries were all fetched.
cmake_minimum_required(VERSION 3.22)
project(outside CXX)
find_package(clearhead REQUIRED)
add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE clearhead::core)
