// A launch names a kernel by its address in this program. The program's own symbols give that
// address a name, and the name finds the kernel's translation.
#include "tests/cuda/ptx/machine.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <map>

#include "tensor/error.hpp"

namespace emulator::translated {
namespace {

std::map<std::string, Translated>& by_name() {
  static std::map<std::string, Translated> kernels;
  return kernels;
}

std::map<u64, Translated> by_offset() {
  std::map<u64, Translated> kernels;
  const std::string command = fmt::format("nm --defined-only /proc/{}/exe", getpid());
  std::FILE* symbols = popen(command.c_str(), "r");  // NOLINT(cert-env33-c)
  for (std::array<char, 4096> line{}; std::fgets(line.data(), line.size(), symbols) != nullptr;) {
    const std::string text = line.data();
    const size_t name = text.rfind(' ') + 1;
    const auto found = by_name().find(text.substr(name, text.size() - name - 1));
    if (found != by_name().end()) kernels[std::stoull(text, nullptr, 16)] = found->second;
  }
  pclose(symbols);
  return kernels;
}

Translated find_translation(KernelAddress kernel) {
  static const std::map<u64, Translated> kernels = by_offset();
  Dl_info program{};
  dladdr(reinterpret_cast<void*>(kernel), &program);
  const auto found =
      kernels.find(reinterpret_cast<u64>(kernel) - reinterpret_cast<u64>(program.dli_fbase));
  if (found == kernels.end())
    throw clearhead::Failure("a kernel was launched that the PTX does not have");
  return found->second;
}

}  // namespace

Registered::Registered(const char* name, Translated kernel) {
  by_name()[name] = kernel;
  translation_of = find_translation;
}

}  // namespace emulator::translated
