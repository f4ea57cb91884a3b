#include "lab/tokens/tokenizer_config.hpp"

#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

// From a token's text, or from an object with its text and its options.
Json as_added_token(const Json& token, bool is_special) {
  const Json given = token.is_string() ? Json{{"content", token}} : token;
  is_special = value_or(given, "special", is_special);
  Json added = {{"content", given.at("content").get<std::string>()},
                {"special", is_special},
                {"normalized", value_or(given, "normalized", !is_special)}};
  for (const char* option : {"single_word", "lstrip", "rstrip"})
    added[option] = value_or(given, option, false);
  return added;
}

// In the order in which they get their ids. `older` is added_tokens.json.
std::vector<Json> tokens_named_in(const Json& config, const Json& older, bool as_format_1) {
  std::multimap<double, Json> numbered;
  for (const auto& [text, id] : older.get<Json::object_t>())
    numbered.emplace(id, as_added_token(text, false));
  for (const auto& [id, token] : value_or<Json::object_t>(config, "added_tokens_decoder", {}))
    numbered.emplace(Json::parse(id), as_added_token(token, false));
  std::vector<Json> tokens;
  for (const auto& [id, token] : numbered) tokens.push_back(token);
  for (const char* role : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token",
                           "cls_token", "mask_token"}) {
    if (has_entry(config, role)) tokens.push_back(as_added_token(config[role], true));
  }
  for (const auto& entry : config.items()) {  // a model's own roles, such as image_token
    if (!as_format_1 && entry.key().ends_with("_token") && entry.value().is_string())
      tokens.push_back(as_added_token(entry.value(), true));
  }
  for (const char* list : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const Json& token : value_or(config, list, Json::array()))
      tokens.push_back(as_added_token(token, true));
  }
  return tokens;
}

void add_missing_tokens(std::vector<Json> tokens, const Tokenizer& tokenizer, Json& file) {
  const Json& vocabulary = file["model"]["vocab"];
  std::set<Json> seen = {""};
  int64_t next = tokenizer.size();
  for (Json& token : tokens) {
    const std::string text = token["content"];
    if (tokenizer.added_id(text) || !seen.insert(text).second) continue;
    token["id"] = vocabulary.contains(text) ? vocabulary[text].get<int64_t>() : next++;
    file["added_tokens"].push_back(token);
  }
}

// Where both files list a token, the options in tokenizer_config.json count. But Qwen's class
// takes away the options of the tokens that have a role, such as eos_token.
void update_token_options(Json config, const std::string& name, Json& file) {
  if (!has_entry(file, "added_tokens")) return;
  std::map<Json, Json> listed;
  for (const Json& token : value_or(config, "added_tokens_decoder", Json::object()))
    listed[token.at("content")] = as_added_token(token, false);
  config.erase("added_tokens_decoder");
  for (const Json& token : tokens_named_in(config, Json::object(), false)) {
    if (name == "Qwen2") listed[token["content"]] = as_added_token(token["content"], true);
  }
  for (Json& token : file["added_tokens"]) {
    if (listed.contains(token["content"])) token.update(listed[token["content"]]);
  }
}

// Null if the pre-tokenizer has no ByteLevel step.
Json* byte_level_step(Json& step) {
  if (!step.is_object()) return nullptr;
  if (step["type"] == "ByteLevel") return &step;
  return step["type"] == "Sequence" && !step["pretokenizers"].empty()
             ? byte_level_step(step["pretokenizers"].back())
             : nullptr;
}

// The class that AutoTokenizer chooses, without "Tokenizer" or "TokenizerFast".
std::string class_of(const Json& config, const Json& model) {
  const auto type = value_or<std::string>(model, "model_type", "");
  if (type == "mistral" || type == "olmo2") return "";  // these take tokenizer.json as it is
  const std::map<std::string, std::string> usual = {
      {"gpt2", "GPT2"}, {"gpt_neox", "GPTNeoX"}, {"qwen3", "Qwen2"}, {"cohere", "Cohere"}};
  const auto name =
      value_or(config, "tokenizer_class", value_or<std::string>(model, "tokenizer_class", ""));
  if (type == "qwen2") return "Qwen2";
  return name.empty() && usual.contains(type) ? usual.at(type)
                                              : name.substr(0, name.find("Tokenizer"));
}

// Llama's class puts ▁ before a text, and with `legacy` also after each added token.
void rebuild_as_llama(const Json& config, Json& file) {
  const bool has_prefix = value_or(config, "add_prefix_space", true);
  const char* scheme = !has_prefix                         ? "never"
                       : value_or(config, "legacy", false) ? "always"
                                                           : "first";
  file["normalizer"] = nullptr;
  file["pre_tokenizer"] = {
      {"type", "Metaspace"}, {"replacement", "▁"}, {"prepend_scheme", scheme}, {"split", false}};
  Json steps = Json::parse(R"([{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
                               {"type": "ByteFallback"}, {"type": "Fuse"}])");
  if (has_prefix) steps.push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  file["decoder"] = {{"type", "Sequence"}, {"decoders", steps}};
}

// add_bos_token and add_eos_token are not among these: with a tokenizer.json, transformers 5
// ignores them.
void apply_switches(const Json& config, const std::string& name, Json& file) {
  require_among(config, "split_special_tokens", {false});
  // This switch puts in a pattern that tells the cases of letters apart.
  if (file["pre_tokenizer"].dump().find("p{Lu}") == std::string::npos &&
      file["model"]["vocab"].size() > 100'000)
    require_among(config, "fix_mistral_regex", {false});
  Json* byte_level = byte_level_step(file["pre_tokenizer"]);
  if (name == "Llama" && byte_level == nullptr) rebuild_as_llama(config, file);
  const bool takes_prefix =
      name == "GPT2" || name == "GPTNeoX" || name == "Qwen2" || name == "Cohere";
  if (takes_prefix && byte_level != nullptr && has_entry(config, "add_prefix_space"))
    (*byte_level)["add_prefix_space"] = value_or(config, "add_prefix_space", false);
}

}  // namespace

Tokenizer tokenizer_in(const std::filesystem::path& folder, bool as_format_1) {
  const auto object_in = [&](const char* name) {
    return std::filesystem::exists(folder / name) ? read_json_object(folder / name)
                                                  : Json::object();
  };
  Tokenizer tokenizer = Tokenizer::from_file(folder / "tokenizer.json");
  Json config = object_in("tokenizer_config.json");
  const bool is_recent = has_entry(config, "added_tokens_decoder");
  const Json older = is_recent ? Json::object() : object_in("added_tokens.json");
  if (!is_recent) config.update(object_in("special_tokens_map.json"));
  if (config.empty() && older.empty()) return tokenizer;
  const Json model = object_in("config.json");

  return reading((folder / "tokenizer_config.json").string(), [&] {
    const Json original = Json::parse(tokenizer.json());
    Json file = original;
    add_missing_tokens(tokens_named_in(config, older, as_format_1), tokenizer, file);
    if (!as_format_1) {
      update_token_options(config, class_of(config, model), file);
      apply_switches(config, class_of(config, model), file);
    }
    return file == original ? tokenizer : Tokenizer::from_json(file.dump());
  });
}

}  // namespace clearhead
