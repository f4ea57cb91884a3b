#include "lab/records/metrics.hpp"

#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

void visit_numbers(const std::string& name, const Json& value, std::vector<size_t>& place,
                   const NumberVisitor& visit) {
  require(place.size() <= 8, "a metric's lists are nested more than 8 deep");
  if (value.is_number() || value.is_null()) visit(name, place, number_or_nan(value));
  if (!value.is_array()) return;
  for (place.push_back(0); place.back() < value.size(); ++place.back())
    visit_numbers(name, value[place.back()], place, visit);
  place.pop_back();
}

}  // namespace

void for_each_number(const Json& line, const NumberVisitor& visit) {
  std::vector<size_t> place;
  for (const auto& item : line.items()) {
    if (item.key() != "step") visit_numbers(item.key(), item.value(), place, visit);
  }
}

uint64_t read_metrics(const std::filesystem::path& path,
                      const std::function<bool(const Json&)>& visit,
                      std::optional<int64_t> last_wanted) {
  constexpr size_t chunk_bytes = 1 << 16, most_line_bytes = 4 << 20;
  if (!std::filesystem::exists(path) || last_wanted == 0) return 0;
  require(std::filesystem::is_regular_file(path), "{} is not a file", path.string());

  int64_t number = 1, last_step = -1;
  const auto place = [&] { return fmt::format("{}, line {}", path.string(), number); };
  const auto take = [&](std::string_view text) {
    const Json line = parse_python_json(text);
    const auto step = line.find("step");
    require(step != line.end() && step->is_number_unsigned() && step->get<double>() < 1e15,
            "it needs a whole number for \"step\"");
    require(*step > last_step, "step {} cannot follow step {}", step->get<int64_t>(), last_step);
    last_step = *step;
    return visit(line);
  };

  File file(path, File::Mode::read);
  std::string chunk(chunk_bytes, '\0'), unfinished;
  uint64_t accepted = 0;
  while (const int64_t count = file.read(chunk.data(), chunk_bytes)) {
    unfinished.append(chunk, 0, count);
    size_t start = 0;
    for (size_t end = 0; (end = unfinished.find('\n', start)) != unfinished.npos; start = end + 1) {
      const std::string_view line = std::string_view(unfinished).substr(start, end - start);
      if (line.find_first_not_of(" \t\r") != line.npos &&
          !reading(place(), [&] { return take(line); }))
        return accepted;
      accepted += line.size() + 1;
      if (last_step == last_wanted) return accepted;
      ++number;
    }
    unfinished.erase(0, start);
    require(unfinished.size() <= most_line_bytes, "{} is over the limit of {} bytes", place(),
            most_line_bytes);
  }
  // A last line may lack only its line end. One that was cut short is not JSON.
  const bool is_whole = [&] {
    try {
      return parse_python_json(unfinished).is_object();
    } catch (const Json::exception&) {
      return false;
    }
  }();
  return is_whole && reading(place(), [&] { return take(unfinished); })
             ? accepted + unfinished.size() + 1
             : accepted;
}

MetricsLog::MetricsLog(const std::filesystem::path& path, int64_t steps_done)
    : path_(path), file_(path, File::Mode::append) {
  const auto is_kept = [&](const Json& line) {
    if (line.at("step") > steps_done) return false;
    ++lines_;
    return true;
  };
  bytes_ = read_metrics(path, is_kept, steps_done);
  if (bytes_ > std::filesystem::file_size(path_)) file_.write("\n");
  std::filesystem::resize_file(path_, bytes_);
}

Json MetricsLog::append(int64_t step, const Measurements& measured) {
  Json fields = {{"step", step}};
  for (const auto& [name, value] : measured) fields[name] = tensor_to_json(value);
  const std::string line = json_line(fields);
  try {
    file_.write(line);
  } catch (const Failure&) {
    std::filesystem::resize_file(path_, bytes_);
    throw;
  }
  bytes_ += line.size();
  ++lines_;
  return fields;
}

}  // namespace clearhead
