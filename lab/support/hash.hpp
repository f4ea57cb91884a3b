#pragma once

#include <fmt/format.h>

#include <cstdint>

namespace clearhead {

// 64-bit FNV-1a, by which a run knows its inputs again.
class Hash {
 public:
  Hash& add(std::string_view bytes) {
    for (const unsigned char byte : bytes) state_ = (state_ ^ byte) * 0x100000001B3;
    return *this;
  }

  std::string hexadecimal() const { return fmt::format("{:016x}", state_); }

 private:
  std::uint64_t state_ = 0xCBF29CE484222325;
};

}  // namespace clearhead
