#include "lab/support/host_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "tensor/error.hpp"

namespace clearhead {

double host_memory_bytes() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const char* limit_file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(limit_file) >> limit) bytes = std::min(bytes, limit);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
  return bytes;
}

void require_host_memory(double bytes, std::string_view what, std::string_view advice) {
  constexpr double gibibyte = 1 << 30;
  require(bytes <= host_memory_bytes(),
          "{} needs at least {:.1f} GiB of memory, and there is {:.1f}{}", what, bytes / gibibyte,
          host_memory_bytes() / gibibyte, advice);
}

}  // namespace clearhead
