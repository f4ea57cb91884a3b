#include "lab/data/plain_text.hpp"

#include "lab/support/text.hpp"
#include "tensor/json.hpp"

namespace clearhead {
namespace {

constexpr const char* token_file =
    "a file of token ids; name it .bin, or give --data-format tokens";
constexpr const char* json_lines =
    "JSON Lines; name it .jsonl, or give --data-format jsonl, or to learn the JSON itself, text";
constexpr const char* parquet =
    "a Parquet table. With pip's pandas and pyarrow, this converts it:\n  python3 -c \"import "
    "pandas, sys; "
    "pandas.read_parquet(sys.argv[1]).to_json(sys.argv[2], orient='records', lines=True)\" "
    "IN.parquet OUT.jsonl";

constexpr std::pair<std::string_view, const char*> signatures[] = {
    {"PK\x03\x04", "a zip archive, or an office document; unpack it, or save it as plain text"},
    {"PAR1\x15", parquet},
    {"%PDF-", "a PDF; take out its text first, as with pdftotext"},
    {"\x93NUMPY", "a NumPy array; if it holds token ids, name it .npy"},
    {"\x04\x22\x4D\x18", "compressed with lz4; unpack it first"},
    {"version https://git-lfs", "only a Git LFS pointer; git lfs pull fetches the file"},
    {"\x88\xD8\x34\x01", token_file},  // llm.c's 20240520
    {"\xA1\xD9\x34\x01", token_file}};

// Null if its start and its name give no reason to doubt it.
const char* form_of(const std::filesystem::path& path, std::string_view start) {
  for (const auto& [signature, form] : signatures) {
    if (start.starts_with(signature)) return form;
  }
  if (start.find("ustar") == 257 && start.find('\0') < 257) return "a tar archive; unpack it first";
  return path.extension() == ".parquet" ? parquet : nullptr;
}

bool starts_as_json_lines(std::string_view text) {
  for (int line = 0; line < 2; ++line) {
    const size_t end = text.find('\n');
    if (end == text.npos || !text.starts_with('{') || !Json::accept(text.substr(0, end)))
      return false;
    text.remove_prefix(end + 1);
  }
  return true;
}

void refuse_nul(const std::filesystem::path& path) {
  refuse(
      "{} is not plain text: it holds NUL bytes. It may be token ids or another binary form; if "
      "it is UTF-16 with no byte-order mark, give --encoding UTF-16LE or UTF-16BE",
      path.string());
}

std::function<void(std::string_view)> check_of_start(const std::filesystem::path& path,
                                                     const std::string& encoding) {
  return [path, encoding](std::string_view bytes) {
    if (const char* form = form_of(path, bytes))
      refuse("{} is not plain text: it is {}", path.string(), form);
    const bool is_marked = byte_order_mark(bytes).first != nullptr;
    if (encoding == "UTF-8" && !is_marked && bytes.find('\0') != bytes.npos) refuse_nul(path);
  };
}

void require_plain(const std::filesystem::path& path, std::string_view text) {
  if (text.find('\0') != text.npos) refuse_nul(path);
  require(!starts_as_json_lines(text), "{} is not plain text: it is {}", path.string(), json_lines);
}

std::vector<std::string> split_into_lines(std::string_view text) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  const char line_end = text.find('\n') != text.npos ? '\n' : '\r';
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find(line_end));
    lines.emplace_back(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

}  // namespace

void append_plain_text(const std::filesystem::path& path, const std::string& encoding,
                       std::string& text, size_t enough) {
  const size_t start = text.size();
  append_text_file(path, encoding, text,
                   {true, check_of_start(path, encoding), [&] { return text.size() < enough; }});
  require_plain(path, std::string_view(text).substr(start));
}

std::vector<std::string> lines_of_file(const std::filesystem::path& path,
                                       const std::string& encoding) {
  return split_into_lines(exact_text(path, encoding, {.unpacks = true}));
}

std::vector<std::string> plain_lines(const std::filesystem::path& path,
                                     const std::string& encoding) {
  const std::string text = exact_text(path, encoding, {true, check_of_start(path, encoding)});
  require_plain(path, text);
  return split_into_lines(text);
}

}  // namespace clearhead
