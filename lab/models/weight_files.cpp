#include "lab/models/weight_files.hpp"

#include "autograd/ops.hpp"
#include "lab/models/config_file.hpp"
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
  if (destination.parts.size() > 1) return destination.fill(file.read(name));
  file.read_in_pieces(name, [&](int64_t first, const Tensor& piece) {
    assign_rows(rows_for(destination.parts[0], first, piece), piece);
  });
}

WeightFiles::WeightFiles(const std::filesystem::path& folder, const GPT& model)
    : family_(family_in(folder)), listing_(folder / "model.safetensors") {
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  if (!std::filesystem::exists(listing_) && std::filesystem::exists(index)) {
    open_shards(listing_ = index);
  } else {
    require(
        std::filesystem::exists(listing_) || !std::filesystem::exists(folder / "pytorch_model.bin"),
        "{} has pytorch_model.bin, and only model.safetensors can be read; transformers' "
        "save_pretrained writes it",
        folder.string());
    files_.emplace_back(listing_);
  }
  reading(listing_.string(), [&] { match(model); });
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
        shards[shard] = &files_.emplace_back(index.parent_path() / shard);
      require(shards.size() <= most_shards, "it lists more than {} shards", most_shards);
      require(shards[shard]->entries().contains(name),
              "it puts the tensor {} in {}, which lacks it", name, shard);
    }
  });
}

void WeightFiles::match(const GPT& model) {
  const StoredWeights weights = stored_weights(model, family_);
  const std::string prefix = family_.names.prefix, embedding = stored_embedding_name(family_);
  for (SafetensorsReader& file : files_) {
    for (const auto& [name, entry] : file.entries()) {
      if (is_stored_constant(name) || entry.shape.numel() == 0) continue;
      const bool is_tied_copy = name == family_.names.output && model.config().tied_embeddings;
      const std::string ours = is_tied_copy             ? embedding
                               : weights.contains(name) ? name
                                                        : prefix + name;
      require(weights.contains(ours), "the tensor {} was not expected, going by config.json", name);
      require(entry.shape == weights.at(ours).shape(),
              "the tensor {} should be {}, going by config.json, not {}", name,
              weights.at(ours).shape(), entry.shape);
      require(entry.dtype == "F32" || entry.dtype == "F16" || entry.dtype == "BF16" ||
                  entry.dtype == "F64",
              "the tensor {} is {}, and a weight must be F32, F16, BF16 or F64", name, entry.dtype);
      if (is_tied_copy) {
        tied_copy_ = {&file, name};
      } else {
        require(places_.emplace(ours, Place{&file, name}).second, "the tensor {} appears twice",
                name);
      }
    }
  }
  if (tied_copy_ && places_.emplace(embedding, *tied_copy_).second)
    tied_copy_.reset();  // it was the only one
  for (const auto& [name, weight] : weights) {
    require(
        places_.contains(name), "the tensor {} is missing{}", name,
        name == family_.names.output ? ", and config.json does not set tie_word_embeddings" : "");
  }
}

void WeightFiles::fill(const GPT& model) {
  const StoredWeights weights = stored_weights(model, family_);
  for (const auto& [name, place] : places_) read_into(weights.at(name), *place.file, place.name);
  if (!tied_copy_) return;
  const Tensor& table = weights.at(stored_embedding_name(family_)).parts[0];
  tied_copy_->file->read_in_pieces(tied_copy_->name, [&](int64_t first, const Tensor& piece) {
    require(
        amax(rows_for(table, first, piece).to(Device::cpu) != piece.to(table.dtype())).item() == 0,
        "{}: {} differs from the embedding, though config.json has tie_word_embeddings",
        listing_.string(), family_.names.output);
  });
}

NamedTensors WeightFiles::gradients(const GPT& model) const {
  NamedTensors theirs;
  for (const auto& [name, x] : stored_gradients(model, family_))
    theirs[places_.at(name).name] = x.joined();
  return theirs;
}

}  // namespace clearhead
