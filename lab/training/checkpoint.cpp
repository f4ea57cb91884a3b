#include "lab/training/checkpoint.hpp"

#include "autograd/ops/in_place.hpp"
#include "lab/models/config_file.hpp"
#include "lab/models/model_folder.hpp"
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
                    {stored_weights(trainer.model()), {{"format", "pt"}, {"steps", steps}}});
  for (const fs::path& other : fs::directory_iterator(state.parent_path())) {
    if (other != state) fs::remove(other);
  }
}

Json inherited_json(const RunSetup& run, const std::string& name) {
  return run.initial_files.contains(name) ? parse_json(run.initial_files.at(name)) : Json();
}

// Only this class takes tokenizer.json as it is. Qwen's would normalise and add a token, and
// GPT-2's would drop steps. But then GPT-2's special tokens, which its class knows, have to be
// spelled out.
Json describe_tokenizer(const RunSetup& run, const Json& config) {
  Json file = inherited_json(run, "tokenizer_config.json");
  file.update(
      {{"tokenizer_class", "PreTrainedTokenizerFast"}, {"clean_up_tokenization_spaces", false}});
  for (const std::string role : {"bos_token", "eos_token"}) {
    const Json id = config.value(role + "_id", Json());
    if (!id.is_number_unsigned() || file.contains(role)) continue;
    if (run.tokens.is_added(id)) file[role] = run.tokens.bytes_of(id);
  }
  for (const char* role : {"unk_token", "pad_token"})
    file.emplace(role, nullptr);  // or a class adds its own
  return file;
}

// A model that was fine-tuned keeps what its folder said of its special tokens, chats and sampling.
void write_description(const fs::path& folder, const Trainer& trainer) {
  const RunSetup& run = trainer.settings();
  const Json config =
      describe_model({trainer.model().config(), trainer.needed_variants(), run.variant_flags},
                     inherited_json(run, "config.json"));
  for (const auto& [name, contents] : run.initial_files) replace_file(folder / name, contents);
  write_json(folder / "config.json", config);
  write_json(folder / "tokenizer_config.json", describe_tokenizer(run, config));
  replace_file(folder / "tokenizer.json", run.tokens.json());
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
  write_description(draft, trainer);
  write_tensors(draft, trainer, steps_done);
  rename_durably(draft, folder);
}

int64_t restore_checkpoint(const fs::path& folder, const Trainer& trainer) {
  const Saved saved = read_tensors(folder);
  reading(folder.string(), [&] {
    copy_by_name(stored_weights(trainer.model()), saved.weights);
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
      saved.steps_done, move_what_fits(stored_weights(trainer.model()), saved.weights), {}};
  for (const auto& [name, unused] : saved.weights) found.dropped.push_back(name);
  move_what_fits(training_state(trainer), saved.state);
  return found;
}

Inheritance take_initial_weights(const GPT& model, const RunSetup& settings) {
  NamedTensors initial = stored_weights(load_model(settings.initial_folder, settings.variants));
  Inheritance found = {0, move_what_fits(stored_weights(model), initial), {}};
  for (const auto& [name, unused] : initial) found.dropped.push_back(name);
  return found;
}

}  // namespace clearhead
