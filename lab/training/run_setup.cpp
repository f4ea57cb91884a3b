#include "lab/training/run_setup.hpp"

#include "lab/models/config_file.hpp"
#include "lab/models/model_folder.hpp"
#include "lab/support/hash.hpp"
#include "lab/support/json_file.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

// Where a tokenizer's special tokens and chat template are. Empty for a file that stands alone.
fs::path folder_of_tokenizer(const fs::path& named) {
  if (!fs::exists(named) || fs::is_directory(named)) return find_model(named);
  return named.filename() == "tokenizer.json" ? fs::absolute(named).parent_path() : "";
}

// Empty if the folder has no such file.
Json object_in(const fs::path& folder, const char* name) {
  return !folder.empty() && fs::exists(folder / name) ? read_json_object(folder / name)
                                                      : Json::object();
}

std::map<std::string, std::string> files_to_inherit(const fs::path& model,
                                                    const fs::path& tokenizer) {
  Json config = object_in(model, "config.json");
  const Json of_tokenizer = object_in(tokenizer, "config.json");
  for (const char* id : {"bos_token_id", "eos_token_id", "pad_token_id"})
    config[id] = of_tokenizer.value(id, Json());
  std::map<std::string, std::string> files = {{"config.json", config.dump()}};
  for (const char* name :
       {"generation_config.json", "tokenizer_config.json", "special_tokens_map.json"}) {
    if (const Json object = object_in(tokenizer, name); !object.empty())
      files[name] = object.dump(2);
  }
  if (const fs::path chat = tokenizer / "chat_template.jinja";
      !tokenizer.empty() && fs::exists(chat)) {
    files[chat.filename()] = read_file(chat, 16 << 20);
  }
  return files;
}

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
  if (init.empty() && tokenizer.empty()) return;
  if (!init.empty()) initial_folder = checkpoint.empty() ? find_model(init) : checkpoint;
  const fs::path with_tokenizer = !checkpoint.empty() ? checkpoint
                                  : tokenizer.empty() ? initial_folder
                                                      : fs::path(tokenizer);
  tokens = load_tokenizer(with_tokenizer);
  model.vocabulary = tokens.size();
  initial_files = files_to_inherit(initial_folder, folder_of_tokenizer(with_tokenizer));
  Hash hash;
  hash.add(tokens.json());

  if (!init.empty()) {
    const fs::path path = initial_folder / "config.json";
    const Json config = read_json(path);
    const ModelDescription found =
        reading(path.string(), [&] { return read_description(config, variants); });
    require(tokens.size() <= found.config.vocabulary,
            "the tokenizer has {} tokens, and the model in {} only {}", tokens.size(),
            initial_folder.string(), found.config.vocabulary);
    initial_config = model = found.config;
    model.context = 0;
    for (const auto& [name, value] : found.flags) variant_flags[name] = value;
    if (checkpoint.empty()) hash_weights(initial_folder, hash);
  }
  if (checkpoint.empty()) source_hash = hash.hexadecimal();
}

RunSetup RunSetup::resolved() const {
  RunSetup run = *this;
  run.resolve();
  require(run.batch / accumulate % ranks.count() == 0,
          "{} ranks with --accumulate {} do not divide the --batch of {} evenly", ranks.count(),
          accumulate, run.batch);
  return run;
}

}  // namespace clearhead
