// From a token as the vocabulary spells it to the bytes that it stands for.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace clearhead {

class Decoder {
 public:
  // The "decoder" of a tokenizer.json.
  Decoder(const nlohmann::json& description, bool is_byte_level);

  std::string bytes_of(const std::string& spelling) const;
  // Whether the space at the start of a whole text is one that encoding put there.
  bool strips_first_space() const { return strips_first_space_; }

 private:
  void add(const nlohmann::json& step);

  bool is_byte_level_, reads_bytes_ = false, strips_first_space_ = false;
  std::string space_;  // as tokens write it, such as ▁
};

}  // namespace clearhead
