// A system that overcommits memory says yes to any allocation, and kills the process later. So what
// cannot fit is refused from its sizes, before anything is allocated.
#pragma once

#include <string_view>

namespace clearhead {

// The least of the machine's memory, the container's limit and the process's.
double host_memory_bytes();

void require_host_memory(double bytes, std::string_view what, std::string_view advice = "");

}  // namespace clearhead
