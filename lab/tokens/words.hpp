// What a tokenizer does before it merges bytes: it normalises a text, and cuts it into words that
// no token may straddle. ICU does the work of both.
#pragma once

#include <unicode/normalizer2.h>
#include <unicode/regex.h>

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace clearhead {

class Normaliser {
 public:
  explicit Normaliser(const nlohmann::json& description);  // the "normalizer" of a tokenizer.json
  std::string operator()(const std::string& text) const;

 private:
  void add(const nlohmann::json& step);

  const icu::Normalizer2* form_ = nullptr;
};

class WordCutter {
 public:
  using Visitor = std::function<void(const std::string& word)>;

  explicit WordCutter(const nlohmann::json& description);  // the "pre_tokenizer"
  void cut(const std::string& text, const Visitor& visit) const;

 private:
  // Each step cuts up the pieces that the one before it made: at both ends of every match.
  struct Step {
    std::unique_ptr<icu::RegexPattern> pattern;  // null to cut nowhere
    bool adds_leading_space = false;
    bool keeps_only_matches = false;
  };
  using Matchers = std::vector<std::unique_ptr<icu::RegexMatcher>>;

  void add(const nlohmann::json& step);
  void cut_from(size_t step, icu::UnicodeString piece, const Matchers& matchers,
                const Visitor& visit) const;

  std::vector<Step> steps_;
  bool is_byte_level_ = false;
};

}  // namespace clearhead
