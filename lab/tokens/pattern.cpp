#include "lab/tokens/pattern.hpp"

#define ONIG_ESCAPE_UCHAR_COLLISION  // ICU has a UChar too
#include <oniguruma.h>

#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"

namespace clearhead {

Pattern::Pattern(const std::string& text, bool is_literal) {
  constexpr size_t longest = 4096;
  require(text.size() <= longest, "a pattern is over the limit of {} bytes", longest);
  static OnigEncoding utf8 = ONIG_ENCODING_UTF8;
  [[maybe_unused]] static const int initialised_once = onig_initialize(&utf8, 1);
  const auto* bytes = reinterpret_cast<const OnigUChar*>(text.data());
  OnigRegex compiled = nullptr;
  OnigErrorInfo details = {};
  const int status = onig_new(&compiled, bytes, bytes + text.size(), ONIG_OPTION_NONE, utf8,
                              is_literal ? ONIG_SYNTAX_ASIS : ONIG_SYNTAX_ONIGURUMA, &details);
  compiled_.reset(compiled, onig_free);
  if (status == ONIG_NORMAL) return;
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> cause = {};
  onig_error_code_to_str(cause.data(), status, &details);
  refuse("the pattern {} cannot be used: {}", excerpt(text), reinterpret_cast<char*>(cause.data()));
}

Pattern Pattern::from_json(const Json& description) {
  const bool is_literal = !description.contains("Regex");
  return Pattern(description.at(is_literal ? "String" : "Regex"), is_literal);
}

void Pattern::for_each_match(std::string_view text,
                             const std::function<void(size_t, size_t)>& visit) const {
  const std::unique_ptr<OnigRegion, void (*)(OnigRegion*)> match = {
      onig_region_new(), [](OnigRegion* used) { onig_region_free(used, 1); }};
  const std::unique_ptr<OnigMatchParam, void (*)(OnigMatchParam*)> limits = {onig_new_match_param(),
                                                                             onig_free_match_param};
  // Real patterns backtrack a few times for each byte.
  const size_t most_retries = 100'000 + 100 * text.size();
  onig_set_retry_limit_in_match_of_match_param(limits.get(), most_retries);
  onig_set_retry_limit_in_search_of_match_param(limits.get(), most_retries);
  const auto* first = reinterpret_cast<const OnigUChar*>(text.data());
  const auto* last = first + text.size();
  for (size_t at = 0, last_end = text.npos; at <= text.size();) {
    const int found = onig_search_with_param(compiled_.get(), first, last, first + at, last,
                                             match.get(), ONIG_OPTION_NONE, limits.get());
    if (found == ONIG_MISMATCH) return;
    require(found >= 0, "the tokenizer's pattern is too costly on this text");
    const size_t start = match->beg[0], end = match->end[0];
    if (start < end || end != last_end) {
      visit(start, at = last_end = end);
    } else {  // no empty match may follow another match, so go on from the next character
      at = at < text.size() ? end_of_character(text, at) : at + 1;
    }
  }
}

}  // namespace clearhead
