#include "lab/models/side_files.hpp"

#include "lab/models/model_folder.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

// Where a tokenizer's special tokens and chat template are. Empty for a file that stands alone.
fs::path folder_of_tokenizer(const fs::path& named) {
  if (named.empty()) return {};
  if (!fs::exists(named) || fs::is_directory(named)) return find_model(named);
  return named.filename() == "tokenizer.json" ? fs::absolute(named).parent_path() : "";
}

// Empty if the folder has no such file.
Json object_in(const fs::path& folder, const char* name) {
  return !folder.empty() && fs::exists(folder / name) ? read_json_object(folder / name)
                                                      : Json::object();
}

Json inherited_json(const SideFiles& inherited, const std::string& name) {
  return inherited.contains(name) ? parse_json(inherited.at(name)) : Json();
}

// Only this class takes tokenizer.json as it is. Qwen's would normalise and add a token, and
// GPT-2's would drop steps. But then GPT-2's special tokens, which its class knows, have to be
// spelled out.
Json describe_tokenizer(const Tokenizer& tokens, const Json& config, const SideFiles& inherited) {
  Json file = inherited_json(inherited, "tokenizer_config.json");
  file.update({{"tokenizer_class", "PreTrainedTokenizerFast"},
               {"clean_up_tokenization_spaces", false},
               // Or else `transformers` 4 makes token_type_ids, which GPT-2 adds to its input.
               {"model_input_names", {"input_ids", "attention_mask"}}});
  for (const std::string role : {"bos_token", "eos_token"}) {
    const Json id = config.value(role + "_id", Json());
    if (!id.is_number_unsigned() || file.contains(role)) continue;
    if (tokens.is_added(id)) file[role] = tokens.bytes_of(id);
  }
  for (const char* role : {"unk_token", "pad_token"})
    file.emplace(role, nullptr);  // or a class adds its own
  return file;
}

}  // namespace

SideFiles files_to_inherit(const fs::path& model, const fs::path& named_tokenizer) {
  const fs::path tokenizer = folder_of_tokenizer(named_tokenizer);
  Json config = object_in(model, "config.json");
  const Json of_tokenizer = object_in(tokenizer, "config.json");
  for (const char* id : {"bos_token_id", "eos_token_id", "pad_token_id"})
    config[id] = of_tokenizer.value(id, Json());
  SideFiles files = {{"config.json", config.dump()}};
  for (const char* name :
       {"generation_config.json", "tokenizer_config.json", "special_tokens_map.json"}) {
    if (const Json object = object_in(tokenizer, name); !object.empty())
      files[name] = object.dump(2);
  }
  if (tokenizer.empty()) return files;
  std::set<fs::path> templates = {"chat_template.jinja", "chat_template.json"};
  if (const fs::path more = "additional_chat_templates"; fs::is_directory(tokenizer / more)) {
    for (const fs::path& path : fs::directory_iterator(tokenizer / more))
      templates.insert(more / path.filename());
  }
  for (const fs::path& name : templates) {
    if (fs::is_regular_file(tokenizer / name)) files[name] = read_file(tokenizer / name, 16 << 20);
  }
  return files;
}

// A chat model has several end tokens, and its tokenizer's own is the one for documents.
std::optional<int64_t> end_of_document(const Tokenizer& tokenizer, const SideFiles& inherited) {
  if (tokenizer.is_bytes()) return std::nullopt;
  const auto entry = [&](const char* file, const char* key) {
    const Json object = inherited_json(inherited, file);
    return object.is_object() ? object.value(key, Json()) : Json();
  };
  for (const char* file : {"tokenizer_config.json", "special_tokens_map.json"}) {
    const Json token = entry(file, "eos_token"),
               text = token.is_object() ? token.value("content", Json()) : token;
    if (const auto id = text.is_string() ? tokenizer.added_id(text) : std::nullopt) return id;
  }
  for (const char* file : {"config.json", "generation_config.json"}) {
    for (const Json& id : entry(file, "eos_token_id")) {
      if (id.is_number_unsigned() && id < tokenizer.size()) return id.get<int64_t>();
    }
  }
  for (const char* usual : {"<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>"}) {
    if (const auto id = tokenizer.added_id(usual)) return id;
  }
  return std::nullopt;
}

Json config_of(const ModelDescription& model, const SideFiles& inherited) {
  return describe_model(model, inherited_json(inherited, "config.json"));
}

void write_side_files(const fs::path& folder, const Json& config,
                      const std::optional<Tokenizer>& tokenizer, const SideFiles& inherited) {
  for (const auto& [name, contents] : inherited) {
    fs::create_directories((folder / name).parent_path());
    if (name != "config.json" && name != "tokenizer_config.json")
      replace_file(folder / name, contents);
  }
  write_json(folder / "config.json", config);
  if (!tokenizer) return;
  write_json(folder / "tokenizer_config.json", describe_tokenizer(*tokenizer, config, inherited));
  replace_file(folder / "tokenizer.json", tokenizer->json());
}

}  // namespace clearhead
