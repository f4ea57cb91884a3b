// Between users' files and UTF-8. ICU does the decoding.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace clearhead {

struct TextOptions {
  bool unpacks = false;  // a compressed file
  // Sees the first 64 KiB before they are decoded. A pipe could not be read twice.
  std::function<void(std::string_view bytes)> check_start = {};
  // Asked after each chunk, whose line ends are still the file's. It may take text away.
  std::function<bool()> wants_more = {};
};

// Appends the file's text as UTF-8, with "\n" for each line end. A byte-order mark overrides
// `encoding`, and is dropped. Bytes that the encoding does not allow are refused, by offset.
void append_text_file(const std::filesystem::path& path, const std::string& encoding,
                      std::string& text, const TextOptions& options = {});
// The same with the line ends as they are, and UTF-8's mark kept as the character that it is.
std::string exact_text(const std::filesystem::path& path, const std::string& encoding,
                       const TextOptions& options = {});

// With U+FFFD in place of whatever is not UTF-8, as a model that writes bytes may produce.
std::string valid_utf8(std::string_view bytes);

// The encoding that a byte-order mark at the start of these bytes names, and the mark's length. The
// encoding is null if there is no mark.
std::pair<const char*, size_t> byte_order_mark(std::string_view start);

// Where the character that starts at `at` ends, in UTF-8.
size_t end_of_character(std::string_view utf8, size_t at);
size_t character_count(std::string_view utf8);
std::string with_all_replaced(std::string_view text, std::string_view from, std::string_view to);

// With control characters, which a terminal would obey, shown as dots. Line ends stay.
std::string printable(std::string_view text);

// Turns bytes that arrive in pieces, as tokens do, into valid UTF-8.
class WholeCharacters {
 public:
  // The characters that are now complete. The start of one more is held back.
  std::string add(std::string_view bytes);

 private:
  std::string held_;
};

// Changes only the ASCII letters.
std::string in_lower_case(std::string text);

}  // namespace clearhead
