#include "tensor/safetensors_reader.hpp"

#include <algorithm>
#include <bit>

#include "tensor/create.hpp"
#include "tensor/json.hpp"

namespace clearhead {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr uint64_t largest_header = 100'000'000;

using Entry = SafetensorsReader::Entry;

int64_t element_bytes(const std::string& code, const std::string& name) {
  static const std::map<std::string, int64_t> sizes = {
      {"BOOL", 1}, {"U8", 1},  {"I8", 1},  {"F8_E4M3", 1}, {"F8_E5M2", 1},
      {"U16", 2},  {"I16", 2}, {"F16", 2}, {"BF16", 2},    {"U32", 4},
      {"I32", 4},  {"F32", 4}, {"U64", 8}, {"I64", 8},     {"F64", 8}};
  require(sizes.contains(code), "\"{}\" has the dtype {}, which is not supported", name, code);
  return sizes.at(code);
}

Shape whole_numbers(const Json& list, const std::string& name) {
  const auto is_count = [](const Json& value) { return value.is_number_unsigned(); };
  require(list.is_array() && std::all_of(list.begin(), list.end(), is_count),
          "the shape and offsets of \"{}\" must be lists of whole numbers", name);
  require(list.size() <= max_rank, "\"{}\" has more than {} axes", name, max_rank);
  return list.get<std::vector<int64_t>>();
}

Entry parse_entry(const std::string& name, const Json& fields) {
  const auto code = fields.at("dtype").get<std::string>();

  const Shape shape = whole_numbers(fields.at("shape"), name);
  const Shape offsets = whole_numbers(fields.at("data_offsets"), name);
  const int64_t bytes = shape.numel() * element_bytes(code, name);
  require(offsets.size() == 2 && 0 <= offsets[0] && offsets[0] <= offsets[1] &&
              offsets[1] - offsets[0] == bytes,
          "\"{}\" is {} {}, which takes {} bytes, but its offsets are {}", name, code, shape, bytes,
          offsets);
  return {code, shape, offsets[0], offsets[1]};
}

// Sorted by offset, the entries must cover the data exactly.
void check_coverage(const std::map<std::string, Entry>& entries, int64_t data_bytes) {
  std::multimap<std::pair<int64_t, int64_t>, std::string_view> by_offset;
  for (const auto& [name, entry] : entries)
    by_offset.emplace(std::pair(entry.begin, entry.end), name);
  int64_t covered = 0;
  for (const auto& [range, name] : by_offset) {
    require(range.first == covered, "\"{}\" starts at byte {}, but the data before it ends at {}",
            name, range.first, covered);
    covered = range.second;
  }
  require(covered == data_bytes, "{}: its header lists {} bytes of data, and it has {}",
          covered > data_bytes ? "it is cut short" : "it has trailing bytes", covered, data_bytes);
}

// IEEE's half precision has 5 bits of exponent and 10 of fraction. An f32 holds each value exactly.
float widen_half(std::uint16_t bits) {
  const std::uint32_t exponent = (bits >> 10) & 0x1FU, fraction = bits & 0x3FFU;
  const std::uint32_t rebiased = exponent == 0x1F ? 0xFF : exponent + (127 - 15);
  const float size = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                   : std::bit_cast<float>(rebiased << 23 | fraction << 13);
  return (bits & 0x8000U) != 0 ? -size : size;
}

Tensor widen_halves(const Tensor& stored) {
  Tensor wide = empty(stored.shape(), DType::f32);
  const auto* halves = static_cast<const std::uint16_t*>(Array(stored).data);
  std::transform(halves, halves + stored.numel(), static_cast<float*>(Array(wide).data),
                 widen_half);
  return wide;
}

}  // namespace

SafetensorsReader::SafetensorsReader(std::filesystem::path path)
    : path_(std::move(path)), file_(path_, File::Mode::read) {
  reading(path_.string(), [&] { read_header(); });
}

void SafetensorsReader::read_header() {
  require(std::filesystem::is_regular_file(path_), "it is not a regular file");
  const uint64_t file_bytes = std::filesystem::file_size(path_);
  uint64_t header_bytes = 0;
  require(file_.read(&header_bytes, 8) == 8, "it is too short to be a safetensors file");
  require(std::memcmp(&header_bytes, "version ", 8) != 0,
          "it is only a Git LFS pointer; git lfs pull fetches the weights");
  require(header_bytes <= largest_header,
          "it is not a safetensors file, or its header is over the limit of {} bytes",
          largest_header);
  require(8 + header_bytes <= file_bytes, "it is cut short, in its header");
  std::string text(header_bytes, ' ');
  file_.read(text.data(), std::ssize(text));
  const Json header = parse_json(text);
  require(header.is_object(), "its header is not a JSON object");

  for (const auto& item : header.items()) {
    if (item.key() != metadata_key) {
      entries_[item.key()] = parse_entry(item.key(), item.value());
    } else if (!item.value().is_null()) {
      item.value().get_to(metadata_);
    }
  }
  data_start_ = static_cast<int64_t>(8 + header_bytes);
  check_coverage(entries_, static_cast<int64_t>(file_bytes) - data_start_);
}

Tensor SafetensorsReader::read_rows(const std::string& name, int64_t first_row,
                                    const Shape& shape) {
  const Entry& entry = entries_.at(name);
  const bool is_half = entry.dtype == "F16";  // read into a bf16 tensor, which has the same size
  const auto known =
      std::find(dtype_codes.begin(), dtype_codes.end(), is_half ? "BF16" : entry.dtype);
  require(known != dtype_codes.end(), "{}: \"{}\" has the dtype {}, which is not supported",
          path_.string(), name, entry.dtype);
  const Tensor x = empty(shape, static_cast<DType>(known - dtype_codes.begin()));
  auto* bytes = static_cast<unsigned char*>(Array(x).data);
  const int64_t count = x.numel() * size_of(x.dtype());
  file_.seek(data_start_ + entry.begin + (first_row > 0 ? count / shape[0] * first_row : 0));
  require(file_.read(bytes, count) == count, "{}: it is cut short, in \"{}\"", path_.string(),
          name);
  require(x.dtype() != DType::boolean ||
              std::all_of(bytes, bytes + count, [](unsigned char byte) { return byte <= 1; }),
          "{}: \"{}\" is BOOL, but holds a byte that is neither 0 nor 1", path_.string(), name);
  return is_half ? widen_halves(x) : x;
}

Tensor SafetensorsReader::read(const std::string& name) {
  require(entries_.contains(name), "{}: it has no tensor \"{}\"", path_.string(), name);
  return read_rows(name, 0, entries_[name].shape);
}

void SafetensorsReader::read_in_pieces(const std::string& name, const PieceVisitor& visit) {
  constexpr int64_t piece_elements = 1 << 17;
  if (!entries_.contains(name) || entries_[name].shape.numel() <= piece_elements)
    return visit(0, read(name));
  const Shape& shape = entries_[name].shape;
  const int64_t rows = std::max<int64_t>(piece_elements / shape.without(0).numel(), 1);
  for (int64_t first = 0; first < shape[0]; first += rows) {
    visit(first, read_rows(name, first, shape.with(0, std::min(rows, shape[0] - first))));
  }
}

}  // namespace clearhead
