#include "lab/tokens/tokenizer.hpp"

#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"
#include "lab/tokens/added_tokens.hpp"
#include "lab/tokens/decoder.hpp"
#include "lab/tokens/normaliser.hpp"
#include "lab/tokens/words.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

// BPE with no merges.
Json byte_tokenizer() {
  Json vocabulary = Json::object();
  for (int byte = 0; byte < byte_vocabulary; ++byte) vocabulary[spelling_of(byte)] = byte;
  const Json byte_level = {{"type", "ByteLevel"},
                           {"add_prefix_space", false},
                           {"trim_offsets", false},
                           {"use_regex", false}};
  return {{"version", "1.0"},
          {"added_tokens", Json::array()},
          {"normalizer", nullptr},
          {"pre_tokenizer", byte_level},
          {"post_processor", nullptr},
          {"decoder", byte_level},
          {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", Json::array()}}}};
}

}  // namespace

struct Tokenizer::Parts {
  Parts(std::string text, const Json& file)
      : source(std::move(text)),
        normalise(value_or(file, "normalizer", Json())),
        cutter(value_or(file, "pre_tokenizer", Json())),
        encoding(file.at("model"), cutter.is_byte_level()),
        decoder(value_or(file, "decoder", Json()), cutter.is_byte_level()) {
    for (const auto& item : file["model"]["vocab"].items()) {
      const int32_t id = token_id(item.value());
      require(bytes.emplace(id, decoder.bytes_of(item.key())).second, "two tokens have the id {}",
              id);
      size = std::max<int64_t>(size, id + 1);
    }
    for (const Json& token : value_or(file, "added_tokens", Json::array())) add_token(token);
    if (has_entry(file, "post_processor")) read_frame(file["post_processor"]);
  }

  void add_token(const Json& token) {
    require_among(token, "single_word", {false});
    const std::string content = token.at("content");
    const AddedTokens::Token found = {token_id(token.at("id")), value_or(token, "lstrip", false),
                                      value_or(token, "rstrip", false)};
    if (value_or(token, "normalized", false)) {
      added_after_normalising.add(normalise(content), found);
    } else {
      added.add(content, found);
    }
    added_ids.insert(found.id);
    added_by_text[content] = found.id;
    bytes[found.id] = cutter.is_byte_level() ? content : decoder.bytes_of(content);
    size = std::max(size, found.id + 1);
  }

  void read_frame(const Json& processor) {
    const std::string type = processor.at("type");
    if (type == "ByteLevel") return;  // it changes only offsets
    if (type == "Sequence") {
      for (const Json& inner : processor.at("processors")) read_frame(inner);
      return;
    }
    require(type == "TemplateProcessing", "the post_processor {} is not supported", excerpt(type));
    TokenIds* side = &opening;
    for (const Json& piece : processor.at("single")) {
      if (piece.contains("Sequence")) {
        side = &closing;
        continue;
      }
      const std::string name = piece.at("SpecialToken").at("id");
      for (const Json& id : processor.at("special_tokens").at(name).at("ids")) {
        require(token_id(id) < size && side->size() < 64,
                "its post_processor adds a token that it lacks, or over 64");
        side->push_back(id);
      }
    }
  }

  void encode(const std::string& text, bool continues, TokenIds& ids) const {
    const size_t before = ids.size();
    const auto encode_words = [&](const std::string& piece) {
      using Place = WordCutter::Place;
      const Place place = ids.size() > before ? Place::after_token
                          : continues         ? Place::continuing
                                              : Place::start;
      cutter.cut(piece, place, [&](const std::string& word) { encoding.encode(word, ids); });
    };
    added.find(text, ids, [&](const std::string& piece) {
      added_after_normalising.find(normalise(piece, continues && ids.size() == before), ids,
                                   encode_words);
    });
  }

  std::string source;
  Normaliser normalise;
  WordCutter cutter;
  BytePairEncoding encoding;
  Decoder decoder;
  AddedTokens added, added_after_normalising;
  std::set<int64_t> added_ids;
  std::map<std::string, int64_t> added_by_text;
  TokenIds opening, closing;
  std::unordered_map<int64_t, std::string> bytes;
  int64_t size = 0;
};

Tokenizer Tokenizer::from_file(const std::filesystem::path& path) {
  const std::string text = read_file(path, 128 << 20);
  return reading(path.string(), [&] { return from_json(text); });
}

Tokenizer Tokenizer::from_json(std::string text) {
  const Json file = parse_json(text);
  Tokenizer tokenizer;
  if (file != byte_tokenizer()) tokenizer.parts_ = std::make_shared<Parts>(std::move(text), file);
  return tokenizer;
}

TokenIds Tokenizer::encode(std::string_view text, bool framed) const {
  return encode(text, framed, false);
}

// Byte-level tokenizers start each part afresh, which is part of the format of their runs.
TokenIds Tokenizer::encode_more(std::string_view text) const {
  return encode(text, false, !is_bytes() && !parts_->cutter.is_byte_level());
}

TokenIds Tokenizer::opening() const { return is_bytes() ? TokenIds() : parts_->opening; }
TokenIds Tokenizer::closing() const { return is_bytes() ? TokenIds() : parts_->closing; }

TokenIds Tokenizer::encode_prompt(std::string_view text) const {
  return with_opening(opening(), encode(text, false));
}

TokenIds with_opening(const TokenIds& opening, TokenIds ids) {
  if (ids.size() < opening.size() || !std::equal(opening.begin(), opening.end(), ids.begin()))
    ids.insert(ids.begin(), opening.begin(), opening.end());
  return ids;
}

TokenIds Tokenizer::encode(std::string_view text, bool framed, bool continues) const {
  constexpr size_t most_bytes = 1 << 30;
  require(text.size() <= most_bytes, "a text to tokenize at once may have at most {} bytes",
          most_bytes);
  TokenIds ids;
  if (is_bytes()) {
    for (const unsigned char byte : text) ids.push_back(byte);
    return ids;
  }
  require(valid_utf8(text) == text, "the text to tokenize is not UTF-8");
  if (framed) ids = parts_->opening;
  parts_->encode(std::string(text), continues, ids);
  if (framed) ids.insert(ids.end(), parts_->closing.begin(), parts_->closing.end());
  return ids;
}

std::string Tokenizer::bytes_of(int64_t id) const {
  if (is_bytes())
    return 0 <= id && id < byte_vocabulary ? std::string(1, static_cast<char>(id)) : "";
  return parts_->bytes.contains(id) ? parts_->bytes.at(id) : "";
}

std::string Tokenizer::decode(const TokenIds& ids) const {
  std::string bytes;
  for (const int64_t id : ids) bytes += bytes_of(id);
  if (!is_bytes() && parts_->decoder.strips_first_space() && bytes.starts_with(' '))
    bytes.erase(0, 1);
  return valid_utf8(bytes);
}

int64_t Tokenizer::size() const { return is_bytes() ? byte_vocabulary : parts_->size; }

bool Tokenizer::is_added(int64_t id) const { return !is_bytes() && parts_->added_ids.contains(id); }

std::optional<int64_t> Tokenizer::added_id(const std::string& text) const {
  if (is_bytes() || !parts_->added_by_text.contains(text)) return std::nullopt;
  return parts_->added_by_text.at(text);
}

std::string Tokenizer::json() const {
  return is_bytes() ? byte_tokenizer().dump(2) + "\n" : parts_->source;
}

}  // namespace clearhead
