// run.json: a run's settings and data, and how two runs differ.
#pragma once

#include <filesystem>

#include "lab/records/run_settings.hpp"

namespace clearhead {

constexpr int sweep_format = 1;

// Refuses a run.json or a sweep.json that is newer than this program.
void require_known_format(const nlohmann::json& file, int newest);

bool holds_run(const std::filesystem::path& folder);
// Migrates a file of an earlier format to the present one.
nlohmann::json read_run(const std::filesystem::path& folder);
// Without the entries that are facts about the run, such as its data's hash.
nlohmann::json settings_of(nlohmann::json run);

// Such as "--lr from 0.001 to 0.01, --seed from 0 to 1". Empty if nothing with that effect changed.
std::string changes(const nlohmann::json& before, const nlohmann::json& after,
                    std::initializer_list<Effect> effects);

}  // namespace clearhead
