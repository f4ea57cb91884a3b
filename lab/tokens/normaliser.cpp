#include "lab/tokens/normaliser.hpp"

#include <unicode/normalizer2.h>

#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"

namespace clearhead {
namespace {

// Each step may lengthen a text, so both their number and their growth are limited.
constexpr size_t most_normalisers = 4, longest_insertion = 8;

std::string insertion(const Json& text) {
  require(text.is_string() && text.get<std::string>().size() <= longest_insertion,
          "a normalizer may put in {} bytes at most, not {}", longest_insertion, excerpt(text));
  return text;
}

}  // namespace

Normaliser::Normaliser(const Json& description) {
  if (!description.is_null()) add(description);
}

void Normaliser::add(const Json& step) {
  const std::string type = step.at("type");
  require(steps_.size() < most_normalisers, "it has more than {} normalizer steps",
          most_normalisers);
  if (type == "Sequence") {
    for (const Json& inner : step.at("normalizers")) add(inner);
  } else if (type == "Prepend") {
    steps_.emplace_back(
        [start = insertion(step.at("prepend"))](const std::string& text, bool continues) {
          return continues || text.empty() ? text : start + text;
        });
  } else if (type == "Replace") {
    require(step.at("pattern").contains("String"),
            "a Replace normalizer with a Regex is not supported");
    steps_.emplace_back(
        [from = step["pattern"]["String"].get<std::string>(), to = insertion(step.at("content"))](
            const std::string& text, bool) { return with_all_replaced(text, from, to); });
  } else {
    require(type == "NFC" || type == "NFKC", "the normalizer {} is not supported", excerpt(type));
    UErrorCode status = U_ZERO_ERROR;
    const icu::Normalizer2* form = type == "NFC" ? icu::Normalizer2::getNFCInstance(status)
                                                 : icu::Normalizer2::getNFKCInstance(status);
    if (U_FAILURE(status))
      throw Failure(fmt::format("ICU cannot normalise: {}", u_errorName(status)));
    steps_.emplace_back([form](const std::string& text, bool) {
      std::string normal;
      icu::StringByteSink<std::string> sink(&normal);
      UErrorCode ignored = U_ZERO_ERROR;
      form->normalizeUTF8(0, text, sink, nullptr, ignored);
      return normal;
    });
  }
}

std::string Normaliser::operator()(std::string text, bool continues) const {
  for (const auto& step : steps_) text = step(text, continues);
  return text;
}

}  // namespace clearhead
