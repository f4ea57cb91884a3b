#include "lab/cli/inspect_text.hpp"

#include <sstream>

#include "lab/data/documents.hpp"

namespace clearhead::cli {
namespace {

// Attention's cost grows with the square of a window, and some models could read 131,072 tokens.
constexpr int64_t usual_context = 2048, usual_tokens = 8192;
// Far more than a token of any real text has.
constexpr double bytes_for_a_token = 32;

std::vector<int64_t> parse_ids(std::string list) {
  std::replace(list.begin(), list.end(), ',', ' ');
  std::vector<int64_t> ids;
  std::istringstream words(list);
  for (std::string word; words >> word;)
    whole_setting("ids", ids.emplace_back(), {0}, "").set({word});
  return ids;
}

}  // namespace

Settings TextToInspect::table() {
  return {
      text_setting("text", text_, "TEXT", "for the model to read"),
      text_setting("file", file_, "FILE", "or a file, read as --data is, in windows"),
      text_setting("encoding", encoding_, "NAME", "of a file that has no byte-order mark"),
      choice_setting("data-format", options_.format, data_format_names,
                     "auto goes by the file's name"),
      text_setting("text-field", options_.text_field, "NAME", "where a line of JSON has its text"),
      whole_setting("context", context_, {2, a_size.most},
                    "tokens in a window of the file (the model's, up to 2,048)"),
      whole_setting("eval-windows", eval_windows_, {0},
                    "read only so many; 0 for all (enough for 8,192 tokens)"),
      text_setting("ids", id_list_, "1,2,3", "or token ids")};
}

void TextToInspect::check() const {
  const std::array absent = {text_.empty(), file_.empty(), id_list_.empty()};
  require(std::count(absent.begin(), absent.end(), false) == 1,
          "inspect needs one of --text, --file and --ids");
}

std::vector<Window> TextToInspect::windows(const Tokenizer& tokenizer, const GPTConfig& config,
                                           bool whole) {
  if (!id_list_.empty()) return {parse_ids(id_list_)};
  if (file_.empty()) return {tokenizer.encode(text_)};

  const int64_t context = context_ > 0 ? context_ : std::min(config.longest_text(), usual_context);
  const int64_t count = eval_windows_ < 0 ? (usual_tokens + context - 1) / context : eval_windows_;
  const double needed =
      bytes_for_a_token *
      std::max(static_cast<double>(count) * static_cast<double>(context), 1.0 * usual_tokens);
  if (!std::exchange(file_is_read_, true))
    text_ = read_documents(
                {file_}, encoding_, options_,
                count == 0 || whole || needed > 1e15 ? text_.npos : static_cast<size_t>(needed))
                .text;
  const Window ids = tokenizer.encode(text_);
  if (whole || std::ssize(ids) <= context) return {ids};

  // Each window starts as any text of the model's does, since heads come to rely on that token.
  const Window opening =
      std::ssize(tokenizer.opening()) + 1 < context ? tokenizer.opening() : Window();
  std::vector<Window> windows;
  for (auto next = ids.begin() + std::ssize(opening);
       ids.end() - next > 1 && (count == 0 || std::ssize(windows) < count);) {
    const auto end = next + std::min(context - std::ssize(opening), ids.end() - next);
    Window& window = windows.emplace_back(opening);
    window.insert(window.end(), std::exchange(next, end), end);
  }
  return windows;
}

}  // namespace clearhead::cli
