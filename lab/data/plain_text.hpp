// A model will learn any bytes, and the loss of a file that is not text can even look good. So such
// a file is refused, for what it is.
#pragma once

#include <filesystem>

namespace clearhead {

// As append_text_file, unpacking it if need be. It may stop once the text has `enough` bytes.
void append_plain_text(const std::filesystem::path& path, const std::string& encoding,
                       std::string& text, size_t enough = std::string::npos);

}  // namespace clearhead
