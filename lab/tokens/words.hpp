// Cutting a text into words, which no token may straddle.
#pragma once

#include <string>
#include <vector>

#include <optional>
#include "lab/tokens/pattern.hpp"

namespace clearhead {

class WordCutter {
 public:
  using Visitor = std::function<void(const std::string& word)>;
  // Where a piece of text stands, which decides whether a mark for a space is put before it.
  enum class Place : std::uint8_t { start, after_token, continuing };

  explicit WordCutter(
      const nlohmann::json& description);  // the "pre_tokenizer" of a tokenizer.json
  void cut(const std::string& text, Place place, const Visitor& visit) const;
  // Or else the words are characters, and their tokens are spelled as they are.
  bool is_byte_level() const { return is_byte_level_; }

 private:
  // What becomes of a match.
  enum class Joins : std::uint8_t { nothing, is_removed, the_previous, the_next, its_like };
  enum class Prefix : std::uint8_t { never, first, always };

  // Each step cuts up the pieces that the one before it made.
  struct Step {
    std::optional<Pattern> pattern;  // without one, the step cuts nowhere
    Joins match_joins = Joins::nothing;
    bool is_inverted = false;
    std::string space = " ";  // what a space is written as
    Prefix leading_space = Prefix::never;
  };

  void add(const nlohmann::json& step);
  void add_metaspace(const nlohmann::json& step);
  void cut_from(size_t step, std::string piece, Place place, const Visitor& visit) const;

  std::vector<Step> steps_;
  bool is_byte_level_ = false;
};

}  // namespace clearhead
