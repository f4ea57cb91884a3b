// `tokenizers` runs its patterns in Oniguruma, with Ruby's syntax, and we run them in ICU.
#pragma once

#include <unicode/regex.h>

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>

namespace clearhead {

using Pattern = std::unique_ptr<icu::RegexPattern>;

Pattern compile_pattern(const std::string& pattern);
// From {"Regex": …} or {"String": …}.
Pattern read_pattern(const nlohmann::json& description);

// Gives up, with an error, on a pattern that takes too long.
void for_each_match(icu::RegexMatcher& matcher, const icu::UnicodeString& text,
                    const std::function<void(int32_t start, int32_t end)>& visit);

}  // namespace clearhead
