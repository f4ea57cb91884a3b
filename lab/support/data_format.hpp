// The forms that a file of training data may have.
#pragma once

#include <array>
#include <cstdint>

namespace clearhead {

// `automatic` goes by the file's name. `raw` is text that is not even unpacked.
enum class DataFormat : std::uint8_t { automatic, text, jsonl, tokens, raw };
inline constexpr std::array data_format_names = {"auto", "text", "jsonl", "tokens", "raw"};

}  // namespace clearhead
