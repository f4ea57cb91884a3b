// The regular expressions of a tokenizer.json. They run in Oniguruma, as they do in `tokenizers`.
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

struct re_pattern_buffer;

namespace clearhead {

class Pattern {
 public:
  explicit Pattern(const std::string& text, bool is_literal = false);
  // From {"Regex": …} or {"String": …}.
  static Pattern from_json(const nlohmann::json& description);

  // Gives each match in UTF-8 text, in bytes. A pattern that takes too long is refused.
  void for_each_match(std::string_view text,
                      const std::function<void(size_t start, size_t end)>& visit) const;

 private:
  std::shared_ptr<re_pattern_buffer> compiled_;
};

}  // namespace clearhead
