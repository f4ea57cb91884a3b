// A chat model expects its turns between markers, which its template writes. We do not run
// templates.
#pragma once

#include <filesystem>
#include <string>

#include "lab/tokens/tokenizer.hpp"

namespace clearhead {

// What to tell a user whose prompt has none of the template's markers. Empty if all is well.
std::string note_on_template(const std::filesystem::path& model, const Tokenizer& tokenizer,
                             std::string_view prompt);

}  // namespace clearhead
