# The public headers: clearhead.hpp, the paths that an earlier release gave headers that have moved,
# and those that they reach.
set(waiting clearhead.hpp autograd/checkpoint.hpp
  lab/corpus.hpp lab/generate.hpp lab/stories.hpp lab/variants.hpp lab/models/tokenizer.hpp)
set(public_headers "")
while(waiting)
  list(POP_FRONT waiting header)
  if(header IN_LIST public_headers)
    continue()
  endif()
  list(APPEND public_headers ${header})
  cmake_path(GET header PARENT_PATH folder)
  file(STRINGS ${header} included REGEX "^#include \"" ENCODING UTF-8)
  list(TRANSFORM included REPLACE "#include \"(.*)\".*" "\\1")
  foreach(relative IN LISTS included)
    cmake_path(APPEND folder ${relative} OUTPUT_VARIABLE path)
    cmake_path(NORMAL_PATH path)
    list(APPEND waiting ${path})
  endforeach()
endwhile()

# <clearhead/…> for a project that builds against this tree, and has installed nothing.
foreach(header IN LISTS public_headers)
  file(CONFIGURE OUTPUT include/clearhead/${header}
    CONTENT "#include \"${PROJECT_SOURCE_DIR}/${header}\"\n" @ONLY)
endforeach()
target_include_directories(clearhead INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
