// A model will learn any bytes, and the loss of a file that is not text can even look good. So such
// a file is refused, for what it is.
#pragma once

#include <filesystem>
#include <vector>

namespace clearhead {

// As append_text_file, unpacking it if need be. It may stop once the text has `enough` bytes.
void append_plain_text(const std::filesystem::path& path, const std::string& encoding,
                       std::string& text, size_t enough = std::string::npos);

// The lines of a file that may be compressed, numbered as wc and sed number them. So a stray "\r"
// does not end a line, unless the file has no "\n" at all.
std::vector<std::string> lines_of_file(const std::filesystem::path& path,
                                       const std::string& encoding);
// The same, for a file that must be plain text.
std::vector<std::string> plain_lines(const std::filesystem::path& path,
                                     const std::string& encoding);

}  // namespace clearhead
