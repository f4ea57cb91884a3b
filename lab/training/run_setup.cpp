#include "lab/training/run_setup.hpp"

#include "lab/models/hub_cache.hpp"
#include "lab/models/model_folder.hpp"
#include "lab/models/side_files.hpp"
#include "lab/models/weight_files.hpp"
#include "lab/support/hash.hpp"
#include "lab/support/json_file.hpp"
#include "lab/tokens/tokenizer_config.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

// The defaults for fine-tuning.
constexpr double tuning_rate = 3e-5;
constexpr int64_t tuning_tokens = 1024, tuning_epochs = 3, tuning_warmup = 10;

void hash_weights(const fs::path& folder, Hash& hash) {
  std::set<fs::path> files(fs::directory_iterator(folder), {});
  std::erase_if(files, [](const fs::path& path) { return path.extension() != ".safetensors"; });
  if (files.empty()) model_file(folder, "model.safetensors");
  std::string chunk(1 << 16, 0);
  for (const fs::path& path : files) {
    File file(path, File::Mode::read);
    while (const size_t count = file.read(chunk.data(), std::ssize(chunk)))
      hash.add({chunk.data(), count});
  }
}

}  // namespace

void RunSetup::read_sources(const fs::path& checkpoint) {
  if (!init.empty() || !tokenizer.empty()) read_folders(checkpoint);
  if (family.empty()) return;
  require(init.empty(), "--family is for a new model, and the --init model has its own");
  reading("--family", [&] { model = family_named(family).block(model); });
  Json config = initial_files.contains("config.json") ? Json::parse(initial_files["config.json"])
                                                      : Json::object();
  config["model_type"] = family;
  initial_files["config.json"] = config.dump();
}

void RunSetup::read_folders(const fs::path& checkpoint) {
  if (!init.empty()) initial_folder = checkpoint.empty() ? find_model(init) : checkpoint;
  const fs::path with_tokenizer = !checkpoint.empty() ? checkpoint
                                  : tokenizer.empty() ? initial_folder
                                                      : fs::path(tokenizer);
  // A checkpoint's file is the very tokenizer that its run used.
  const bool has_none = tokenizer.empty() && !fs::exists(with_tokenizer / "tokenizer.json") &&
                        !fs::exists(with_tokenizer / "tokenizer_config.json");
  if (!has_none) {
    tokens = load_tokenizer(checkpoint.empty() ? with_tokenizer : checkpoint / "tokenizer.json");
    if (began_in_format_1() && checkpoint.empty() && !tokens.is_bytes() &&
        !fs::is_regular_file(with_tokenizer))
      tokens = tokenizer_in(find_model(with_tokenizer), true);
  }
  model.vocabulary = tokens.size();
  initial_files = files_to_inherit(initial_folder, with_tokenizer);
  Hash hash;
  hash.add(tokens.json());

  if (!init.empty()) {
    const ModelDescription found = description_in(initial_folder, plugins);
    int64_t needed =
        tokens.size();  // an added token that it lacks does no harm unless a text has it
    while (needed > 0 && tokens.is_added(needed - 1)) --needed;
    require(has_none || needed <= found.config.vocabulary,
            "the tokenizer has {} tokens, and the model in {} only {}", tokens.size(),
            initial_folder.string(), found.config.vocabulary);
    initial_config = model = found.config;
    model.context = 0;
    if (!began_in_format_1()) {
      lr = tuning_rate;
      steps = 0;  // until the data is known
    }
    for (const auto& [name, value] : found.flags) plugin_flags[name] = value;
    if (checkpoint.empty()) hash_weights(initial_folder, hash);
  }
  if (checkpoint.empty()) source_hash = hash.hexadecimal();
}

bool RunSetup::has_fine_tuning_defaults() const { return initial_config && !began_in_format_1(); }

RunSetup RunSetup::resolved() const {
  RunSetup run = *this;
  if (has_fine_tuning_defaults()) {
    if (preset == Preset::tiny && model.context == 0)
      run.model.context = std::min(tuning_tokens, model.longest_text());
    if (const int64_t parts = accumulate * ranks.count(); preset == Preset::tiny && batch == 0)
      run.batch = (std::clamp<int64_t>(tuning_tokens / run.model.context, 1, 12) + parts - 1) /
                  parts * parts;
    if (steps == 0) run.steps = RunSettings().steps;
    if (warmup < 0) run.warmup = std::max(run.steps / 20, std::min(run.steps / 2, tuning_warmup));
  } else if (initial_config) {  // format 1 gave these families' padding token a gradient
    const std::string type = family_of(Json::parse(initial_files.at("config.json"))).type;
    if (type == "llama" || type == "qwen2" || type == "qwen3") run.model.padding_token = -1;
  }
  run.resolve();
  require(vocabulary == 0 || initial_config || tokens.is_bytes() || vocabulary >= tokens.size(),
          "--vocabulary {} is less than the tokenizer's {}", vocabulary, tokens.size());
  require(run.batch / accumulate % ranks.count() == 0,
          "{} ranks with --accumulate {} do not divide the --batch of {} evenly", ranks.count(),
          accumulate, run.batch);
  return run;
}

std::optional<int64_t> RunSetup::end_token() const {
  return end_of_document(tokens, initial_files);
}

Corpus RunSetup::read_data() const {
  const RunSetup run = resolved();
  const bool is_known = vocabulary > 0 || initial_config || !tokens.is_bytes();
  const bool may_shorten =
      has_fine_tuning_defaults() && preset == Preset::tiny && model.context == 0;
  return load_corpus(run.data, encoding, may_shorten ? 2 : run.model.context, tokens,
                     {end_token(), join_files, data_format, text_field, run.val_data,
                      is_known ? run.model.vocabulary : 0, stories == Stories::copy, token_type,
                      began_in_format_1()});
}

RunSetup RunSetup::resolved_for(const Corpus& corpus) const {
  RunSetup run = *this;
  if (!has_fine_tuning_defaults()) return run.resolved();
  if (preset == Preset::tiny && model.context == 0)
    run.model.context = std::min(resolved().model.context, corpus.longest_context());
  if (const RunSetup usual = run.resolved(); steps == 0) {
    run.steps = std::clamp<int64_t>(
        tuning_epochs * corpus.training_size() / (usual.batch * usual.model.context), 1,
        usual.steps);
  }
  return run.resolved();
}

Corpus RunSetup::read_corpus() const {
  const Corpus corpus = read_data();
  return corpus.with_context(resolved_for(corpus).model.context);
}

}  // namespace clearhead
