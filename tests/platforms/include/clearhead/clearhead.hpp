// Stands in for the lab's header, so that the core's tests build where the lab does not.
#pragma once

#include <clearhead/core.hpp>

#include "tensor/file.hpp"

#ifdef _WIN32
#include <direct.h>
#include <io.h>

inline char* make_scratch_folder(char* pattern) {
  return _mktemp(pattern) != nullptr && _mkdir(pattern) == 0 ? pattern : nullptr;
}
#define mkdtemp make_scratch_folder
#endif
