#include "lab/tokens/extra_tokens.hpp"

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

// In the order in which they get their ids.
std::vector<Json> tokens_named_in(const std::filesystem::path& folder) {
  const auto file = [&](const char* name) {
    return std::filesystem::exists(folder / name) ? read_json_object(folder / name)
                                                  : Json::object();
  };
  Json config = file("tokenizer_config.json");
  const bool is_recent = has_entry(config, "added_tokens_decoder");
  const Json older = is_recent ? Json::object() : file("added_tokens.json");
  if (!is_recent) config.update(file("special_tokens_map.json"));

  return reading((folder / "tokenizer_config.json").string(), [&] {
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
    for (const char* list : {"additional_special_tokens", "extra_special_tokens"}) {
      for (const Json& token : value_or(config, list, Json::array()))
        tokens.push_back(as_added_token(token, true));
    }
    return tokens;
  });
}

}  // namespace

Tokenizer with_extra_tokens(const Tokenizer& tokenizer, const std::filesystem::path& folder) {
  std::vector<Json> missing = tokens_named_in(folder);
  std::set<Json> seen = {""};
  std::erase_if(missing, [&](const Json& token) {
    return tokenizer.added_id(token["content"]) || !seen.insert(token["content"]).second;
  });
  if (missing.empty()) return tokenizer;

  Json file = Json::parse(tokenizer.json());
  const Json& vocabulary = file["model"]["vocab"];
  int64_t next = tokenizer.size();
  for (Json& token : missing) {
    const std::string text = token["content"];
    token["id"] = vocabulary.contains(text) ? vocabulary[text].get<int64_t>() : next++;
    file["added_tokens"].push_back(token);
  }
  return reading((folder / "tokenizer_config.json").string(),
                 [&] { return Tokenizer::from_json(file.dump()); });
}

}  // namespace clearhead
