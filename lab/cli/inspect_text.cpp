#include "lab/cli/inspect_text.hpp"

#include "lab/data/data_files.hpp"
#include "lab/records/run_settings.hpp"

namespace clearhead::cli {
namespace {

// Attention's cost grows with the square of a window, and some models could read 131,072 tokens.
constexpr int64_t usual_context = 2048, usual_tokens = 8192;
// Far more than a token of any real text has.
constexpr double bytes_for_a_token = 32;

}  // namespace

Settings TextToInspect::table() {
  Settings table = {
      text_setting("text", text_, "TEXT", "Text for the model to read"),
      text_setting("file", file_, "FILE",
                   "File or folder for the model to read, in any format that train takes"),
      whole_setting(
          "context", context_, {2, a_size.most},
          "Sequence length into which the file is cut (default: the model's, up to 2,048)"),
      whole_setting(
          "eval-windows", eval_windows_, {0},
          "Read only this many sequences; 0 reads all (default: enough for 8,192 tokens)"),
      text_setting("ids", id_list_, "1,2,3", "Token ids for the model to read")};
  append(table,
         reading_settings(encoding_, options_.format, options_.text_field, options_.token_type));
  return table;
}

void TextToInspect::check(const Invocation& call, bool whole) const {
  const std::array absent = {text_.empty(), file_.empty(), id_list_.empty()};
  require(std::count(absent.begin(), absent.end(), false) == 1,
          "inspect needs one of --text, --file and --ids, or --image");
  IdleFlags idle = idle_reading_flags(file_.empty() ? Files() : files_at({file_}), options_.format);
  if (file_.empty() || whole)
    idle["context"] = idle["eval-windows"] = whole ? "--dump reads the whole text as one sequence"
                                                   : "only a --file is divided into sequences";
  call.refuse_idle(idle);
}

bool TextToInspect::needs_tokenizer() const {
  return id_list_.empty() &&
         (file_.empty() || format_of(files_at({file_})[0], options_.format) != DataFormat::tokens);
}

std::vector<Window> TextToInspect::windows(const Tokenizer& tokenizer,
                                           std::optional<int64_t> end_token,
                                           const GPTConfig& config, bool whole) {
  if (!id_list_.empty()) return {whole_numbers("ids", id_list_, {0})};
  if (file_.empty()) return {tokenizer.encode_prompt(text_)};

  const int64_t context = context_ > 0 ? context_ : std::min(config.longest_text(), usual_context);
  const int64_t count = eval_windows_ < 0 ? (usual_tokens + context - 1) / context : eval_windows_;
  const double needed =
      bytes_for_a_token *
      std::max(static_cast<double>(count) * static_cast<double>(context), 1.0 * usual_tokens);
  const bool reads_all = count == 0 || whole || needed > 1e15;
  if (!corpus_ || read_with_ != tokenizer.json()) {
    require(
        !corpus_ || std::filesystem::is_regular_file(file_) || std::filesystem::is_directory(file_),
        "these models have different tokenizers, and {} can be read only once; save it as a file",
        file_);
    options_.end_token = end_token;
    options_.vocabulary = config.vocabulary;
    corpus_ = load_text_to_score({file_}, encoding_, tokenizer, options_,
                                 reads_all ? text_.npos : static_cast<size_t>(needed));
    read_with_ = tokenizer.json();
  }
  const Window ids =
      corpus_->ids(0, reads_all ? corpus_->size() : std::min(corpus_->size(), count * context + 1));
  if (whole || std::ssize(ids) <= context) return {ids};

  // Each window starts as any text of the model's does, since heads come to rely on that token.
  const Window opening =
      std::ssize(tokenizer.opening()) + 1 < context ? tokenizer.opening() : Window();
  std::vector<Window> windows;
  const bool is_opened = std::equal(opening.begin(), opening.end(), ids.begin());
  for (auto next = ids.begin() + (is_opened ? std::ssize(opening) : 0);
       ids.end() - next > 1 && (count == 0 || std::ssize(windows) < count);) {
    const auto end = next + std::min(context - std::ssize(opening), ids.end() - next);
    Window& window = windows.emplace_back(opening);
    window.insert(window.end(), std::exchange(next, end), end);
  }
  return windows;
}

}  // namespace clearhead::cli
