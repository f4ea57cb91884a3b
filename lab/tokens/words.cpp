#include "lab/tokens/words.hpp"

#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

constexpr size_t most_steps = 16, longest_pattern = 4096;

// GPT-2's, which the ByteLevel step has built in: contractions; letters, digits or other marks,
// each with the space before them; and whitespace, less the last space before a word.
constexpr const char* byte_level_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

std::unique_ptr<icu::RegexPattern> compile_pattern(const std::string& pattern, uint32_t flags = 0) {
  require(pattern.size() <= longest_pattern, "a pattern is over the limit of {} bytes",
          longest_pattern);
  UErrorCode status = U_ZERO_ERROR;
  std::unique_ptr<icu::RegexPattern> compiled(
      icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(pattern), flags, status));
  require(U_SUCCESS(status), "the pattern {} cannot be used: {}", excerpt(pattern),
          u_errorName(status));
  return compiled;
}

}  // namespace

Normaliser::Normaliser(const Json& description) {
  if (!description.is_null()) add(description);
}

void Normaliser::add(const Json& step) {
  const std::string type = step.at("type");
  if (type == "Sequence") {
    for (const Json& inner : step.at("normalizers")) add(inner);
    return;
  }
  require(type == "NFC", "the normalizer {} is not supported", excerpt(type));
  UErrorCode status = U_ZERO_ERROR;
  form_ = icu::Normalizer2::getNFCInstance(status);
  if (U_FAILURE(status))
    throw Failure(fmt::format("ICU cannot normalise: {}", u_errorName(status)));
}

std::string Normaliser::operator()(const std::string& text) const {
  if (form_ == nullptr) return text;
  std::string normal;
  icu::StringByteSink<std::string> sink(&normal);
  UErrorCode status = U_ZERO_ERROR;
  form_->normalizeUTF8(0, text, sink, nullptr, status);
  return normal;
}

WordCutter::WordCutter(const Json& description) {
  if (!description.is_null()) add(description);
  require(is_byte_level_,
          "it has no ByteLevel pre_tokenizer, and only byte-level BPE is supported");
}

void WordCutter::add(const Json& step) {
  const std::string type = step.at("type");
  require(steps_.size() < most_steps, "it has more than {} pre_tokenizer steps", most_steps);
  require(!is_byte_level_, "a pre_tokenizer {} after ByteLevel is not supported", excerpt(type));
  if (type == "Sequence") {
    for (const Json& inner : step.at("pretokenizers")) add(inner);
  } else if (type == "ByteLevel") {
    is_byte_level_ = true;
    steps_.push_back(
        {value_or(step, "use_regex", true) ? compile_pattern(byte_level_pattern) : nullptr,
         value_or(step, "add_prefix_space", true)});
  } else if (type == "Digits") {
    steps_.push_back(
        {compile_pattern(value_or(step, "individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)")});
  } else {
    require(type == "Split", "the pre_tokenizer {} is not supported", excerpt(type));
    const bool keeps_only_matches =
        value_or(step, "invert", false) && step.at("behavior") == "Removed";
    if (!keeps_only_matches) require_among(step, "behavior", {"Isolated"});
    const Json& pattern = step.at("pattern");
    steps_.push_back({pattern.contains("Regex")
                          ? compile_pattern(pattern["Regex"])
                          : compile_pattern(pattern.at("String"), UREGEX_LITERAL),
                      false, keeps_only_matches});
  }
}

void WordCutter::cut(const std::string& text, const Visitor& visit) const {
  UErrorCode status = U_ZERO_ERROR;
  Matchers matchers;
  for (const Step& step : steps_) {
    matchers.emplace_back(step.pattern ? step.pattern->matcher(status) : nullptr);
    if (step.pattern)
      matchers.back()->setStackLimit(1 << 29, status);  // a long run of spaces fills it
  }
  cut_from(0, icu::UnicodeString::fromUTF8(text), matchers, visit);
}

void WordCutter::cut_from(size_t step, icu::UnicodeString piece, const Matchers& matchers,
                          const Visitor& visit) const {
  if (piece.length() == 0) return;
  if (std::string word; step == steps_.size()) return visit(piece.toUTF8String(word));
  if (steps_[step].adds_leading_space && piece[0] != u' ') piece.insert(0, u' ');
  const auto pass_on = [&](int32_t start, int32_t end) {
    cut_from(step + 1, piece.tempSubStringBetween(start, end), matchers, visit);
  };
  int32_t done = 0;
  if (icu::RegexMatcher* matcher = matchers[step].get()) {
    UErrorCode status = U_ZERO_ERROR;
    // ICU counts in 10,000 steps. This allows 100 for each character, where real patterns take 10.
    matcher->reset(piece).setTimeLimit(2 + piece.length() / 100, status);
    while (matcher->find(status) != 0) {
      if (!steps_[step].keeps_only_matches) pass_on(done, matcher->start(status));
      pass_on(matcher->start(status), done = matcher->end(status));
    }
    require(U_SUCCESS(status), "the tokenizer's pattern is too costly on this text: {}",
            u_errorName(status));
  }
  if (!steps_[step].keeps_only_matches) pass_on(done, piece.length());
}

}  // namespace clearhead
