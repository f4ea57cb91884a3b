#include "lab/models/weight_names.hpp"

#include "tensor/create.hpp"
#include "tensor/views.hpp"

namespace clearhead {
namespace {

// "blocks.3.mlp.up" as "3." and "mlp.up". Outside the blocks, the first part is empty.
std::pair<std::string, std::string> layer_and_rest(const std::string& name) {
  const std::string_view blocks = "blocks.";
  if (!name.starts_with(blocks)) return {"", name};
  const size_t rest = name.find('.', blocks.size()) + 1;
  return {name.substr(blocks.size(), rest - blocks.size()), name.substr(rest)};
}

NamedTensors as_stored(const GPT& model, const WeightNames& naming,
                       const std::function<Tensor(const Tensor& weight)>& tensor_for) {
  NamedTensors stored;
  for (const Parameter& parameter : model.parameters()) {
    const Tensor whole = tensor_for(parameter.value).alias();
    const bool is_stored_whole = naming.names.contains(layer_and_rest(parameter.name).second);
    for (const auto& [name, part] :
         is_stored_whole ? NamedTensors{{parameter.name, whole}} : parameter.parts_of(whole)) {
      const auto [layer, rest] = layer_and_rest(name);
      const std::string theirs = naming.prefix + (layer.empty() ? "" : naming.layers + layer) +
                                 (naming.names.contains(rest) ? naming.names.at(rest) : rest);
      const bool is_transposed =
          naming.transposes && is_stored_whole && parameter.role == Role::hidden;
      stored[name == "output" ? naming.output : theirs] =
          is_transposed ? raw::transpose(part, 0, 1) : part;
    }
  }
  return stored;
}

}  // namespace

NamedTensors stored_weights(const GPT& model, const Family& family) {
  return as_stored(model, family.names, [](const Tensor& weight) { return weight; });
}

NamedTensors stored_gradients(const GPT& model, const Family& family) {
  return as_stored(model, family.names, [](const Tensor& weight) {
    return weight.grad().defined() ? weight.grad() : zeros_like(weight);
  });
}

std::string stored_embedding_name(const Family& family) {
  return family.names.prefix + family.names.names.at("embedding.table");
}

bool is_stored_constant(std::string_view name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
         name.ends_with(".rotary_emb.inv_freq");
}

}  // namespace clearhead
