#include "lab/models/weight_names.hpp"

#include "autograd/ops.hpp"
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

// Within a layer. One that the family has no name for keeps ours.
std::string their_name(const WeightNames& naming, const std::string& ours) {
  const size_t first = ours.find_first_of("0123456789"), last = ours.find('.', first);
  if (first == ours.npos || last == ours.npos)
    return naming.names.contains(ours) ? naming.names.at(ours) : ours;
  const auto found = naming.names.find(ours.substr(0, first) + "#" + ours.substr(last));
  if (found == naming.names.end()) return ours;
  return std::string(found->second)
      .replace(found->second.find('#'), 1, ours.substr(first, last - first));
}

std::string full_name(const WeightNames& naming, const std::string& layer,
                      const std::string& theirs) {
  return naming.prefix + (layer.empty() ? "" : naming.layers + layer) + theirs;
}

// Takes out of `ours` the slices that the family stores as one.
void take_joined(const GPTConfig& config, const WeightNames& naming, NamedTensors& ours,
                 StoredWeights& stored) {
  for (int64_t number = 0; number < config.layers; ++number) {
    const std::string layer = fmt::format("{}.", number);
    for (const JoinedWeight& rule : naming.joined) {
      const auto is_there = [&](const std::string& name) {
        return ours.contains(fmt::format("blocks.{}{}", layer, name));
      };
      if (!std::all_of(rule.ours.begin(), rule.ours.end(), is_there)) continue;
      StoredWeight& weight = stored[full_name(naming, layer, rule.theirs)];
      weight.groups = rule.by_head ? config.kv_heads : 1;
      for (const std::string& name : rule.ours)
        weight.parts.push_back(ours.extract(fmt::format("blocks.{}{}", layer, name)).mapped());
    }
  }
}

StoredWeights as_stored(const GPT& model, const WeightNames& naming,
                        const std::function<Tensor(const Tensor& weight)>& tensor_for) {
  NamedTensors ours;
  for (const Parameter& parameter : model.parameters()) {
    const Tensor whole = tensor_for(parameter.value).alias();
    if (!naming.names.contains(layer_and_rest(parameter.name).second)) {
      ours.merge(parameter.parts_of(whole));
    } else {
      ours[parameter.name] =
          naming.transposes && parameter.role == Role::hidden ? raw::transpose(whole, 0, 1) : whole;
    }
  }
  StoredWeights stored;
  take_joined(model.config(), naming, ours, stored);
  for (const auto& [name, part] : ours) {
    const auto [layer, rest] = layer_and_rest(name);
    stored[name == "output" ? naming.output : full_name(naming, layer, their_name(naming, rest))] =
        {{part}};
  }
  return stored;
}

}  // namespace

Shape StoredWeight::shape() const {
  if (parts.size() == 1 && stacked == 0) return parts[0].shape();
  int64_t rows = 0;
  for (const Tensor& part : parts) rows += part.size(0);
  if (stacked > 0) return {stacked, rows / stacked, parts[0].size(1)};
  return parts[0].shape().with(0, rows);
}

Tensor StoredWeight::joined() const {
  if (parts.size() == 1 && stacked == 0) return parts[0];
  Tensors by_group;
  for (const Tensor& part : parts) by_group.push_back(reshape(part, {groups, -1}));
  return reshape(cat(by_group, 1), shape());
}

void StoredWeight::fill(const Tensor& whole) const {
  if (parts.size() == 1 && stacked == 0) return assign(parts[0], whole);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    const int64_t size = part.numel() / groups;
    assign(reshape(part, {groups, size}),
           slice(reshape(whole, {groups, -1}), 1, start, start + size));
    start += size;
  }
}

StoredWeights stored_weights(const GPT& model, const Family& family) {
  StoredWeights stored =
      as_stored(model, family.names, [](const Tensor& weight) { return weight; });
  for (const auto& [name, buffer] : model.buffers()) {
    const auto [layer, rest] = layer_and_rest(name);
    if (!layer.empty())
      stored[full_name(family.names, layer, their_name(family.names, rest))] = {{buffer}};
  }
  return stored;
}

StoredWeights stored_gradients(const GPT& model, const Family& family) {
  return as_stored(model, family.names, [](const Tensor& weight) {
    return weight.grad().defined() ? weight.grad() : zeros_like(weight);
  });
}

NamedTensors joined(const StoredWeights& weights) {
  NamedTensors whole;
  for (const auto& [name, weight] : weights) whole[name] = weight.joined();
  return whole;
}

std::string stored_embedding_name(const Family& family) {
  return family.names.prefix + family.names.names.at("embedding.table");
}

bool is_stored_constant(std::string_view name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attention.bias") ||
         name.ends_with(".masked_bias") || name.ends_with(".rotary_emb.inv_freq");
}

}  // namespace clearhead
