# The libraries that the core needs, and toml++. An installed one is used if it is new enough.
# Otherwise a pinned version is cloned, and we compile the few files of it that we need.
include(FetchContent)

# Sets NAME_SOURCE_DIR. The variable FETCHCONTENT_SOURCE_DIR_NAME names a local copy to use instead.
# A shallow clone needs a tag, and a tag can be moved, so its commit is checked.
function(clearhead_fetch name repository tag commit)
  string(TOUPPER FETCHCONTENT_SOURCE_DIR_${name} local_copy)
  if(NOT ${local_copy} AND NOT EXISTS ${FETCHCONTENT_BASE_DIR}/${name}-src)
    message(STATUS "Fetching ${name} ${tag}, because no recent version is installed")
  endif()
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
    GIT_SHALLOW ON GIT_SUBMODULES "" UPDATE_DISCONNECTED ON SOURCE_SUBDIR not-its-own-build)
  FetchContent_MakeAvailable(${name})
  if(NOT ${local_copy})
    find_package(Git REQUIRED)
    execute_process(COMMAND ${GIT_EXECUTABLE} -C ${${name}_SOURCE_DIR} rev-parse HEAD
      OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(NOT found STREQUAL commit)
      message(FATAL_ERROR "${name} ${tag} should be commit ${commit}, but is ${found}. "
        "Delete ${FETCHCONTENT_BASE_DIR} to fetch it again.")
    endif()
  endif()
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

# These are installed beside the core, which needs them.
set(clearhead_fetched_libraries "")
function(clearhead_add_fetched name headers)
  add_library(clearhead_${name} STATIC ${ARGN})
  add_library(${name}::${name} ALIAS clearhead_${name})
  target_compile_features(clearhead_${name} PRIVATE cxx_std_20)
  target_compile_options(clearhead_${name} PRIVATE -w)
  target_include_directories(clearhead_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${headers}>)
  # Ahead of the folders of other libraries, one of which may also hold the version that is too old.
  include_directories(BEFORE SYSTEM ${headers})
  set_target_properties(clearhead_${name} PROPERTIES EXPORT_NAME ${name} UNITY_BUILD OFF)
  set(clearhead_fetched_libraries ${clearhead_fetched_libraries} clearhead_${name} PARENT_SCOPE)
endfunction()

find_package(fmt 9 QUIET)
if(TARGET fmt::fmt)
  get_target_property(clearhead_fmt_folders fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
  list(FILTER clearhead_fmt_folders EXCLUDE REGEX "-NOTFOUND$")
else()
  clearhead_fetch(fmt fmtlib/fmt 10.1.1 f5e54359df4c26b6230fc61d38aa294581393084)
  set(clearhead_fmt_folders ${fmt_SOURCE_DIR}/include)
  clearhead_add_fetched(fmt ${clearhead_fmt_folders} ${fmt_SOURCE_DIR}/src/format.cc)
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)  # Clang 20 rejects this version's compile-time checks
    set(clearhead_fmt_flags -DFMT_CONSTEVAL=)
    target_compile_options(clearhead_fmt PUBLIC ${clearhead_fmt_flags})
  endif()
endif()

find_package(hwy 1.0.3 QUIET)
if(NOT TARGET hwy::hwy)
  clearhead_fetch(hwy google/highway 1.2.0 457c891775a7397bdb0376bb1031e6e027af1c48)
  set(sources abort.cc per_target.cc targets.cc)
  list(TRANSFORM sources PREPEND ${hwy_SOURCE_DIR}/hwy/)
  clearhead_add_fetched(hwy ${hwy_SOURCE_DIR} ${sources})
  target_compile_definitions(clearhead_hwy PUBLIC HWY_STATIC_DEFINE)
endif()

find_package(nlohmann_json 3.11 QUIET)
if(NOT TARGET nlohmann_json::nlohmann_json)
  clearhead_fetch(nlohmann_json nlohmann/json v3.11.3 9cca280a4d0ccf0c08f47a99aa71d1b0e52f8d03)
  add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
  include_directories(BEFORE SYSTEM ${nlohmann_json_SOURCE_DIR}/include)
endif()

if(CLEARHEAD_LAB AND NOT TOMLPLUSPLUS_INCLUDE_DIR)
  find_package(tomlplusplus 3.3 QUIET)
  if(NOT tomlplusplus_FOUND)
    clearhead_fetch(tomlplusplus marzer/tomlplusplus v3.4.0 30172438cee64926dc41fdd9c11fb3ba5b2ba9de)
    set(TOMLPLUSPLUS_INCLUDE_DIR ${tomlplusplus_SOURCE_DIR}/include)
  endif()
endif()
