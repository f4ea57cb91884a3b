// The TOML file of --config.
#pragma once

#include "lab/records/setting.hpp"

namespace clearhead::cli {

// Gives the table the file's values, and returns the names of the settings that it has.
Setting::Words apply_config_file(const std::string& path, const Settings& table);

// "; did you mean --NAME?" for a mistyped flag, or nothing if no flag is near it.
std::string nearest_flag(const std::string& flag, const Settings& table);

}  // namespace clearhead::cli
