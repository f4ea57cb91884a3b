#include "lab/support/text.hpp"

#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "lab/support/byte_source.hpp"
#include "lab/support/host_memory.hpp"
#include "tensor/error.hpp"

namespace clearhead {
namespace {

using Converter = std::unique_ptr<UConverter, void (*)(UConverter*)>;

Converter open_converter(const char* encoding) {
  UErrorCode status = U_ZERO_ERROR;
  Converter converter(ucnv_open(encoding, &status), ucnv_close);
  require(U_SUCCESS(status), "--encoding: no encoding is called \"{}\"", encoding);
  ucnv_setToUCallBack(converter.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  return converter;
}

// Windows ends a line with "\r\n", and old Macs with "\r".
void normalise_line_ends(std::string& text, size_t start) {
  size_t kept = start;
  for (size_t i = start; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
}

// A chunk at a time, so that a large file is never held twice.
void append_decoded(const std::filesystem::path& path, const std::string& encoding,
                    bool keeps_utf8_mark, std::string& text, const TextOptions& options) {
  constexpr int64_t chunk = 1 << 16;
  static const double most_bytes = 0.9 * host_memory_bytes();
  const auto [read, is_compressed] = options.unpacks ? unpacked_bytes(path) : bytes_of_file(path);
  std::vector<char> bytes(chunk), converted(chunk);
  int64_t count = read(bytes.data(), chunk);
  if (options.check_start) options.check_start({bytes.data(), static_cast<size_t>(count)});

  UErrorCode status = U_ZERO_ERROR;
  auto [marked, mark_bytes] = byte_order_mark({bytes.data(), static_cast<size_t>(count)});
  const char* source_encoding = marked != nullptr ? marked : encoding.c_str();
  const Converter from = open_converter(source_encoding), to = open_converter("UTF-8");

  if (keeps_utf8_mark && std::string_view(source_encoding) == "UTF-8") mark_bytes = 0;

  std::array<UChar, 1024> pivot{};
  UChar *pivot_source = pivot.data(), *pivot_target = pivot.data();
  const char* source = bytes.data() + mark_bytes;
  for (int64_t chunk_offset = 0;;) {
    const bool is_last = count < chunk;
    char* target = converted.data();
    status = U_ZERO_ERROR;
    ucnv_convertEx(to.get(), from.get(), &target, converted.data() + chunk, &source,
                   bytes.data() + count, pivot.data(), &pivot_source, &pivot_target,
                   pivot.data() + pivot.size(), 0, is_last ? 1 : 0, &status);
    text.append(converted.data(), target);
    if (status == U_BUFFER_OVERFLOW_ERROR) continue;
    if (U_FAILURE(status)) {
      int8_t bad_bytes = 32;
      status = U_ZERO_ERROR;
      ucnv_getInvalidChars(from.get(), converted.data(), &bad_bytes, &status);
      refuse(
          "{} is not {} at byte {}; name its encoding with --encoding, such as --encoding "
          "windows-1252, or save it as UTF-8",
          path.string(), source_encoding, chunk_offset + (source - bytes.data()) - bad_bytes);
    }
    if (is_last || (options.wants_more && !options.wants_more())) break;
    require(static_cast<double>(text.size()) < most_bytes,
            "{} has more text than fits in memory; tokenize --out makes token files, which need "
            "not fit",
            path.string());
    chunk_offset += std::exchange(count, read(bytes.data(), chunk));
    source = bytes.data();
  }
  // Only the checksum at the end of a compressed file shows that the part which was read is sound.
  while (is_compressed && count == chunk) count = read(bytes.data(), chunk);
}

}  // namespace

void append_text_file(const std::filesystem::path& path, const std::string& encoding,
                      std::string& text, const TextOptions& options) {
  const size_t start = text.size();
  append_decoded(path, encoding, false, text, options);
  normalise_line_ends(text, start);
}

std::string exact_text(const std::filesystem::path& path, const std::string& encoding,
                       const TextOptions& options) {
  std::string text;
  append_decoded(path, encoding, true, text, options);
  return text;
}

std::string WholeCharacters::add(std::string_view bytes) {
  held_ += bytes;
  auto whole = static_cast<int32_t>(held_.size());
  U8_TRUNCATE_IF_INCOMPLETE(reinterpret_cast<const uint8_t*>(held_.data()), 0, whole);
  return valid_utf8(std::exchange(held_, held_.substr(whole)).substr(0, whole));
}

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  return icu::UnicodeString::fromUTF8({bytes.data(), static_cast<int32_t>(bytes.size())})
      .toUTF8String(text);
}

std::pair<const char*, size_t> byte_order_mark(std::string_view start) {
  UErrorCode status = U_ZERO_ERROR;
  int32_t length = 0;
  const char* encoding = ucnv_detectUnicodeSignature(
      start.data(), static_cast<int32_t>(start.size()), &length, &status);
  // ICU also knows marks of UTF-7 and others, with which an ordinary text might happen to start.
  const std::string_view name = encoding != nullptr ? encoding : "";
  if (name != "UTF-8" && !name.starts_with("UTF-16") && !name.starts_with("UTF-32"))
    return {nullptr, 0};
  return {encoding, length};
}

size_t end_of_character(std::string_view utf8, size_t at) {
  U8_FWD_1(reinterpret_cast<const uint8_t*>(utf8.data()), at, utf8.size());
  return at;
}

size_t character_count(std::string_view utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char byte) { return !U8_IS_TRAIL(byte); });
}

std::string with_all_replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; !from.empty() && (at = text.find(from)) != text.npos;
       text.remove_prefix(at + from.size()))
    result.append(text.substr(0, at)).append(to);
  return result.append(text);
}

std::string printable(std::string_view text) {
  icu::UnicodeString letters =
      icu::UnicodeString::fromUTF8({text.data(), static_cast<int32_t>(text.size())});
  for (int32_t i = 0; i < letters.length(); ++i) {
    if (letters[i] != u'\n' && u_charType(letters[i]) == U_CONTROL_CHAR) letters.setCharAt(i, u'.');
  }
  std::string shown;
  return letters.toUTF8String(shown);
}

std::string in_lower_case(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

}  // namespace clearhead
