#include "lab/vision/pretrained.hpp"

#include "lab/models/hub_cache.hpp"
#include "lab/support/json_file.hpp"
#include "lab/support/text.hpp"
#include "lab/vision/swin.hpp"
#include "lab/vision/vit.hpp"
#include "tensor/safetensors_reader.hpp"

namespace clearhead::vision {
namespace {

namespace fs = std::filesystem;

// ---- config.json, where an absent entry has its default in `transformers`

int64_t checked_size(const std::string& key, int64_t size, int64_t least = 1,
                     int64_t most = 1 << 16) {
  require(least <= size && size <= most, "{} must be from {} to {}, not {}", key, least, most,
          size);
  return size;
}

// A number, [height, width], or {"height": …, "width": …}.
int64_t square_side(const Json& config, const std::string& key, int64_t fallback) {
  const Json value = value_or(config, key, Json(fallback));
  const bool is_pair = value.size() == 2 &&
                       (value.is_array() || (value.contains("height") && value.contains("width")));
  require(value.is_number() || (is_pair && value.front() == value.back()),
          "{} is {}, and only a square of a fixed size is supported", key, excerpt(value));
  return checked_size(key, value.front().get<int64_t>(), 1, 4096);
}

int64_t size_entry(const Json& config, const std::string& key, int64_t fallback,
                   int64_t most = 1 << 16) {
  return checked_size(key, value_or(config, key, fallback), 1, most);
}

Activation activation_in(const Json& config) {
  require_among(config, "hidden_act", {"gelu", "gelu_new", "gelu_pytorch_tanh"});
  return value_or<std::string>(config, "hidden_act", "gelu") == "gelu" ? Activation::gelu
                                                                       : Activation::gelu_tanh;
}

std::shared_ptr<ImageModel> vit_in(const Json& config, const ImageFormat& format, int64_t classes) {
  const int64_t patch = square_side(config, "patch_size", 16);
  const int64_t side = checked_size("image_size / patch_size", format.size / patch);
  const BlockOptions block = {
      .attention = {.width = size_entry(config, "hidden_size", 768),
                    .heads = size_entry(config, "num_attention_heads", 12),
                    .head_size =
                        checked_size("head_dim", value_or<int64_t>(config, "head_dim", 0), 0),
                    .qk_norm = QKNormForm::none,
                    .qkv_bias = value_or(config, "qkv_bias", true),
                    .out_bias = true},
      .mlp = {size_entry(config, "intermediate_size", 3072), activation_in(config), true},
      .norm = {value_or(config, "layer_norm_eps", 1e-12), true, true},
      .rope = false};
  const std::vector blocks(size_entry(config, "num_hidden_layers", 12, 256), block);
  return std::make_shared<ViT>(ViTConfig{format.channels, patch, classes, side, side, blocks, true},
                               0);
}

std::shared_ptr<ImageModel> swin_in(const Json& config, const ImageFormat& format,
                                    int64_t classes) {
  using Sizes = std::vector<int64_t>;
  require_among(config, "use_absolute_embeddings", {false});
  const int64_t patch = square_side(config, "patch_size", 4),
                window = size_entry(config, "window_size", 7);
  const Sizes depths = value_or(config, "depths", Sizes{2, 2, 6, 2}),
              heads = value_or(config, "num_heads", Sizes{3, 6, 12, 24}),
              pretrained = value_or(config, "pretrained_window_sizes", Sizes(4));
  require(!depths.empty() && depths.size() <= std::min(heads.size(), pretrained.size()),
          "num_heads and pretrained_window_sizes need an entry for each of the depths");
  // Their mask is −100, and they add it twice.
  SwinConfig swin = {
      format.channels, patch, classes, (format.size + patch - 1) / patch, {}, {}, -200};
  for (size_t i = 0; i < depths.size(); ++i) {
    const int64_t side = checked_size("the side of a stage's grid", (format.size / patch) >> i);
    const int64_t width = size_entry(config, "embed_dim", 96) << i, size = std::min(window, side);
    const double hidden =
        std::clamp(value_or(config, "mlp_ratio", 4.0) * static_cast<double>(width), 0.0, 1e9);
    BlockOptions block =
        swin_block({.attention = {.width = width, .heads = heads[i], .qk_norm = QKNormForm::cosine},
                    .mlp = {checked_size("the MLP's size", static_cast<int64_t>(hidden))},
                    .norm = {value_or(config, "layer_norm_eps", 1e-5)},
                    .norm_place = NormPlace::after});
    block.attention.qkv_bias = value_or(config, "qkv_bias", true);
    block.mlp.activation = activation_in(config);
    swin.stages.push_back({std::vector(checked_size("a depth", depths[i], 1, 256), block), size,
                           side > window ? window / 2 : 0,
                           pretrained[i] > 0 ? pretrained[i] : size});
  }
  return std::make_shared<Swin>(swin, 0);
}

// ---- preprocessor_config.json

std::array<double, 3> for_each_channel(const Json& processor, const std::string& key,
                                       int64_t channels) {
  const Json given = value_or(processor, key, Json(0.5));
  std::array<double, 3> numbers = {};
  for (int64_t i = 0; i < channels; ++i) {
    const Json value = given.is_array() && i < std::ssize(given) ? given[i] : given;
    require(value.is_number() && std::abs(value.get<double>()) < 1e30,
            "{} needs a finite number for each channel", key);
    numbers[i] = value;
  }
  return numbers;
}

void read_processor(const Json& processor, ImageFormat& format) {
  require_among(processor, "do_center_crop", {false});
  require_among(processor, "resample", {2, 3});  // Pillow's numbers for bilinear and bicubic
  const int64_t size = square_side(processor, "size", format.size);
  require(size == format.size || !value_or(processor, "do_resize", true),
          "it resizes images to {} pixels, and the model reads {}", size, format.size);
  format.filter = value_or(processor, "resample", 2) == 2 ? Filter::bilinear : Filter::bicubic;
  format.scale = value_or(processor, "do_rescale", true)
                     ? value_or(processor, "rescale_factor", format.scale)
                     : 1;
  const bool normalises = value_or(processor, "do_normalize", true);
  format.mean = normalises ? for_each_channel(processor, "image_mean", format.channels)
                           : std::array{0.0, 0.0, 0.0};
  format.deviation = normalises ? for_each_channel(processor, "image_std", format.channels)
                                : std::array{1.0, 1.0, 1.0};
}

// ---- The weights

// Each replacement is made in turn, and leads from a name of theirs to ours.
using Renamings = std::vector<std::pair<const char*, const char*>>;

std::string our_name(std::string name, bool is_swin) {
  // transformers 5 has new names for a ViT's layers, so those have two rows.
  static const Renamings of_vit = {{"encoder.layer.", "encoder."},
                                   {"layers.", "encoder."},
                                   {"attention.attention.", "attention."},
                                   {".q_proj.", ".query."},
                                   {".k_proj.", ".key."},
                                   {".v_proj.", ".value."},
                                   {".o_proj.", ".output.dense."},
                                   {"mlp.fc1.", "intermediate.dense."},
                                   {"mlp.fc2.", "output.dense."},
                                   {"layernorm_before.", "attention_norm."},
                                   {"layernorm_after.", "mlp_norm."},
                                   {"embeddings.cls_token", "class_token"},
                                   {"embeddings.position_embeddings", "positions"}};
  // Here both of a block's norms come after their branches, whatever their names say.
  static const Renamings of_swin = {{"encoder.layers.", "stage"},
                                    {".blocks.", "."},
                                    {"attention.self.", "attention."},
                                    {"logit_scale", "qk_norm.log_temperature"},
                                    {"continuous_position_bias_mlp.0.", "position_bias.up."},
                                    {"continuous_position_bias_mlp.2.", "position_bias.down."},
                                    {"layernorm_before.", "after_attention_norm."},
                                    {"layernorm_after.", "after_mlp_norm."},
                                    {".downsample.", "_merging."},
                                    {"embeddings.norm.", "patch_norm."}};
  static const Renamings of_both = {{"embeddings.patch_embeddings.projection.", "patches."},
                                    {".query.", ".q."},
                                    {".key.", ".k."},
                                    {".value.", ".v."},
                                    {"attention.output.dense.", "attention.out."},
                                    {"intermediate.dense.", "mlp.up."},
                                    {"output.dense.", "mlp.down."},
                                    {"layernorm.", "final_norm."},
                                    {"norm.weight", "norm.gain"},
                                    {".weight", ""},
                                    {".bias", "_bias"},
                                    {"norm_bias", "norm.bias"}};
  if (const std::string prefix = is_swin ? "swinv2." : "vit."; name.starts_with(prefix))
    name.erase(0, prefix.size());
  for (const Renamings* renamings : {is_swin ? &of_swin : &of_vit, &of_both}) {
    for (const auto& [theirs, ours] : *renamings) name = with_all_replaced(name, theirs, ours);
  }
  return name;
}

// Constants that older files hold, and parts that classification does not use.
bool is_unused(const std::string& name) {
  return std::ranges::any_of(
      std::array{"relative_coords_table", "relative_position_index", "mask_token", "pooler."},
      [&](const char* part) { return name.find(part) != name.npos; });
}

void fill_weights(ImageClassifier& classifier, SafetensorsReader& file, bool is_swin) {
  const NamedTensors weights = classifier.model->weights();
  for (const auto& [name, entry] : file.entries()) {
    if (is_unused(name)) continue;
    const std::string ours = our_name(name, is_swin);
    require(weights.contains(ours), "the tensor {} was not expected, going by config.json", name);
    // A convolution's kernel is our matrix, and a few others have more axes of size 1.
    const Shape& shape = weights.at(ours).shape();
    require(entry.shape.size() > shape.size() ? entry.shape.numel() == shape.numel()
                                              : entry.shape == shape,
            "the tensor {} is {}, which does not fit config.json", name, entry.shape);
    require(classifier.stored_as.emplace(ours, std::pair(name, entry.shape)).second,
            "the tensor {} appears twice", name);
  }
  for (const auto& [ours, weight] : weights) {
    if (weight.numel() == 0) continue;
    require(classifier.stored_as.contains(ours), "it has no tensor for {}", ours);
    const Tensor stored = file.read(classifier.stored_as.at(ours).first);
    require(is_floating(stored.dtype()), "the tensor for {} is {}, and a weight must be floating",
            ours, stored.dtype());
    assign(weight, reshape(stored, weight.shape()));
  }
}

}  // namespace

ImageClassifier load_pretrained(const fs::path& folder) {
  const fs::path config_path = model_file(folder, "config.json"),
                 processor = folder / "preprocessor_config.json";
  const Json config = read_json_object(config_path), type = config.value("model_type", Json());
  require(type == "vit" || type == "swinv2",
          "{} has the model_type {}, and --image needs vit or swinv2", config_path.string(),
          excerpt(type));
  SafetensorsReader file(model_file(folder, "model.safetensors"));
  const auto last_layer = file.entries().find("classifier.weight");
  const int64_t classes = last_layer != file.entries().end() && last_layer->second.shape.size() == 2
                              ? last_layer->second.shape[0]
                              : 0;

  ImageClassifier classifier;
  reading(config_path.string(), [&] {
    require_among(config, "num_channels", {1, 3});
    classifier.format = {.size = square_side(config, "image_size", 224),
                         .channels = value_or(config, "num_channels", 3),
                         .alpha = Alpha::dropped};
    const Json names = value_or(config, "id2label", Json::object());
    for (int64_t label = 0; label < checked_size("the number of classes", classes, 0, 1 << 20);
         ++label)
      classifier.classes.push_back(
          value_or(names, std::to_string(label), fmt::format("LABEL_{}", label)));
    const Unfilled about_to_be_filled;
    classifier.model = (type == "vit" ? vit_in : swin_in)(config, classifier.format, classes);
  });
  if (fs::exists(processor)) {
    const Json settings = read_json_object(processor);
    reading(processor.string(), [&] { read_processor(settings, classifier.format); });
  }
  reading(file.path().string(), [&] { fill_weights(classifier, file, type == "swinv2"); });
  return classifier;
}

}  // namespace clearhead::vision
