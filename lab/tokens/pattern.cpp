#include "lab/tokens/pattern.hpp"

#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

constexpr size_t longest_pattern = 4096;

// Rewrites what the two dialects read differently.
class Translation {
 public:
  explicit Translation(std::string_view pattern) : rest_(pattern) {
    while (!rest_.empty()) translate_next();
  }

  std::string text;

 private:
  std::string take(size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    return std::string(taken);
  }

  std::string take_character() {
    size_t bytes = 1;
    while (bytes < rest_.size() && (rest_[bytes] & 0xC0) == 0x80) ++bytes;
    return take(bytes);
  }

  // \h is a hexadecimal digit there, and \v only the vertical tab.
  std::string take_escape() {
    std::string escape = take(1);
    escape += take_character();
    if (escape == "\\h") return "[0-9a-fA-F]";
    if (escape == "\\H") return "[^0-9a-fA-F]";
    if (escape == "\\v") return "\\x0B";
    if (escape == "\\u") return escape + take(4);
    if (escape != "\\p" && escape != "\\P" && escape != "\\x") return escape;
    if (!rest_.starts_with('{')) return escape + take(escape == "\\x" ? 2 : 0);
    std::string braces = take(std::min(rest_.find('}'), rest_.size() - 1) + 1);
    if (braces.starts_with("{^")) return (escape == "\\p" ? "\\P" : "\\p") + braces.erase(1, 1);
    return escape + braces;
  }

  std::string take_class() {
    std::string set;
    int depth = 0;
    do {
      if (rest_[0] == '\\') {
        set += take_escape();
        continue;
      }
      const bool is_first = set.ends_with('[') || set.ends_with("[^");
      if (rest_[0] == ']' && is_first) set += '\\';
      depth += rest_[0] == '[' ? 1 : rest_[0] == ']' && !is_first ? -1 : 0;
      set += take_character();
    } while (depth > 0 && !rest_.empty());
    return set;
  }

  // {,n} starts at 0. And X{n,m}+ repeats X{n,m}, and X{n}? makes X{n} optional, where ICU would
  // take the one as possessive and the other as lazy. Braces that are no interval are letters.
  void translate_braces() {
    const size_t end = rest_.find_first_not_of("0123456789,", 1);
    const std::string_view inside = rest_.substr(1, end - 1);
    if (end == rest_.npos || rest_[end] != '}' || inside.empty() || inside == ",") {
      atom_ = text.size();
      text += "\\" + take(1);
      return;
    }
    text += inside[0] == ',' ? take(end + 1).insert(1, "0") : take(end + 1);
    if (rest_.starts_with('+') || (rest_.starts_with('?') && inside.find(',') == inside.npos))
      text.insert(atom_, "(?:") += ")";
  }

  void translate_next() {
    const char letter = rest_[0];
    if (letter == '{') return translate_braces();
    if (letter == '(') open_groups_.push_back(text.size());
    if (letter == ')' && !open_groups_.empty()) {
      atom_ = open_groups_.back();
      open_groups_.pop_back();
    } else if (letter != '*' && letter != '+' && letter != '?') {
      atom_ = text.size();
    }
    if (rest_.starts_with("(?")) {  // the flag m lets a dot match a line end, which is ICU's s
      std::string flags = take(rest_.find_first_not_of("imx-", 2));
      std::replace(flags.begin(), flags.end(), 'm', 's');
      text += flags;
      return;
    }
    if (letter == '}' || letter == ']') text += '\\';
    text += letter == '\\' ? take_escape() : letter == '[' ? take_class() : take_character();
  }

  std::string_view rest_;
  size_t atom_ = 0;  // where the last thing that can be repeated starts, in `text`
  std::vector<size_t> open_groups_;
};

Pattern compiled(const std::string& original, bool is_literal) {
  require(original.size() <= longest_pattern, "a pattern is over the limit of {} bytes",
          longest_pattern);
  // There ^ and $ match at every line, and only \n ends one.
  const uint32_t flags =
      is_literal ? uint32_t{UREGEX_LITERAL} : UREGEX_MULTILINE | UREGEX_UNIX_LINES;
  UErrorCode status = U_ZERO_ERROR;
  Pattern pattern(icu::RegexPattern::compile(
      icu::UnicodeString::fromUTF8(is_literal ? original : Translation(original).text), flags,
      status));
  require(U_SUCCESS(status), "the pattern {} cannot be used: {}", excerpt(original),
          u_errorName(status));
  return pattern;
}

}  // namespace

Pattern compile_pattern(const std::string& pattern) { return compiled(pattern, false); }

Pattern read_pattern(const Json& description) {
  const bool is_literal = !description.contains("Regex");
  return compiled(description.at(is_literal ? "String" : "Regex"), is_literal);
}

void for_each_match(icu::RegexMatcher& matcher, const icu::UnicodeString& text,
                    const std::function<void(int32_t, int32_t)>& visit) {
  UErrorCode status = U_ZERO_ERROR;
  // ICU counts in 10,000 steps. This allows 100 for each character, where real patterns take 10.
  matcher.reset(text).setTimeLimit(2 + text.length() / 100, status);
  for (int32_t last_end = -1; matcher.find(status) != 0;) {
    const int32_t start = matcher.start(status), end = matcher.end(status);
    if (start < end || end != last_end)
      visit(start, end);  // no empty match right after another match
    last_end = end;
  }
  require(U_SUCCESS(status), "the tokenizer's pattern is too costly on this text: {}",
          u_errorName(status));
}

}  // namespace clearhead
