#include "lab/data/documents.hpp"

#include <numbers>
#include "lab/data/plain_text.hpp"
#include "lab/support/host_memory.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

constexpr size_t longest_line = 256 << 20;

std::string text_of_line(std::string_view line, const std::string& field) {
  const Json object = parse_python_json(line);
  require(object.is_object(), "a line must be a JSON object, and this is {}", object.type_name());
  if (!object.contains(field)) {
    Json keys = Json::array();
    for (const auto& item : object.items()) keys.push_back(item.key());
    refuse("it has no field \"{}\", but {}; name one with --text-field", field, excerpt(keys));
  }
  require(object[field].is_string(), "its \"{}\" must be a string, and is {}", field,
          object[field].type_name());
  return object[field];
}

// A line at a time, so that only the documents' own text is held. `take` says whether to go on.
void read_json_lines(const fs::path& path, const std::string& encoding, const std::string& field,
                     const std::function<bool(const std::string&)>& take) {
  std::string unread;
  size_t searched = 0, number = 0;
  bool goes_on = true;
  const auto take_whole_lines = [&] {
    size_t start = 0;
    for (size_t end = 0;
         goes_on && (end = unread.find('\n', std::max(start, searched))) != unread.npos;
         start = end + 1) {
      const std::string_view line = std::string_view(unread).substr(start, end - start);
      ++number;
      if (line.find_first_not_of(" \t\r") != line.npos)
        goes_on = take(reading(fmt::format("{}, line {}", path.string(), number),
                               [&] { return text_of_line(line, field); }));
    }
    searched = unread.erase(0, start).size();
    require(searched <= longest_line, "{}, line {} is over the limit of {} bytes", path.string(),
            number + 1, longest_line);
    return goes_on;
  };
  append_text_file(path, encoding, unread, {.unpacks = true, .wants_more = take_whole_lines});
  unread += '\n';
  searched = 0;
  take_whole_lines();
}

}  // namespace

Frame frame_of(const Tokenizer& tokenizer, const CorpusOptions& options) {
  Frame frame = options.as_format_1 ? Frame{.closes_last = false, .may_be_spelled_out = false}
                                    : Frame{tokenizer.opening(), tokenizer.closing()};
  if (options.end_token && (frame.closing.empty() || frame.closing.back() != *options.end_token))
    frame.closing.push_back(*options.end_token);
  return frame;
}

double bits_per_byte(double loss, const Corpus& corpus, int64_t first, int64_t count,
                     const Tokenizer& tokenizer, std::optional<int64_t> end_token) {
  if (tokenizer.is_bytes()) return loss / std::numbers::ln2;
  const Frame frame = frame_of(tokenizer, {end_token});
  constexpr int64_t at_once = 1 << 16;
  double bytes = 0;
  for (int64_t done = 0; done < count; done += at_once) {
    for (const int64_t id : corpus.ids(first + done, std::min(at_once, count - done))) {
      if (std::ranges::count(frame.opening, id) + std::ranges::count(frame.closing, id) == 0)
        bytes += static_cast<double>(tokenizer.bytes_of(id).size());
    }
  }
  return loss / std::numbers::ln2 * static_cast<double>(count) / bytes;
}

Documents read_documents(const Files& files, const std::string& encoding,
                         const CorpusOptions& options, const Frame& frame, size_t enough) {
  double bytes = 0;
  for (const fs::path& file : files)
    bytes += fs::is_regular_file(file) ? static_cast<double>(fs::file_size(file)) : 0;
  bytes = std::min(bytes, static_cast<double>(enough));
  require_host_memory(bytes, "this text",
                      "; tokenize --out makes token files of its parts, which need not fit");
  Documents all = {"", {}, frame};
  std::string& text = all.text;
  // Growing would hold the text twice. Decoding at most triples it, and unused room costs nothing.
  text.reserve(static_cast<size_t>(std::max(bytes, std::min(3 * bytes, host_memory_bytes() / 2))));

  const double most_bytes = 0.9 * host_memory_bytes();
  const auto take_document = [&](const std::string& document) {
    const bool follows = !text.empty() && !document.empty();
    if (follows && !frame.is_empty()) all.starts.push_back(text.size());
    if (follows && frame.is_empty()) text += "\n\n";
    require(static_cast<double>(text.size()) < most_bytes, "this text does not fit in memory");
    return (text += document).size() < enough;
  };
  for (const fs::path& file : files) {
    const size_t start = text.size();
    if (start >= enough) break;
    switch (const DataFormat format = format_of(file, options.format)) {
      case DataFormat::jsonl:
        read_json_lines(file, encoding, options.text_field, take_document);
        continue;
      case DataFormat::tokens:
        refuse(
            "{} holds token ids, and text is needed here; if it is text, give --data-format text",
            file.string());
      case DataFormat::automatic: append_plain_text(file, encoding, text, enough); break;
      case DataFormat::text:
      case DataFormat::raw:
        append_text_file(file, encoding, text, {.unpacks = format == DataFormat::text});
        break;
    }
    if (!frame.is_empty() && !options.joins_files && start > 0 && text.size() > start)
      all.starts.push_back(start);
  }
  return all;
}

}  // namespace clearhead
