// The folder in which huggingface_hub keeps what it has downloaded.
#pragma once

#include <filesystem>

namespace clearhead {

// For NAME, OWNER/NAME, or either with @REVISION. If it is not there, the refusal has the command
// that fetches it.
std::filesystem::path find_in_cache(const std::string& model);

// A file that a model's folder must have. If the folder is in the cache, the refusal gives the
// command that downloads the rest of the model.
std::filesystem::path model_file(const std::filesystem::path& folder, const std::string& name,
                                 std::string_view consequence = "");

}  // namespace clearhead
