// The small files of a model's folder: all but its weights.
#pragma once

#include "lab/models/config_file.hpp"
#include "lab/tokens/tokenizer.hpp"

namespace clearhead {

using SideFiles = std::map<std::string, std::string>;  // their contents, by name

// What a model that is trained further keeps of those it came from: what they said of its special
// tokens, chats and sampling. Either path may be empty, and `tokenizer` may be a file.
SideFiles files_to_inherit(const std::filesystem::path& model,
                           const std::filesystem::path& tokenizer);

// The token that ends a document, if the tokenizer has one.
std::optional<int64_t> end_of_document(const Tokenizer& tokenizer, const SideFiles& inherited);

// Its config.json.
Json config_of(const ModelDescription& model, const SideFiles& inherited);
void write_side_files(const std::filesystem::path& folder, const Json& config,
                      const std::optional<Tokenizer>& tokenizer, const SideFiles& inherited);

}  // namespace clearhead
