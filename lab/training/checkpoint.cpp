#include "lab/training/checkpoint.hpp"

#include "lab/models/side_files.hpp"
#include "lab/models/weight_files.hpp"
#include "lab/models/weight_names.hpp"
#include "lab/support/json_file.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

// Batches and dropout are functions of the step, so this is all that resuming needs.
NamedTensors training_state(const Trainer& trainer) {
  NamedTensors state;
  for (const auto& [name, x] : trainer.optimizer().state()) state["optimizer." + name] = x;
  for (const auto& [name, x] : trainer.model().buffers()) state["buffer." + name] = x;
  return state;
}

StoredWeights under_own_names(const NamedTensors& tensors) {
  StoredWeights stored;
  for (const auto& [name, x] : tensors) stored[name] = {{x}};
  return stored;
}

// A GPT's weights take the names of the Hugging Face family in the folder's config.json.
StoredWeights weights_of(const Trainer& trainer, const fs::path& folder) {
  return trainer.text() != nullptr ? stored_weights(trainer.text()->gpt(), family_in(folder))
                                   : under_own_names(trainer.model().weights());
}

Json config_json(const Trainer& trainer) {
  const RunSetup& run = trainer.settings();
  return config_of(
      {trainer.text()->gpt().config(), trainer.text()->started().needed, run.plugin_flags},
      run.initial_files);
}

std::optional<Tokenizer> tokenizer_of(const RunSetup& run) {
  return run.has_tokenizer() ? std::optional(run.tokens) : std::nullopt;
}

fs::path state_path(const fs::path& folder, const std::string& steps) {
  return folder / "resume" / (steps + ".safetensors");
}

// The weights name their step, and so their state. Replacing them is the one moment at which the
// new checkpoint takes over from the old.
void write_tensors(const fs::path& folder, const Trainer& trainer, int64_t steps_done) {
  const std::string steps = std::to_string(steps_done);
  const fs::path state = state_path(folder, steps);
  fs::create_directories(state.parent_path());
  write_safetensors(state, {training_state(trainer)});
  write_safetensors(folder / "model.safetensors",
                    {joined(weights_of(trainer, folder)), {{"format", "pt"}, {"steps", steps}}});
  remove_stale_states(folder, steps_done);
}

// Copies the file's tensors into those of their name and shape, a few rows at a time, so that
// nothing is held twice. What is optional may be absent.
Inheritance read_what_fits(const fs::path& path, const StoredWeights& destinations) {
  SafetensorsReader file(path);
  Inheritance found;
  for (const auto& [name, destination] : destinations) {
    if (file.entries().contains(name) && file.entries().at(name).shape == destination.shape()) {
      read_into(destination, file, name);
    } else if (name.find(optional_mark) == name.npos) {
      found.fresh.push_back(name);
    }
  }
  for (const auto& [name, entry] : file.entries()) {
    if (!destinations.contains(name) || destinations.at(name).shape() != entry.shape)
      found.dropped.push_back(name);
  }
  return found;
}

// Of the weights, and of the state.
std::pair<Inheritance, Inheritance> read_checkpoint(const fs::path& folder,
                                                    const Trainer& trainer) {
  const fs::path path = folder / "model.safetensors";
  const std::string steps = std::map(SafetensorsReader(path).metadata())["steps"];
  Inheritance weights = read_what_fits(path, weights_of(trainer, folder));
  reading(path.string(), [&] { whole_setting("STEPS", weights.steps_done, {0}, "").set({steps}); });
  return {weights,
          read_what_fits(state_path(folder, steps), under_own_names(training_state(trainer)))};
}

void require_exact_fit(const Inheritance& found, const fs::path& folder) {
  for (const std::string& name : found.fresh)
    refuse("{}: the tensor {} is missing, or has another shape", folder.string(), name);
  for (const std::string& name : found.dropped)
    refuse("{}: the tensor {} was not expected", folder.string(), name);
}

}  // namespace

void remove_stale_states(const fs::path& folder, int64_t steps_done) {
  const fs::path state = state_path(folder, std::to_string(steps_done));
  for (const fs::path& other :
       std::vector<fs::path>(fs::directory_iterator(state.parent_path()), {})) {
    if (other != state) fs::remove(other);
  }
}

void save_checkpoint(const fs::path& folder, const Trainer& trainer, int64_t steps_done) {
  if (fs::exists(folder)) return write_tensors(folder, trainer, steps_done);
  const fs::path draft = folder.string() + ".partial";
  fs::create_directories(draft);
  if (trainer.text() != nullptr)
    write_side_files(draft, config_json(trainer), tokenizer_of(trainer.settings()),
                     trainer.settings().initial_files);
  for (const auto& [name, contents] : trainer.task().files()) replace_file(draft / name, contents);
  write_tensors(draft, trainer, steps_done);
  rename_durably(draft, folder);
}

int64_t restore_checkpoint(const fs::path& folder, const Trainer& trainer) {
  const auto [weights, state] = read_checkpoint(folder, trainer);
  require_exact_fit(weights, folder);
  require_exact_fit(state, folder);
  return weights.steps_done;
}

std::unique_ptr<Task> load_task(const fs::path& folder, RunSetup settings) {
  settings.machine.apply();
  std::unique_ptr<Task> task = make_task(settings);
  const StoredWeights weights = under_own_names(task->model().weights());
  require_exact_fit(read_what_fits(folder / "model.safetensors", weights), folder);
  task->model().to(settings.machine.device);
  return task;
}

int64_t share_checkpoint(const Trainer& trainer, int64_t steps_done) {
  const Ranks& ranks = trainer.ranks();
  for (const NamedTensors& tensors : {trainer.model().weights(), training_state(trainer)}) {
    for (const auto& [name, x] : tensors) ranks.broadcast(x);
  }
  return std::llround(ranks.sum(ranks.leads() ? static_cast<double>(steps_done) : 0));
}

Inheritance inherit_checkpoint(const fs::path& folder, const Trainer& trainer) {
  const auto [weights, state] = read_checkpoint(folder, trainer);
  std::vector<std::string> missing;
  for (const std::string& name : state.fresh) missing.push_back(name.substr(name.find('.') + 1));
  trainer.optimizer().restart(missing);
  return weights;
}

std::string repair_checkpoint(const fs::path& folder, const Trainer& trainer) {
  const RunSetup& run = trainer.settings();
  if (!run.is_text()) return "";
  try {
    const Json config = read_json(folder / "config.json");
    reading((folder / "config.json").string(), [&] { read_description(config, run.plugins); });
    if (!run.has_tokenizer()) return "";
    read_json_object(folder / "tokenizer_config.json");
    Tokenizer::from_file(folder / "tokenizer.json");
    return "";
  } catch (const InputError& error) {
    write_side_files(folder, config_json(trainer), tokenizer_of(run), run.initial_files);
    return error.what();
  }
}

}  // namespace clearhead
