#include "lab/training/checkpoint.hpp"

#include "autograd/ops/in_place.hpp"
#include "lab/models/model_folder.hpp"
#include "lab/models/side_files.hpp"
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

Json config_json(const Trainer& trainer) {
  const RunSetup& run = trainer.settings();
  return config_of({trainer.model().config(), trainer.needed_plugins(), run.plugin_flags},
                   run.initial_files);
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
  write_safetensors(
      folder / "model.safetensors",
      {stored_weights(trainer.model(), family_in(folder)), {{"format", "pt"}, {"steps", steps}}});
  for (const fs::path& other : fs::directory_iterator(state.parent_path())) {
    if (other != state) fs::remove(other);
  }
}

struct Saved {
  NamedTensors weights, state;
  int64_t steps_done = 0;
};

Saved read_tensors(const fs::path& folder) {
  const fs::path path = folder / "model.safetensors";
  TensorFile weights = read_safetensors(path);
  const std::string& steps = weights.metadata["steps"];
  Saved saved = {weights.tensors, {}};
  reading(path.string(), [&] { whole_setting("STEPS", saved.steps_done, {0}, "").set({steps}); });
  saved.state = read_safetensors(state_path(folder, steps)).tensors;
  return saved;
}

// Returns the names of the destinations that had no source, and leaves the sources that were
// unused.
std::vector<std::string> move_what_fits(const NamedTensors& destinations, NamedTensors& sources) {
  std::vector<std::string> unfilled;
  for (const auto& [name, destination] : destinations) {
    if (sources.contains(name) && sources[name].shape() == destination.shape()) {
      assign(destination, sources.extract(name).mapped());
    } else {
      unfilled.push_back(name);
    }
  }
  return unfilled;
}

}  // namespace

void save_checkpoint(const fs::path& folder, const Trainer& trainer, int64_t steps_done) {
  if (fs::exists(folder)) return write_tensors(folder, trainer, steps_done);
  const fs::path draft = folder.string() + ".partial";
  fs::create_directories(draft);
  write_side_files(draft, config_json(trainer), trainer.settings().tokens,
                   trainer.settings().initial_files);
  write_tensors(draft, trainer, steps_done);
  rename_durably(draft, folder);
}

int64_t restore_checkpoint(const fs::path& folder, const Trainer& trainer) {
  const Saved saved = read_tensors(folder);
  reading(folder.string(), [&] {
    copy_by_name(stored_weights(trainer.model(), family_in(folder)), saved.weights);
    copy_by_name(training_state(trainer), saved.state);
  });
  return saved.steps_done;
}

int64_t share_checkpoint(const Trainer& trainer, int64_t steps_done) {
  const Ranks& ranks = trainer.ranks();
  for (const NamedTensors& tensors : {trainer.model().weights(), training_state(trainer)}) {
    for (const auto& [name, x] : tensors) ranks.broadcast(x);
  }
  return std::llround(ranks.sum(ranks.leads() ? static_cast<double>(steps_done) : 0));
}

Inheritance inherit_checkpoint(const fs::path& folder, const Trainer& trainer) {
  Saved saved = read_tensors(folder);
  Inheritance found = {
      saved.steps_done,
      move_what_fits(stored_weights(trainer.model(), family_in(folder)), saved.weights),
      {}};
  for (const auto& [name, unused] : saved.weights) found.dropped.push_back(name);
  move_what_fits(training_state(trainer), saved.state);
  return found;
}

Inheritance take_initial_weights(const GPT& model, const RunSetup& settings) {
  const Family& family = family_in(settings.initial_folder);
  NamedTensors initial =
      stored_weights(load_model(settings.initial_folder, settings.plugins), family);
  Inheritance found = {0, move_what_fits(stored_weights(model, family), initial), {}};
  for (const auto& [name, unused] : initial) found.dropped.push_back(name);
  return found;
}

}  // namespace clearhead
