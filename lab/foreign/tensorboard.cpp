// An event file is a series of records: a length, its checksum, an Event in protobuf, and its
// checksum. The numbers of the fields are those of TensorBoard's event.proto and summary.proto.
#include <cstring>

#include "lab/foreign/table.hpp"
#include "lab/records/events.hpp"

namespace clearhead::foreign {
namespace {

template <class Number>
Number little_endian(std::string_view bytes) {
  require(bytes.size() == sizeof(Number), "a number has the wrong size");
  Number number = 0;
  std::memcpy(&number, bytes.data(), sizeof(Number));
  return number;
}

std::string_view take_bytes(std::string_view& bytes, uint64_t count) {
  require(count <= bytes.size(), "a field runs past the end of its record");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take_bytes(bytes, 1)[0]);
    number |= uint64_t{byte & 127U} << shift;
    if (byte < 128) break;
  }
  return number;
}

struct Field {
  uint64_t number, whole = 0;
  std::string_view bytes = {};
};

std::vector<Field> fields_of(std::string_view message) {
  std::vector<Field> fields;
  while (!message.empty()) {
    const uint64_t start = take_varint(message), kind = start % 8;
    Field& field = fields.emplace_back(Field{start / 8});
    if (kind == 0 || kind == 2) field.whole = take_varint(message);
    if (kind != 0) field.bytes = take_bytes(message, kind == 2 ? field.whole : kind == 1 ? 8 : 4);
  }
  return fields;
}

// Newer writers store a scalar as a tensor with one element.
std::optional<double> scalar_in_tensor(std::string_view tensor) {
  constexpr uint64_t dtype_field = 1, content = 4, double_values = 6, f32 = 1, f64 = 2;
  uint64_t dtype = 0;
  std::string bytes;
  for (const Field& field : fields_of(tensor)) {
    if (field.number == dtype_field) dtype = field.whole;
    if (content <= field.number && field.number <= double_values) bytes += field.bytes;
  }
  if (dtype == f32 && bytes.size() == 4) return little_endian<float>(bytes);
  if (dtype == f64 && bytes.size() == 8) return little_endian<double>(bytes);
  return std::nullopt;
}

void add_scalar(std::string_view summary_value, Json& row) {
  constexpr uint64_t tag_field = 1, simple_value = 2, tensor = 8;
  std::string tag;
  std::optional<double> value;
  for (const Field& field : fields_of(summary_value)) {
    if (field.number == tag_field) tag = field.bytes;
    if (field.number == simple_value) value = little_endian<float>(field.bytes);
    if (field.number == tensor) value = scalar_in_tensor(field.bytes);
  }
  if (value) row[tag] = *value;
}

Json row_in_event(std::string_view event) {
  constexpr uint64_t step_field = 2, summary = 5;
  Json row = Json::object();
  int64_t step = 0;
  for (const Field& field : fields_of(event)) {
    if (field.number == step_field) step = static_cast<int64_t>(field.whole);
    if (field.number != summary) continue;
    for (const Field& value : fields_of(field.bytes)) add_scalar(value.bytes, row);
  }
  if (!row.empty()) row["global_step"] = step;
  return row;
}

// The run may still be going on, so the file may end within a record.
void read_event_file(const std::filesystem::path& path, Table& table) {
  constexpr uint64_t header_bytes = 12, checksum_bytes = 4;
  File file(path, File::Mode::read);
  const uint64_t size = std::filesystem::file_size(path);
  const auto read = [&](uint64_t count) {
    std::string bytes(count, '\0');
    file.read(bytes.data(), static_cast<int64_t>(count));
    return bytes;
  };
  for (uint64_t at = 0; at + header_bytes + checksum_bytes <= size;) {
    const std::string length = read(8);
    const bool is_sound = read(checksum_bytes) == masked_crc(length);
    require(is_sound || at > 0, "it does not start as a TensorBoard event file does");
    require(is_sound, "the record at byte {} is damaged", at);
    const auto count = little_endian<uint64_t>(length);
    if (count > size - at - header_bytes - checksum_bytes) return;
    const std::string event = read(count), checksum = read(checksum_bytes);
    // Most bytes are images and histograms, whose checksums do not matter here.
    if (Json row = row_in_event(event); !row.empty()) {
      require(checksum == masked_crc(event), "the record at byte {} is damaged", at);
      table.rows.push_back(std::move(row));
    }
    at += header_bytes + count + checksum_bytes;
  }
}

}  // namespace

Table table_in_events(const std::vector<std::filesystem::path>& files) {
  Table table = {"TensorBoard"};
  for (const std::filesystem::path& path : files)
    reading(path.string(), [&] { read_event_file(path, table); });
  return table;
}

}  // namespace clearhead::foreign
