#include "lab/models/model_folder.hpp"

#include "lab/models/config_file.hpp"
#include "lab/models/hub_cache.hpp"
#include "lab/models/model_size.hpp"
#include "lab/models/side_files.hpp"
#include "lab/models/weight_files.hpp"
#include "lab/support/json_file.hpp"
#include "lab/tokens/bpe.hpp"
#include "lab/tokens/tokenizer_config.hpp"

namespace clearhead {

namespace fs = std::filesystem;

fs::path find_model(const std::string& model) {
  if (!fs::exists(model)) return find_in_cache(model);
  const fs::path folder = model;
  require(fs::is_directory(folder),
          "{} is not a folder; give the folder that holds config.json, or a run directory", model);
  const fs::path run = fs::exists(folder / "run.json") ? folder : folder / "..";
  if (fs::exists(run / "run.json") && !fs::exists(run / "model/config.json") &&
      fs::exists(folder / (run == folder ? "model" : "resume"))) {
    const Json task = read_json_object(run / "run.json").value("task", Json("text"));
    require(task == "text",
            "{} is of the task {}, and this needs a language model; eval can score it{}", model,
            excerpt(task), task == "vit" || task == "swin" ? ", and so can inspect --image" : "");
  }
  if (run != folder) return folder;
  require(fs::exists(folder / "model"), "the run in {} has saved no model", model);
  return folder / "model";
}

GPT load_model(const std::string& model, const Plugins& plugins, DType dtype) {
  const fs::path folder = find_model(model);
  const ModelDescription description = description_in(folder, plugins);
  GPT loaded = reading((folder / "config.json").string(), [&] {
    require_enough_memory(description.config, dtype);
    const Unfilled until_loaded(dtype);
    GPT described(description.config);
    add_plugins(described, plugins, description.flags);
    return described;
  });
  loaded.to(dtype);
  WeightFiles(folder).fill(loaded);
  return loaded;
}

Tokenizer load_tokenizer(const std::string& model) {
  if (fs::exists(model) && !fs::is_directory(model)) return Tokenizer::from_file(model);
  require(fs::exists(model) || !model.ends_with(".json"), "there is no file {}", model);
  const fs::path folder = find_model(model);
  const bool reads_bytes =
      !fs::exists(folder / "tokenizer.json") && fs::exists(folder / "config.json") &&
      read_json_object(folder / "config.json")["vocab_size"] == byte_vocabulary;
  if (reads_bytes) return {};
  model_file(folder, "tokenizer.json",
             ", so the model cannot read or write text without --tokenizer");
  return tokenizer_in(folder);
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
  if (!ids.empty() || !fs::exists(folder / "tokenizer.json") ||
      !fs::exists(folder / "tokenizer_config.json"))
    return ids;
  if (const auto end = end_of_document(load_tokenizer(folder), files_to_inherit({}, folder)))
    ids.push_back(*end);
  return ids;
}

}  // namespace clearhead
