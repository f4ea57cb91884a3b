// The safetensors format: the header's length in eight bytes, a JSON header, then row-major data.
#pragma once

#include <filesystem>
#include <map>

#include "tensor.hpp"

namespace clearhead {

using NamedTensors = std::map<std::string, Tensor>;

struct TensorFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata = {};
};

// Reads F64, F32, BF16, I64 and BOOL onto the CPU, and F16 as f32. The header may take up to
// 100,000,000 bytes.
TensorFile read_safetensors(const std::filesystem::path& path);

// A file already at `path` is replaced only once the new one is complete.
void write_safetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace clearhead
