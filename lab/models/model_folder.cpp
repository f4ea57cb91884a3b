#include "lab/models/model_folder.hpp"

#include <fstream>

#include "lab/models/config_file.hpp"
#include "lab/models/model_size.hpp"
#include "lab/models/weight_files.hpp"
#include "lab/support/json_file.hpp"
#include "lab/tokens/bpe.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

// As huggingface_hub chooses it.
fs::path hub_cache() {
  constexpr std::pair<const char*, const char*> places[] = {{"HF_HUB_CACHE", ""},
                                                            {"HUGGINGFACE_HUB_CACHE", ""},
                                                            {"HF_HOME", "hub"},
                                                            {"XDG_CACHE_HOME", "huggingface/hub"},
                                                            {"HOME", ".cache/huggingface/hub"}};
  for (const auto& [variable, below] : places) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != 0)
      return fs::path(value) / below;
  }
  return {};
}

// NAME or OWNER/NAME, in letters that need no quoting in a command.
bool is_hub_name(const std::string& name) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("-_./", letter) != nullptr;
  };
  return !name.empty() && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
         name.back() != '/' && std::all_of(name.begin(), name.end(), is_allowed) &&
         std::count(name.begin(), name.end(), '/') <= 1;
}

fs::path find_in_cache(const std::string& name) {
  require(is_hub_name(name), "there is no folder {}", name);
  std::string entry = "models--" + name;
  if (const size_t slash = entry.find('/'); slash != std::string::npos)
    entry.replace(slash, 1, "--");
  std::string revision;
  std::ifstream(hub_cache() / entry / "refs" / "main") >> revision;
  require(!revision.empty() || !fs::is_directory(fs::path(name).parent_path()),
          "there is no folder {}", name);
  fs::path snapshot = hub_cache() / entry / "snapshots" / revision;
  require(!revision.empty() && fs::is_directory(snapshot),
          "there is no folder {0}, and no such model in the Hugging Face cache. To download one:\n"
          "  pip install --upgrade huggingface_hub\n  hf download {0} --include '*.json' --include "
          "'*.safetensors'",
          name);
  return snapshot;
}

}  // namespace

fs::path find_model(const std::string& model) {
  if (!fs::exists(model)) return find_in_cache(model);
  const fs::path folder = model;
  require(fs::is_directory(folder),
          "{} is not a folder; give the folder that holds config.json, or a run folder", model);
  if (!fs::exists(folder / "run.json")) return folder;
  require(fs::exists(folder / "model"), "the run in {} has saved no model", model);
  return folder / "model";
}

GPT load_model(const std::string& model, const Plugins& plugins, DType dtype) {
  const fs::path folder = find_model(model), config_path = folder / "config.json";
  const Json config = read_json(config_path);
  GPT loaded = reading(config_path.string(), [&] {
    const ModelDescription description = read_description(config, plugins);
    require_enough_memory(description.config, dtype);
    const Unfilled until_loaded(dtype);
    GPT described(description.config);
    add_plugins(described, plugins, description.flags);
    return described;
  });
  loaded.to(dtype);
  WeightFiles(folder, loaded).fill(loaded);
  return loaded;
}

Tokenizer load_tokenizer(const std::string& model) {
  if (fs::exists(model) && !fs::is_directory(model)) return Tokenizer::from_file(model);
  require(fs::exists(model) || !model.ends_with(".json"), "there is no file {}", model);
  const fs::path folder = find_model(model);
  if (fs::exists(folder / "tokenizer.json")) return Tokenizer::from_file(folder / "tokenizer.json");
  const Json config = read_json(folder / "config.json");
  require(config.contains("vocab_size") && config["vocab_size"] == byte_vocabulary,
          "{} has no tokenizer.json, so the model cannot read or write text", folder.string());
  return {};
}

std::vector<int64_t> load_end_tokens(const std::string& model) {
  const fs::path folder = find_model(model);
  std::vector<int64_t> ids;
  for (const fs::path& path : {folder / "generation_config.json", folder / "config.json"}) {
    if (!ids.empty() || !fs::exists(path)) continue;
    const Json file = read_json(path);
    reading(path.string(), [&] {
      for (const Json& id : value_or(file, "eos_token_id", Json::array()))
        ids.push_back(token_id(id));  // one, or a list
    });
  }
  return ids;
}

}  // namespace clearhead
