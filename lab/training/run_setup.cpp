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

// Returns the file's size.
int64_t hash_file(const fs::path& path, Hash& hash) {
  File file(path, File::Mode::read);
  std::string chunk(1 << 16, 0);
  int64_t size = 0;
  while (const int64_t count = file.read(chunk.data(), std::ssize(chunk))) {
    hash.add(std::string_view(chunk).substr(0, count));
    size += count;
  }
  return size;
}

void hash_weights(const fs::path& folder, Hash& hash) {
  std::set<fs::path> files(fs::directory_iterator(folder), {});
  std::erase_if(files, [](const fs::path& path) { return path.extension() != ".safetensors"; });
  if (files.empty()) model_file(folder, "model.safetensors");
  for (const fs::path& path : files) hash_file(path, hash);
}

// Those that a task saved beside its weights.
SmallFiles small_files_in(const fs::path& checkpoint) {
  SmallFiles files;
  for (const fs::path& path : fs::directory_iterator(checkpoint)) {
    const std::string name = path.filename();
    if (fs::is_regular_file(path) && !name.starts_with("model.safetensors") && name[0] != '.')
      files[name] = read_file(path, 256 << 20);
  }
  return files;
}

Json flags_as_json(const std::map<std::string, std::string>& flags) {
  Json object = Json::object();
  for (const auto& [flag, value] : flags) object[json_key(flag)] = value;
  return object;
}

}  // namespace

void RunSetup::read_sources(const fs::path& checkpoint) {
  if (!is_text()) {
    require(init.empty() && family.empty(), "--init and --family are for --task text");
    const TaskKind& kind = task_named(task);
    require(tokenizer.empty() || kind.text_flags.contains("tokenizer"),
            "the task {} takes no --tokenizer", task);
    if (!tokenizer.empty() && checkpoint.empty()) {
      task_tokenizer = load_tokenizer(tokenizer).json();
      source_hash = Hash().add(task_tokenizer).hexadecimal();
    }
    task_flags.clear();  // of other tasks
    for (const std::string& flag : settings_from_json(table(), flags_as_json(kind.defaults)))
      refuse("the task {} has a default for {}, which is no flag", task, flag);
    if (!checkpoint.empty()) initial_files = small_files_in(checkpoint);
    return;
  }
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

Corpus RunSetup::read_text() const {
  const RunSetup run = resolved();
  const bool is_known = vocabulary > 0 || initial_config || !tokens.is_bytes();
  const bool may_shorten =
      has_fine_tuning_defaults() && preset == Preset::tiny && model.context == 0;
  return load_corpus(run.data, encoding, may_shorten ? 2 : run.model.context, tokens,
                     {end_token(), join_files, data_format, text_field, run.val_data,
                      is_known ? run.model.vocabulary : 0, stories == Stories::copy, token_type,
                      began_in_format_1()});
}

void RunSetup::fit_defaults_to(const Corpus& text) {
  if (preset == Preset::tiny && model.context == 0)
    model.context = std::min(resolved().model.context, text.longest_context());
  if (const RunSetup usual = resolved(); steps == 0) {
    steps = std::clamp<int64_t>(
        tuning_epochs * text.training_size() / (usual.batch * usual.model.context), 1, usual.steps);
  }
}

void RunSetup::hash_files() {
  files = files_kept_apart(data, val_data);
  Hash hash;
  data_bytes = 0;
  for (const Files* part : {&files.training, &files.validation}) {
    for (const fs::path& path : *part) {
      require(fs::is_regular_file(path),
              "{} is not a file, and a task must be able to read its data again", path.string());
      hash.add(std::to_string(data_bytes += hash_file(path, hash)));
    }
    hash.add("|");
  }
  data_hash = hash.hexadecimal();
}

RunSetup RunSetup::with_data(const std::optional<Corpus>& text) const {
  RunSetup run = *this;
  if (!is_text()) {
    run = resolved();
    run.hash_files();
    return run;
  }
  const Corpus whole = text ? *text : read_text();
  if (has_fine_tuning_defaults()) run.fit_defaults_to(whole);
  run = run.resolved();
  run.held_text = whole.with_context(run.model.context);
  run.data_bytes = whole.text_bytes();
  run.data_hash = whole.hash();
  return run;
}

}  // namespace clearhead
