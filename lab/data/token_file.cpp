#include "lab/data/token_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include <zlib.h>
#include <algorithm>
#include <bit>
#include <sstream>
#include "lab/support/byte_source.hpp"
#include "lab/support/host_memory.hpp"
#include "lab/support/text.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

using Header = std::array<int32_t, 256>;

struct Layout {
  int32_t magic, version;
  int64_t id_bytes;
};

constexpr std::array layouts = {Layout{20240520, 1, 2}, Layout{20240801, 7, 4}};

constexpr std::string_view numpy_magic = "\x93NUMPY";

const Layout* layout_of(std::string_view bytes) {
  int32_t magic = 0;
  bytes.copy(reinterpret_cast<char*>(&magic), sizeof(magic));
  for (const Layout& layout : layouts) {
    if (layout.magic == magic) return &layout;
  }
  return nullptr;
}

Shard whole_file(const std::filesystem::path& path) {
  const auto [read, is_compressed] = unpacked_bytes(path);
  if (is_compressed || !std::filesystem::is_regular_file(path) || std::filesystem::is_empty(path)) {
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

void advise(const Shard& shard, int pattern) {
  if (shard.is_mapped) madvise(const_cast<void*>(shard.owner.get()), shard.packed.size(), pattern);
}

void set_type(Shard& shard, TokenType type) {
  const int index = static_cast<int>(type) - 1;  // four unsigned widths, and then four signed
  shard.id_bytes = int64_t{1} << index % 4;
  shard.is_signed = index >= 4;
}

void read_shard_header(Shard& shard, const Layout& layout) {
  const std::string name = shard.file;
  Header header = {};
  shard.packed.remove_prefix(
      shard.packed.copy(reinterpret_cast<char*>(header.data()), sizeof(header)));
  require(header[1] == layout.version, "{} is a shard of version {}, and only {} is known", name,
          header[1], layout.version);
  shard.id_bytes = layout.id_bytes;
  require(std::ssize(shard.packed) == header[2] * layout.id_bytes,
          "{} is damaged or cut short: its header says {} tokens of {} bytes, and {} bytes follow",
          name, header[2], layout.id_bytes, shard.packed.size());
}

// After the magic string come a version, the header's length, and a Python literal such as
// {'descr': '<u2', 'fortran_order': False, 'shape': (3, 4), }.
void read_numpy_header(Shard& shard) {
  const std::string name = shard.file;
  const size_t start = shard.packed.size() > 6 && shard.packed[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  if (shard.packed.size() >= start) std::memcpy(&length, &shard.packed[8], start - 8);
  require(start + length <= shard.packed.size(), "{} is cut short in its header", name);
  const std::string_view header = shard.packed.substr(start, length);
  shard.packed.remove_prefix(start + length);
  const auto entry = [&](std::string_view key, char end) {
    const size_t at = header.find(key);
    require(at != header.npos, "{} is not a NumPy array of plain integers", name);
    const std::string_view rest = header.substr(at + key.size());
    return std::string(rest.substr(0, rest.find(end)));
  };

  const std::string type = entry("'descr': '", '\'');
  require(type.size() == 3 && (type[1] == 'u' || type[1] == 'i') &&
              std::string_view("1248").find(type[2]) != type.npos,
          "{} holds NumPy's type {}, and token ids must be integers; convert it with astype", name,
          type.substr(0, 16));
  shard.is_big_endian = type[0] == '>';
  shard.is_signed = type[1] == 'i';
  shard.id_bytes = type[2] - '0';
  require(entry("'fortran_order': ", ',') == "False",
          "{} is in Fortran order; save numpy.ascontiguousarray of it", name);
  double count = 1;
  std::istringstream sizes(with_all_replaced(entry("'shape': (", ')'), ",", " "));
  for (double size = 0; sizes >> size;) count *= size;
  require(count * static_cast<double>(shard.id_bytes) == static_cast<double>(shard.packed.size()),
          "{} is damaged or cut short: its header says {} tokens of {} bytes, and {} bytes follow",
          name, count, shard.id_bytes, shard.packed.size());
}

// Read as uint16, wider ids alternate between a low half that is large and a high half near zero.
TokenType type_of_bare_ids(const Shard& shard) {
  constexpr int64_t blocks = 64, block_bytes = 4096;
  const int64_t groups = std::ssize(shard.packed) / 8;
  std::array<int64_t, 4> largest = {};  // at each of the four places in eight bytes
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = groups * block / blocks;
    for (int64_t i = 4 * first; i < 4 * std::min(first + block_bytes / 8, groups); ++i) {
      uint16_t half = 0;
      std::memcpy(&half, &shard.packed[2 * i], 2);
      if (half != 0xFFFF)
        largest.at(i % 4) = std::max<int64_t>(largest.at(i % 4), half);  // a negative id's
    }
    shard.release(4 * first, block_bytes / 2);
  }
  const int64_t low = std::max(largest[0], largest[2]), high = std::max(largest[1], largest[3]);
  if (low <= 64 * high && high <= 64 * low) return TokenType::uint16;
  const bool looks_64 = largest[2] + largest[3] == 0;
  // uint16 cannot hold such a vocabulary.
  if (low > high && !looks_64 && shard.vocabulary > 1 << 16) return TokenType::uint32;
  refuse(
      "{} has no header, and its ids look wider than uint16, perhaps {}; give their type with "
      "--token-type",
      shard.file.string(),
      low < high ? "floats or big-endian"
      : looks_64 ? "int64"
                 : "uint32");
}

// Whether every id of this part is in the vocabulary. Negative ids read as large ones.
template <class Id>
bool fits(std::string_view part, int64_t vocabulary) {
  Id largest = 0;
  for (size_t at = 0; at < part.size(); at += sizeof(Id)) {
    Id id = 0;
    std::memcpy(&id, &part[at], sizeof(Id));
    largest = std::max(largest, id);
  }
  return largest < static_cast<uint64_t>(vocabulary);
}

}  // namespace

Shard open_token_file(const std::filesystem::path& path, int64_t vocabulary,
                      const CorpusOptions& options) {
  Shard shard = whole_file(path);
  shard.vocabulary = vocabulary;
  shard.file = path;
  const bool is_given = options.token_type != TokenType::automatic;
  Shard as_given = shard;
  if (is_given) set_type(as_given, options.token_type);
  if (const Layout* layout = layout_of(shard.packed)) {
    read_shard_header(shard, *layout);
  } else if (is_given && !shard.packed.starts_with(numpy_magic)) {
    shard = as_given;
  } else if (!options.as_format_1) {  // whose bare files were always uint16
    shard.packed.starts_with(numpy_magic) ? read_numpy_header(shard)
                                          : set_type(shard, type_of_bare_ids(shard));
  }
  require(!is_given || shard.id_bytes == as_given.id_bytes,
          "the header of {} says that its ids have {} bytes; leave out --token-type", path.string(),
          shard.id_bytes);
  require(std::ssize(shard.packed) % shard.id_bytes == 0,
          "{} has an odd number of bytes for ids of {} bytes each. It may be cut short, or need "
          "--token-type; if it is text, give --data-format text",
          path.string(), shard.id_bytes);
  return shard;
}

void check_and_hash(const Shard& shard, Hash& hash) {
  constexpr int64_t block = 1 << 18;
  const auto fit = std::array{fits<uint8_t>, fits<uint16_t>, fits<uint32_t>, fits<uint64_t>}.at(
      std::countr_zero<uint64_t>(shard.id_bytes));
  const int64_t limit = shard.is_signed && shard.id_bytes < 4
                            ? std::min(shard.vocabulary, int64_t{1} << (8 * shard.id_bytes - 1))
                            : shard.vocabulary;
  const auto checksum = [&](int64_t first, int64_t count) {
    const std::string_view part =
        shard.packed.substr(first * shard.id_bytes, count * shard.id_bytes);
    if (std::vector<int64_t> ids; shard.is_big_endian || !fit(part, limit))
      shard.append_ids(first, count, ids);  // which names the bad id
    const uint64_t sum = crc32_z(0, reinterpret_cast<const Bytef*>(part.data()), part.size());
    shard.release(first, count);
    return sum;
  };
  // The holes of a sparse file are all zeros, so only the first is read.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      shard.is_mapped ? std::fopen(shard.file.c_str(), "rb") : nullptr, std::fclose);
  const auto is_hole = [&](int64_t first) {
    if (!file) return false;
    const int64_t header = shard.packed.data() - static_cast<const char*>(shard.owner.get());
    const int64_t data = lseek(fileno(file.get()), header + first * shard.id_bytes, SEEK_DATA);
    return data < 0 ? errno == ENXIO : data >= header + (first + block) * shard.id_bytes;
  };
  std::optional<uint64_t> of_hole;
  hash.add(fmt::format("{} ids of {} bytes", shard.size(), shard.id_bytes));
  advise(shard, MADV_SEQUENTIAL);
  for (int64_t first = 0; first < shard.size(); first += block) {
    const int64_t count = std::min(block, shard.size() - first);
    const bool is_skipped = count == block && is_hole(first);
    if (is_skipped && !of_hole) of_hole = checksum(first, count);
    hash.add(std::to_string(is_skipped ? *of_hole : checksum(first, count)));
  }
  advise(shard, MADV_RANDOM);
}

void hash_sample(const Shard& shard, Hash& hash) {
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
