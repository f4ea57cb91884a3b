// --config FILE: TOML, in which a word may also go without its quotes.
#pragma once

#include "lab/records/setting.hpp"

namespace clearhead::cli {

// Lines such as `lr = 0.1` and `qk-norm = "none"`. Returns the names that it set.
Setting::Words apply_config_file(const std::string& path, const Settings& table);

// parse.cpp has these. The values of a line that is not TOML, such as `data = a.txt b.txt`, as
// typed.
Setting::Words loose_values(const std::string& line);
// "; did you mean --steps?", or nothing.
std::string nearest_flag(const std::string& flag, const Settings& table);

}  // namespace clearhead::cli
