// The forms that a file of training data may have.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

namespace clearhead {

// `automatic` goes by the file's name. `raw` is text that is not even unpacked.
enum class DataFormat : std::uint8_t { automatic, text, jsonl, tokens, raw };
inline constexpr std::array data_format_names = {"auto", "text", "jsonl", "tokens", "raw"};

// The integers of a token file that has no header.
enum class TokenType : std::uint8_t {
  automatic,
  uint8,
  uint16,
  uint32,
  uint64,
  int8,
  int16,
  int32,
  int64
};
inline constexpr std::array token_type_names = {"auto", "uint8", "uint16", "uint32", "uint64",
                                                "int8", "int16", "int32",  "int64"};

// The flags that would have no effect if they were given, each with the reason.
using IdleFlags = std::map<std::string, std::string>;

}  // namespace clearhead
