#include "lab/training/run_setup.hpp"

#include "lab/models/model_folder.hpp"
#include "lab/models/side_files.hpp"
#include "lab/support/hash.hpp"
#include "lab/support/json_file.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

void hash_weights(const fs::path& folder, Hash& hash) {
  std::set<fs::path> files(fs::directory_iterator(folder), {});
  std::erase_if(files, [](const fs::path& path) { return path.extension() != ".safetensors"; });
  require(!files.empty(), "{} has no model.safetensors", folder.string());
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
  if (!has_none)
    tokens = load_tokenizer(checkpoint.empty() ? with_tokenizer : checkpoint / "tokenizer.json");
  model.vocabulary = tokens.size();
  initial_files = files_to_inherit(initial_folder, with_tokenizer);
  Hash hash;
  hash.add(tokens.json());

  if (!init.empty()) {
    const fs::path path = initial_folder / "config.json";
    const Json config = read_json(path);
    const ModelDescription found =
        reading(path.string(), [&] { return read_description(config, plugins); });
    int64_t needed =
        tokens.size();  // an added token that it lacks does no harm unless a text has it
    while (needed > 0 && tokens.is_added(needed - 1)) --needed;
    require(has_none || needed <= found.config.vocabulary,
            "the tokenizer has {} tokens, and the model in {} only {}", tokens.size(),
            initial_folder.string(), found.config.vocabulary);
    initial_config = model = found.config;
    model.context = 0;
    for (const auto& [name, value] : found.flags) plugin_flags[name] = value;
    if (checkpoint.empty()) hash_weights(initial_folder, hash);
  }
  if (checkpoint.empty()) source_hash = hash.hexadecimal();
}

RunSetup RunSetup::resolved() const {
  RunSetup run = *this;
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

Corpus RunSetup::read_corpus() const {
  const bool is_known = vocabulary > 0 || initial_config || !tokens.is_bytes();
  return load_corpus(data, encoding, model.context, tokens,
                     {end_token(), join_files, data_format, text_field, val_data,
                      is_known ? model.vocabulary : 0, stories == Stories::copy});
}

}  // namespace clearhead
