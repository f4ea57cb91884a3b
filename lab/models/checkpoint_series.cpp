#include "lab/models/checkpoint_series.hpp"

#include <algorithm>
#include <charconv>

#include "lab/models/model_folder.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

std::optional<int64_t> number_at(std::string_view text) {
  int64_t number = 0;
  const bool is_read =
      std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
  return is_read && number >= 0 ? std::optional(number) : std::nullopt;
}

// OLMo's revisions go on after the number: stage1-step150-tokens1B.
std::optional<int64_t> step_of(const std::string& name) {
  const std::string last = (fs::path(name) / "").lexically_normal().parent_path().filename();
  for (const std::string_view word : {"checkpoint-", "step"}) {
    if (const size_t at = last.rfind(word); at != last.npos)
      return number_at(std::string_view(last).substr(at + word.size()));
  }
  return std::nullopt;
}

void sort_by_step(std::vector<NamedModel>& models) {
  if (std::any_of(models.begin(), models.end(),
                  [](const NamedModel& model) { return !model.step; }))
    return;
  std::stable_sort(models.begin(), models.end(),
                   [](const NamedModel& a, const NamedModel& b) { return a.step < b.step; });
}

}  // namespace

std::vector<NamedModel> checkpoints_in(const fs::path& folder) {
  std::vector<NamedModel> found;
  if (!fs::is_directory(folder)) return found;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    const std::string name = path.filename();
    if (name.starts_with("checkpoint-") && step_of(name) &&
        std::isdigit(static_cast<unsigned char>(name.back())) != 0 && fs::is_directory(path))
      found.push_back({path, find_model(path), step_of(name)});
  }
  sort_by_step(found);
  return found;
}

std::vector<NamedModel> find_models(const std::vector<std::string>& names) {
  std::vector<NamedModel> models;
  for (const std::string& name : names) {
    const std::vector<NamedModel> inside = checkpoints_in(name);
    models.insert(models.end(), inside.begin(), inside.end());
    if (inside.empty()) models.push_back({name, find_model(name), step_of(name)});
  }
  sort_by_step(models);
  return models;
}

}  // namespace clearhead
