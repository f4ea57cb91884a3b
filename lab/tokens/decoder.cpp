#include "lab/tokens/decoder.hpp"

#include <charconv>

#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"
#include "lab/tokens/bpe.hpp"

namespace clearhead {

Decoder::Decoder(const Json& description, bool is_byte_level) : is_byte_level_(is_byte_level) {
  if (!description.is_null()) reading("decoder", [&] { add(description); });
}

void Decoder::add(const Json& step) {
  const std::string type = step.at("type");
  if (type == "Sequence") {
    for (const Json& inner : step.at("decoders")) add(inner);
  } else if (is_byte_level_) {
    require_among(step, "type", {"ByteLevel", "Fuse"});
  } else if (type == "Metaspace") {
    space_ = step.at("replacement");
    strips_first_space_ = value_or<std::string>(step, "prepend_scheme", "always") != "never" &&
                          value_or(step, "add_prefix_space", true);
  } else if (type == "Replace") {
    require_among(step, "content", {" "});
    space_ = step.at("pattern").at("String");
  } else if (type == "Strip") {
    require_among(step, "content", {" "});
    require_among(step, "start", {0, 1});
    require_among(step, "stop", {0});
    strips_first_space_ = step.at("start") == 1;
  } else {
    require_among(step, "type", {"ByteFallback", "Fuse"});
    reads_bytes_ |= type == "ByteFallback";
  }
}

std::string Decoder::bytes_of(const std::string& spelling) const {
  if (is_byte_level_) return bytes_spelled(spelling);
  if (reads_bytes_ && spelling.size() == 6 && spelling.starts_with("<0x") &&
      spelling.back() == '>') {
    unsigned char byte = 0;
    if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr == &spelling[5])
      return {static_cast<char>(byte)};
  }
  return with_all_replaced(spelling, space_, " ");
}

}  // namespace clearhead
