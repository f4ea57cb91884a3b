// What an experiment says of a statement, for `claims` and for `paper`.
#pragma once

#include <cstdint>

namespace clearhead {

enum class Verdict : std::uint8_t { holds, mixed, fails, untested };

}  // namespace clearhead
