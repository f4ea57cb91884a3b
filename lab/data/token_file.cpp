#include "lab/data/token_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "lab/support/byte_source.hpp"
#include "lab/support/host_memory.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

using Header = std::array<int32_t, 256>;

struct Layout {
  int32_t magic, version;
  int64_t id_bytes;
};

constexpr std::array layouts = {Layout{20240520, 1, 2}, Layout{20240801, 7, 4}};

const Layout* layout_of(std::string_view bytes) {
  int32_t magic = 0;
  bytes.copy(reinterpret_cast<char*>(&magic), sizeof(magic));
  for (const Layout& layout : layouts) {
    if (layout.magic == magic) return &layout;
  }
  return nullptr;
}

Shard whole_file(const std::filesystem::path& path) {
  const ByteSource read = unpacked_bytes(path);  // which also says why a file cannot be opened
  if (!std::filesystem::is_regular_file(path) || unpacked_name(path).stem() != path.stem() ||
      std::filesystem::is_empty(path)) {
    const auto bytes = std::make_shared<std::string>();
    std::string chunk(1 << 22, 0);
    while (const int64_t count = read(chunk.data(), std::ssize(chunk)))
      require_host_memory(2.0 * static_cast<double>(bytes->append(chunk, 0, count).size()),
                          path.string(), "; unpack it, and it will be mapped");
    return {bytes, *bytes, 2};
  }
  const size_t size = std::filesystem::file_size(path);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  const int cause = errno;
  close(descriptor);
  if (start == MAP_FAILED)
    throw Failure(fmt::format("cannot map {}: {}", path.string(), std::strerror(cause)));
  madvise(start, size, MADV_RANDOM);
  return {.owner = {start, [size](void* mapping) { munmap(mapping, size); }},
          .packed = {static_cast<char*>(start), size},
          .id_bytes = 2,
          .is_mapped = true};
}

// All of a small file, and of a large one so many blocks, evenly spread from its start to its end.
void sample(const Shard& shard, Hash& hash) {
  constexpr int64_t small = 1 << 23, blocks = 64;
  const int64_t length = shard.size() <= small ? shard.size() / blocks + 1 : 2048;
  hash.add(fmt::format("{} ids", shard.size()));
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t count = std::min(length, shard.size());
    std::vector<int64_t> ids;
    shard.append_ids((shard.size() - count) * block / (blocks - 1), count, ids);
    for (const int64_t id : ids) hash.add({reinterpret_cast<const char*>(&id), 3});
  }
}

}  // namespace

Shard open_token_file(const std::filesystem::path& path, int64_t vocabulary, Hash& hash) {
  Shard shard = whole_file(path);
  shard.vocabulary = vocabulary;
  shard.file = path;
  if (const Layout* layout = layout_of(shard.packed)) {
    Header header = {};
    shard.packed.remove_prefix(
        shard.packed.copy(reinterpret_cast<char*>(header.data()), sizeof(header)));
    require(header[1] == layout->version, "{} is a shard of version {}, and only {} is known",
            path.string(), header[1], layout->version);
    shard.id_bytes = layout->id_bytes;
    require(
        std::ssize(shard.packed) == header[2] * layout->id_bytes,
        "{} is damaged or cut short: its header says {} tokens of {} bytes, and {} bytes follow",
        path.string(), header[2], layout->id_bytes, shard.packed.size());
  }
  require(shard.packed.size() % 2 == 0,
          "{} has an odd number of bytes, so it is not a file of uint16 ids; if it is text, give "
          "--data-format text",
          path.string());
  sample(shard, hash);
  return shard;
}

void require_replaceable_tokens(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return;
  std::string start(4, 0);
  const bool is_empty = File(path, File::Mode::read).read(start.data(), 4) == 0;
  require(is_empty || layout_of(start) != nullptr,
          "{} exists and is not a token file of this layout, so it is not replaced", path.string());
}

void write_token_file(const std::filesystem::path& path, const Shard& ids) {
  require(ids.size() <= INT32_MAX,
          "a token file holds {} tokens at most, and these are {}; tokenize the text in parts",
          INT32_MAX, ids.size());
  const Layout& layout = layouts[ids.id_bytes <= 2 ? 0 : 1];
  const Header header = {layout.magic, layout.version, static_cast<int32_t>(ids.size())};
  replace_file(path, [&](File& file) {
    constexpr int64_t at_once = 1 << 18;
    file.write({reinterpret_cast<const char*>(header.data()), sizeof(header)});
    for (int64_t first = 0; first < ids.size(); first += at_once) {
      std::string bytes(std::min(at_once, ids.size() - first) * layout.id_bytes, 0);
      for (int64_t i = 0; i < std::ssize(bytes) / layout.id_bytes; ++i)
        std::memcpy(&bytes[i * layout.id_bytes], &ids.packed[(first + i) * ids.id_bytes],
                    ids.id_bytes);
      file.write(bytes);
    }
  });
}

}  // namespace clearhead
