#include "lab/tokens/words.hpp"

#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"

namespace clearhead {
namespace {

constexpr size_t most_steps = 16;

// GPT-2's, which the ByteLevel step has built in: contractions; letters, digits or other marks,
// each with the space before them; and whitespace, less the last space before a word.
constexpr const char* byte_level_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// The place of the entry's value among the names.
size_t index_among(const Json& step, const char* key, const std::vector<Json>& names,
                   size_t fallback) {
  require_among(step, key, names);
  return has_entry(step, key) ? std::find(names.begin(), names.end(), step[key]) - names.begin()
                              : fallback;
}

}  // namespace

WordCutter::WordCutter(const Json& description) {
  if (!description.is_null()) add(description);
}

void WordCutter::add(const Json& step) {
  const std::string type = step.at("type");
  require(steps_.size() < most_steps, "it has more than {} pre_tokenizer steps", most_steps);
  require(!is_byte_level_, "a pre_tokenizer {} after ByteLevel is not supported", excerpt(type));
  if (type == "Sequence") {
    for (const Json& inner : step.at("pretokenizers")) add(inner);
  } else if (type == "ByteLevel") {
    is_byte_level_ = true;
    steps_.push_back({.pattern = value_or(step, "use_regex", true)
                                     ? std::optional(Pattern(byte_level_pattern))
                                     : std::nullopt,
                      .leading_space = value_or(step, "add_prefix_space", true) ? Prefix::always
                                                                                : Prefix::never});
  } else if (type == "Metaspace") {
    add_metaspace(step);
  } else if (type == "Digits") {
    steps_.push_back(
        {Pattern(value_or(step, "individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)")});
  } else {
    require(type == "Split", "the pre_tokenizer {} is not supported", excerpt(type));
    const size_t joins = index_among(
        step, "behavior",
        {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"}, 0);
    steps_.push_back({Pattern::from_json(step.at("pattern")), static_cast<Joins>(joins),
                      value_or(step, "invert", false)});
  }
}

void WordCutter::add_metaspace(const Json& step) {
  const Json mark = step.value("replacement", Json());
  const std::string space = mark.is_string() ? mark.get<std::string>() : "";
  require(character_count(space) == 1, "Metaspace needs one character as its replacement, not {}",
          excerpt(mark));
  const size_t prefix = index_among(step, "prepend_scheme", {"never", "first", "always"}, 2);
  steps_.push_back({.pattern = value_or(step, "split", true) ? std::optional(Pattern(space, true))
                                                             : std::nullopt,
                    .match_joins = Joins::the_next,
                    .space = space,
                    .leading_space = value_or(step, "add_prefix_space", true)
                                         ? static_cast<Prefix>(prefix)
                                         : Prefix::never});
}

void WordCutter::cut(const std::string& text, Place place, const Visitor& visit) const {
  cut_from(0, text, place, visit);
}

void WordCutter::cut_from(size_t number, std::string piece, Place place,
                          const Visitor& visit) const {
  if (piece.empty()) return;
  if (number == steps_.size()) return visit(piece);
  const Step& step = steps_[number];
  if (step.space != " ") piece = with_all_replaced(piece, " ", step.space);
  const bool wants_space = step.leading_space == Prefix::always
                               ? place != Place::continuing
                               : step.leading_space == Prefix::first && place == Place::start;
  if (wants_space && !piece.starts_with(step.space)) piece.insert(0, step.space);

  // The matches and the gaps between them come in turn, and each starts a word or joins the last.
  size_t start = 0, done = 0;
  std::optional<bool> after_match;
  const auto end_word = [&] {
    cut_from(number + 1, piece.substr(start, done - start), start == 0 ? place : Place::after_token,
             visit);
    start = done;
  };
  const auto take = [&](size_t end, bool is_match) {
    const bool joins =
        (step.match_joins == Joins::the_previous && is_match && after_match == false) ||
        (step.match_joins == Joins::the_next && !is_match && after_match == true) ||
        (step.match_joins == Joins::its_like && after_match == is_match);
    if (!joins) end_word();
    done = end;
    if (step.match_joins == Joins::is_removed && is_match) start = end;
    after_match = is_match;
  };
  if (step.pattern) {
    step.pattern->for_each_match(piece, [&](size_t first, size_t end) {
      if (first > done) take(first, step.is_inverted);
      take(end, !step.is_inverted);
    });
  }
  if (done < piece.size()) take(piece.size(), step.is_inverted);
  end_word();
}

}  // namespace clearhead
