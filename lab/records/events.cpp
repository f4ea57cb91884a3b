#include "lab/records/events.hpp"

#include <bit>
#include <chrono>
#include <cmath>

#include "tensor/json.hpp"

namespace clearhead {
namespace {

// The few pieces of protobuf that an Event needs. A field starts with 8 · its number + its kind.
template <class Number>
std::string fixed(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

std::string whole_field(uint64_t field, uint64_t number) {
  return varint(8 * field) + varint(number);
}
std::string double_field(uint64_t field, double number) {
  return varint(8 * field + 1) + fixed(number);
}
std::string bytes_field(uint64_t field, const std::string& bytes) {
  return varint(8 * field + 2) + varint(bytes.size()) + bytes;
}
std::string float_field(uint64_t field, float number) {
  return varint(8 * field + 5) + fixed(number);
}

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// TensorBoard reads the files in the order of their names, so the new name must come last.
std::filesystem::path fresh_event_path(const std::filesystem::path& folder) {
  constexpr std::string_view start = "events.out.tfevents.";
  std::filesystem::create_directories(folder);
  double seconds = std::floor(wall_time());
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder)) {
    if (const std::string name = path.filename(); name.starts_with(start))
      seconds = std::max(seconds,
                         static_cast<double>(std::strtoll(&name[start.size()], nullptr, 10)) + 1);
  }
  return folder / fmt::format("{}{:.0f}.clearhead", start, seconds);
}

}  // namespace

uint32_t crc32c(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78);
  }
  return ~crc;
}

std::string masked_crc(std::string_view bytes) {
  return fixed<uint32_t>(std::rotr(crc32c(bytes), 15) + 0xA282EAD8);
}

EventFile::EventFile(const std::filesystem::path& folder, const std::filesystem::path& metrics,
                     int64_t first_step)
    : file_(fresh_event_path(folder), File::Mode::write) {
  write_record(double_field(1, wall_time()) + bytes_field(3, "brain.Event:2"));
  // A session's start purges. TensorBoard skips the first one that it ever sees, so there are two.
  for (int copy = 0; copy < 2; ++copy)
    write_record(double_field(1, wall_time()) + whole_field(2, first_step) +
                 bytes_field(7, whole_field(1, 1)));
  read_metrics(metrics, [&](const Json& line) {
    if (line.at("step") >= first_step) append(line);
    return true;
  });
}

void EventFile::append(const Json& line) {
  std::map<std::string, double> by_tag;
  for_each_number(line,
                  [&](const std::string& name, const std::vector<size_t>& place, double value) {
                    const auto take = [&](const std::string& tag) {
                      double& kept = by_tag.try_emplace(tag, value).first->second;
                      if (std::isnan(value) || (name == "entropy" ? value < kept : value > kept))
                        kept = value;
                    };
                    take(name);
                    if (!place.empty()) take(fmt::format("{}/layer_{}", name, place[0]));
                  });
  std::string summary;
  for (const auto& [tag, value] : by_tag)
    summary += bytes_field(1, bytes_field(1, tag) + float_field(2, static_cast<float>(value)));
  write_record(double_field(1, wall_time()) + whole_field(2, line.at("step")) +
               bytes_field(5, summary));
}

void EventFile::write_record(const std::string& event) {
  const std::string length = fixed<uint64_t>(event.size());
  file_.write(length + masked_crc(length) + event + masked_crc(event));
}

}  // namespace clearhead
