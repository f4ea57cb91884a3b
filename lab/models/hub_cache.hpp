// The folder in which huggingface_hub keeps what it has downloaded.
#pragma once

#include <filesystem>

namespace clearhead {

// For NAME, OWNER/NAME, or either with @REVISION. If it is not there, the refusal has the command
// that fetches it.
std::filesystem::path find_in_cache(const std::string& model);

}  // namespace clearhead
