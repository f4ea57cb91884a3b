#include "lab/models/weight_files.hpp"

#include "autograd/ops.hpp"
#include "lab/models/config_file.hpp"
#include "lab/models/hub_cache.hpp"
#include "lab/support/json_file.hpp"

namespace clearhead {
namespace {

Tensor rows_for(const Tensor& weight, int64_t first_row, const Tensor& piece) {
  return weight.rank() == 0 ? weight : slice(weight, 0, first_row, first_row + piece.size(0));
}

// A copy is quickest when what it writes is contiguous.
void assign_rows(const Tensor& rows, const Tensor& piece) {
  if (rows.rank() != 2 || rows.strides()[1] == 1) return assign(rows, piece);
  assign(transpose(rows, 0, 1), transpose(piece, 0, 1));
}

}  // namespace

void read_into(const StoredWeight& destination, SafetensorsReader& file, const std::string& name) {
  if (destination.parts.size() > 1 || destination.stacked > 0)
    return destination.fill(file.read(name));
  file.read_in_pieces(name, [&](int64_t first, const Tensor& piece) {
    assign_rows(rows_for(destination.parts[0], first, piece), piece);
  });
}

WeightFiles::WeightFiles(const std::filesystem::path& folder)
    : family_(family_in(folder)), listing_(folder / "model.safetensors") {
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  if (!std::filesystem::exists(listing_) && std::filesystem::exists(index)) {
    open_shards(listing_ = index);
    return;
  }
  require(
      std::filesystem::exists(listing_) || !std::filesystem::exists(folder / "pytorch_model.bin"),
      "{} has pytorch_model.bin, and only model.safetensors can be read; transformers' "
      "save_pretrained writes it",
      folder.string());
  files_.emplace_back(model_file(folder, "model.safetensors"));
}

void WeightFiles::open_shards(const std::filesystem::path& index) {
  constexpr size_t most_shards = 512;
  const Json contents = read_json(index);
  reading(index.string(), [&] {
    std::map<std::string, SafetensorsReader*> shards;
    for (const auto& [name, shard] :
         contents.at("weight_map").get<std::map<std::string, std::string>>()) {
      require(std::filesystem::path(shard).filename() == shard,
              "the shard {} is not in the model's own folder", excerpt(shard));
      if (!shards.contains(shard))
        shards[shard] = &files_.emplace_back(model_file(index.parent_path(), shard));
      require(shards.size() <= most_shards, "it lists more than {} shards", most_shards);
      require(shards[shard]->entries().contains(name),
              "it puts the tensor {} in {}, which lacks it", name, shard);
    }
  });
}

// A file may leave the family's prefix off its names.
std::optional<WeightFiles::Place> WeightFiles::find(const std::string& name) {
  const std::string& prefix = family_.names.prefix;
  for (SafetensorsReader& file : files_) {
    for (const std::string& stored :
         {name, name.substr(name.starts_with(prefix) ? prefix.size() : 0)}) {
      if (file.entries().contains(stored)) return Place{&file, stored};
    }
  }
  return std::nullopt;
}

bool WeightFiles::has_separate_output() {
  const std::optional<Place> output = find(family_.names.output),
                             embedding = find(stored_embedding_name(family_));
  if (!output || !embedding) return false;
  const Tensor table = embedding->file->read(embedding->name);
  if (table.numel() == 0 || output->file->entries().at(output->name).shape != table.shape())
    return false;
  bool differs = false;
  output->file->read_in_pieces(output->name, [&](int64_t first, const Tensor& piece) {
    differs |=
        amax(rows_for(table, first, piece).to(DType::f32) != piece.to(DType::f32)).item() != 0;
  });
  return differs;
}

// transformers 5 can save all of a layer's experts as two tensors, [experts, rows, columns].
StoredWeights WeightFiles::with_stacked_experts(StoredWeights weights) {
  const std::string first_expert = "0.down_proj.weight";
  for (const auto& entry : StoredWeights(weights)) {
    if (!entry.first.ends_with(".experts." + first_expert)) continue;
    const std::string stem = entry.first.substr(0, entry.first.size() - first_expert.size());
    if (!find(stem + "down_proj")) continue;
    StoredWeight &gate_up = weights[stem + "gate_up_proj"], &down = weights[stem + "down_proj"];
    const auto name_of = [&](const char* matrix) {
      return fmt::format("{}{}.{}_proj.weight", stem, down.stacked, matrix);
    };
    for (; weights.contains(name_of("down")); gate_up.stacked = ++down.stacked) {
      for (const char* matrix : {"gate", "up"})
        gate_up.parts.push_back(weights.extract(name_of(matrix)).mapped().joined());
      down.parts.push_back(weights.extract(name_of("down")).mapped().joined());
    }
  }
  return weights;
}

std::map<std::string, WeightFiles::Place> WeightFiles::match(const StoredWeights& weights,
                                                             const GPTConfig& config) {
  const WeightNames& names = family_.names;
  const std::string embedding = stored_embedding_name(family_),
                    layers = names.prefix + names.layers;
  const auto is_ignored = [&](const std::string& name) {
    return is_stored_constant(name) ||
           (names.has_prediction_layers && name.starts_with(layers) &&
            std::strtoll(&name[layers.size()], nullptr, 10) >= config.layers);
  };
  std::map<std::string, Place> places;
  for (SafetensorsReader& file : files_) {
    for (const auto& [name, entry] : file.entries()) {
      if (is_ignored(name) || entry.shape.numel() == 0) continue;
      const bool is_tied_copy = name == names.output && config.tied_embeddings;
      const std::string ours = is_tied_copy             ? embedding
                               : weights.contains(name) ? name
                                                        : names.prefix + name;
      require(weights.contains(ours), "the tensor {} was not expected, going by config.json", name);
      require(entry.shape == weights.at(ours).shape(),
              "the tensor {} should be {}, going by config.json, not {}", name,
              weights.at(ours).shape(), entry.shape);
      require(entry.dtype == "F32" || entry.dtype == "F16" || entry.dtype == "BF16" ||
                  entry.dtype == "F64",
              "the tensor {} is {}, and a weight must be F32, F16, BF16 or F64", name, entry.dtype);
      if (is_tied_copy && find(embedding)) continue;
      require(places.emplace(ours, Place{&file, name}).second, "the tensor {} appears twice", name);
    }
  }
  for (const auto& [name, weight] : weights) {
    require(places.contains(name), "the tensor {} is missing{}", name,
            name == names.output ? ", and config.json does not set tie_word_embeddings" : "");
  }
  return places;
}

void WeightFiles::fill(const GPT& model) {
  const StoredWeights weights = with_stacked_experts(stored_weights(model, family_));
  for (const auto& [name, place] :
       reading(listing_.string(), [&] { return match(weights, model.config()); }))
    read_into(weights.at(name), *place.file, place.name);
}

NamedTensors WeightFiles::gradients(const GPT& model) {
  const auto places = match(with_stacked_experts(stored_weights(model, family_)), model.config());
  NamedTensors theirs;
  for (const auto& [name, x] : with_stacked_experts(stored_gradients(model, family_)))
    theirs[places.at(name).name] = x.joined();
  return theirs;
}

ModelDescription description_in(const std::filesystem::path& folder, const Plugins& plugins) {
  const std::filesystem::path path = model_file(folder, "config.json");
  const Json config = read_json(path);
  ModelDescription model =
      reading(path.string(), [&] { return read_description(config, plugins); });
  if (model.config.tied_embeddings && WeightFiles(folder).has_separate_output())
    model.config.tied_embeddings = false;
  return model;
}

}  // namespace clearhead
