// The tiny models that tests/fixtures/models.py wrote.
#pragma once

#include "tests/lab/command.hpp"

inline std::filesystem::path model_fixture(const std::string& type) {
  return std::filesystem::path(CLEARHEAD_FIXTURES) / "models" / type;
}

inline std::filesystem::path copy_of_model(const ScratchFolder& folder, const std::string& type) {
  std::filesystem::remove_all(folder / type);
  std::filesystem::copy(model_fixture(type), folder / type);
  return folder / type;
}

inline void patch_json(const std::filesystem::path& path, const char* patch) {
  Json file = read_json(path);
  file.merge_patch(Json::parse(patch));
  write_json(path, file);
}
