#include "lab/models/model_folder.hpp"
#include "lab/models/side_files.hpp"
#include "lab/models/weight_names.hpp"
#include "lab/support/output_folder.hpp"
#include "tensor/file.hpp"
#include "tensor/safetensors_reader.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

constexpr const char* saved_mark = "clearhead";

// A stabiliser is code, so a folder can only name it, by its plugin's flags.
Plugins plugins_of(const GPT& model, const SaveOptions& options) {
  const ShapesOnly no_memory;
  GPT rebuilt(model.config());
  Plugins needed = add_plugins(rebuilt, options.plugins, options.flags);
  const auto parts = std::count_if(model.stabilisers().begin(), model.stabilisers().end(),
                                   std::mem_fn(&Stabiliser::is_part_of_model));
  const auto same_name = [](const Parameter& a, const Parameter& b) { return a.name == b.name; };
  require(parts == std::ssize(needed) &&
              std::equal(model.parameters().begin(), model.parameters().end(),
                         rebuilt.parameters().begin(), rebuilt.parameters().end(), same_name),
          "save_model: the model could not be built again from the options' plugins and flags; "
          "add its stabilisers with add_plugins, and give the same ones here");
  return needed;
}

std::optional<Tokenizer> tokenizer_of(const GPT& model, const SaveOptions& options,
                                      const fs::path& origin) {
  if (options.tokenizer) return options.tokenizer;
  if (!origin.empty() && fs::exists(origin / "tokenizer.json")) return load_tokenizer(origin);
  return model.config().vocabulary == byte_vocabulary ? std::optional(Tokenizer()) : std::nullopt;
}

}  // namespace

void save_model(const GPT& model, const fs::path& folder, const SaveOptions& options) {
  require_replaceable(folder, "folder", [](const fs::path& path) {
    return SafetensorsReader(path / "model.safetensors").metadata().contains(saved_mark);
  });
  const fs::path origin = options.origin.empty() ? fs::path() : find_model(options.origin);
  const std::optional<Tokenizer> tokenizer = tokenizer_of(model, options, origin);
  require(!tokenizer || tokenizer->size() <= model.config().vocabulary,
          "save_model: the tokenizer has more tokens than the model's {}",
          model.config().vocabulary);
  const SideFiles inherited = files_to_inherit(origin, origin);
  Json config = config_of({model.config(), plugins_of(model, options), options.flags}, inherited);
  if (model.dtype() == DType::bf16) config["torch_dtype"] = "bfloat16";

  fs::create_directories(folder);
  write_safetensors(folder / "model.safetensors",
                    {joined(stored_weights(model, family_of(config))),
                     {{"format", "pt"}, {saved_mark, CLEARHEAD_VERSION}}});
  for (const char* earlier : {"tokenizer.json", "tokenizer_config.json"}) {
    if (!tokenizer) fs::remove(folder / earlier);
  }
  write_side_files(folder, config, tokenizer, inherited);
}

}  // namespace clearhead
